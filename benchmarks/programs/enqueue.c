/* Prints the enqueuing thread's median nanoseconds for one clEnqueueNDRangeKernel. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define BATCHES 200
#define BATCH 100

static double thread_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    const char *source = "kernel void nothing(void) {}";
    if (clGetPlatformIDs(1, &platform, NULL) ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return 1;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "nothing", NULL);
    double each_ns[BATCHES];
    size_t one = 1;
    for (int batch = 0; batch < BATCHES; batch++) {
        /* Held behind a gate, so that waking the device's threads is not what gets timed. */
        cl_event gate = clCreateUserEvent(context, NULL);
        clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL);
        double began_ns = thread_ns();
        for (int at = 0; at < BATCH; at++)
            if (clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL))
                return 1;
        each_ns[batch] = (thread_ns() - began_ns) / BATCH;
        clSetUserEventStatus(gate, CL_COMPLETE);
        clFinish(queue);
        clReleaseEvent(gate);
    }
    qsort(each_ns, BATCHES, sizeof *each_ns, by_value);
    printf("%f\n", each_ns[BATCHES / 2]);
}
