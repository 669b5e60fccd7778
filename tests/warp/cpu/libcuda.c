/* A stand-in for the driver calls that attaching makes, with host memory as the device's.
 * It aborts on what a real driver would punish, and fails the call that STAND_IN_FAIL names. */
#include <cuda.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static unsigned long long context_id = 1;
static void *registered[16];
static _Thread_local CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

/* Work on a stream happens only when the stream is waited for. */
static struct {
    void *to;
    const void *from;
    size_t size;
} queue[8];
static int queued;

static void require(int condition, const char *rule) {
    if (!condition) {
        fprintf(stderr, "stand-in driver: %s\n", rule);
        abort();
    }
}

static int fails(const char *call) {
    char thread[16];
    pthread_getname_np(pthread_self(), thread, sizeof thread);
    require(strcmp(thread, "janus-warp"), "the drain made a CUDA call");
    require(!getenv("STAND_IN_UNUSED"), "a CUDA call was made with no monitor");
    const char *name = getenv("STAND_IN_FAIL");
    return name && !strncmp(call, name, strlen(name));
}

#define ENTER()                                                                                    \
    if (fails(__func__))                                                                           \
    return CUDA_ERROR_NOT_SUPPORTED

static CUresult enqueue(void *to, const void *from, size_t size, CUstream stream) {
    require(stream != NULL, "the legacy stream waits for the program's work");
    queue[queued].to = to;
    queue[queued].from = from;
    queue[queued++].size = size;
    return CUDA_SUCCESS;
}

static void **registration(void *memory) {
    for (int at = 0; at < 16; at++)
        if (registered[at] == memory)
            return &registered[at];
    return NULL;
}

void stand_in_reset(void) {
    context_id++;
    memset(registered, 0, sizeof registered);
}

CUresult cuGetErrorName(CUresult error, const char **name) {
    *name = error == CUDA_ERROR_NOT_SUPPORTED ? "CUDA_ERROR_NOT_SUPPORTED" : NULL;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    ENTER();
    *context = (CUcontext)&context_id;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id) {
    ENTER();
    *id = *(unsigned long long *)context;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    ENTER();
    *device = 0;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    ENTER();
    require(attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT && !device, "unknown attribute");
    *value = getenv("STAND_IN_SMS") ? atoi(getenv("STAND_IN_SMS")) : 4;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    snprintf(name, (size_t)size, "Stand-in %d", device);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) {
    ENTER();
    for (int at = 0; at < 16; at++)
        uuid->bytes[at] = (char)(at * 0x11 + device);
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *other) {
    ENTER();
    CUstreamCaptureMode before = mode;
    mode = *other;
    *other = before;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    ENTER();
    require(flags == CU_STREAM_NON_BLOCKING, "a blocking stream waits for the program's work");
    *stream = (CUstream)queue;
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
    ENTER();
    require(stream && mode == CU_STREAM_CAPTURE_MODE_RELAXED, "this would break a capture");
    for (int at = 0; at < queued; at++)
        if (queue[at].from)
            memcpy(queue[at].to, queue[at].from, queue[at].size);
        else
            memset(queue[at].to, 0, queue[at].size);
    queued = 0;
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
    queued = 0;
    return stream ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
    static void *allocations[64]; /* the context owns them, so they are not leaks */
    static int count;
    ENTER();
    require(mode == CU_STREAM_CAPTURE_MODE_RELAXED, "this would break a capture");
    *address = (CUdeviceptr)(allocations[count++] = memset(malloc(size), 0xA5, size));
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
    free((void *)address);
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister(void *memory, size_t size, unsigned flags) {
    ENTER();
    require(flags & CU_MEMHOSTREGISTER_DEVICEMAP && size % 4096 == 0, "memory is not mappable");
    *registration(NULL) = memory;
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *memory) {
    *registration(memory) = NULL;
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *memory, unsigned flags) {
    ENTER();
    *address = (CUdeviceptr)memory;
    return registration(memory) && !flags ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream) {
    ENTER();
    require(!value, "only zeroing is supported");
    return enqueue((void *)to, NULL, size, stream);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
    ENTER();
    return enqueue((void *)to, from, size, stream);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream) {
    ENTER();
    return enqueue(to, (void *)from, size, stream);
}
