/* Four threads, each with a queue of its own, enqueue 200 fills and 200 reads. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <assert.h>
#include <pthread.h>

static cl_context context;
static cl_device_id device;

static void *work(void *unused) {
    cl_queue_properties given[] = {CL_QUEUE_PROPERTIES, 0, 0}, shown[8];
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, given, NULL);
    size_t size;
    assert(!clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, sizeof shown, shown, &size));
    assert(size == sizeof given && shown[1] == 0);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 64, NULL, NULL);
    for (int at = 0, back; at < 200; at++) {
        assert(!clEnqueueFillBuffer(queue, buffer, &at, sizeof at, 0, 64, 0, NULL, NULL));
        assert(!clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof back, &back, 0, NULL, NULL));
        assert(back == at);
    }
    assert(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 999, &size, 0, NULL, NULL) ==
           CL_INVALID_VALUE);
    clReleaseMemObject(buffer);
    clReleaseCommandQueue(queue);
    return unused;
}

int main(void) {
    cl_platform_id platform;
    assert(!clGetPlatformIDs(1, &platform, NULL));
    assert(!clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    pthread_t threads[4];
    for (int at = 0; at < 4; at++)
        pthread_create(&threads[at], NULL, work, NULL);
    for (int at = 0; at < 4; at++)
        pthread_join(threads[at], NULL);
}
