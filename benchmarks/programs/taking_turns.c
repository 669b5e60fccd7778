/* Under janus, takes each step of empty launches twice: through janus's layer, and on a queue that
 * the layer has never seen. The arguments and the output are those of programs/taking_turns.py.
 *
 * The agent must not take the other turn for a part of its own step, so steps are marked on a clock
 * that stands still meanwhile. That clock is ahead, or it would seem that the marks had stopped. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <stdio.h>
#include <stdlib.h>

#include "../../agents/public/annotate.h"

#define LAUNCHES 100
#define AHEAD_NS INT64_C(1000000000000)

static cl_kernel kernel;
static cl_command_queue queues[2];
static const cl_icd_dispatch *driver;
static int64_t clock_ns, mark_ns;

static int64_t timed(bool on) {
    size_t one = 1;
    int64_t start_ns = janus_now();
    for (int at = 0; at < LAUNCHES; at++)
        if ((on ? clEnqueueNDRangeKernel : driver->clEnqueueNDRangeKernel)(
                queues[on], kernel, 1, NULL, &one, &one, 0, NULL, NULL))
            exit(1);
    (on ? clFinish : driver->clFinish)(queues[on]);
    int64_t end_ns = janus_now();
    if (!on)
        return end_ns - start_ns;
    janus_step(false, clock_ns += mark_ns + end_ns - start_ns);
    mark_ns = janus_now() - end_ns;
    return mark_ns + end_ns - start_ns;
}

int main(int count, char **arguments) {
    cl_platform_id platform;
    cl_device_id device;
    const char *source = "kernel void nothing(void) {}";
    if (count != 3 || clGetPlatformIDs(1, &platform, NULL) ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return 1;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    driver = *(const cl_icd_dispatch **)context;
    queues[false] = driver->clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    queues[true] = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
    kernel = clCreateKernel(program, "nothing", NULL);
    timed(false);
    clock_ns = janus_now() + AHEAD_NS;
    for (int at = 0; at < atoi(arguments[1]); at++)
        timed(true);
    int64_t deadline_ns = janus_now() + (int64_t)(atof(arguments[2]) * 1e9);
    for (bool first = true; janus_now() < deadline_ns; first = !first) {
        bool traced = janus_tracing();
        int64_t times_ns[2];
        times_ns[first] = timed(first);
        times_ns[!first] = timed(!first);
        printf("%d %lld %lld\n", traced, (long long)times_ns[true], (long long)times_ns[false]);
    }
}
