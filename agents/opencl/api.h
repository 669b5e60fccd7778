/* The little of OpenCL's ABI that the layer needs. No one package has headers with all of it.
 * A test checks every number and signature here against Khronos's headers. */
#ifndef JANUS_OPENCL_API_H
#define JANUS_OPENCL_API_H

#include <stddef.h>
#include <stdint.h>

typedef int32_t cl_int;
typedef uint32_t cl_uint;
typedef uint64_t cl_ulong;
typedef struct _cl_platform_id *cl_platform_id;
typedef struct _cl_device_id *cl_device_id;
typedef struct _cl_context *cl_context;
typedef struct _cl_command_queue *cl_command_queue;
typedef struct _cl_mem *cl_mem;
typedef struct _cl_program *cl_program;
typedef struct _cl_kernel *cl_kernel;
typedef struct _cl_event *cl_event;

#define CONSTANTS(X)                                                                               \
    X(SUCCESS, 0)                                                                                  \
    X(COMPLETE, 0)                                                                                 \
    X(INVALID_VALUE, -30)                                                                          \
    X(QUEUE_PROFILING_ENABLE, 1 << 1)                                                              \
    X(QUEUE_ON_DEVICE, 1 << 2)                                                                     \
    X(MEM_USE_HOST_PTR, 1 << 3)                                                                    \
    X(MEM_ALLOC_HOST_PTR, 1 << 4)                                                                  \
    X(DEVICE_VENDOR_ID, 0x1001)                                                                    \
    X(DEVICE_MAX_COMPUTE_UNITS, 0x1002)                                                            \
    X(DEVICE_GLOBAL_MEM_SIZE, 0x101F)                                                              \
    X(DEVICE_NAME, 0x102B)                                                                         \
    X(DEVICE_PLATFORM, 0x1031)                                                                     \
    X(DEVICE_HOST_UNIFIED_MEMORY, 0x1035)                                                          \
    X(DEVICE_UUID_KHR, 0x106A)                                                                     \
    X(QUEUE_CONTEXT, 0x1090)                                                                       \
    X(QUEUE_DEVICE, 0x1091)                                                                        \
    X(QUEUE_PROPERTIES, 0x1093)                                                                    \
    X(QUEUE_PROPERTIES_ARRAY, 0x1098)                                                              \
    X(CONTEXT_DEVICES, 0x1081)                                                                     \
    X(IMAGE_ELEMENT_SIZE, 0x1111)                                                                  \
    X(KERNEL_FUNCTION_NAME, 0x1190)                                                                \
    X(PROFILING_COMMAND_QUEUED, 0x1280)                                                            \
    X(PROFILING_COMMAND_START, 0x1282)                                                             \
    X(PROFILING_COMMAND_END, 0x1283)                                                               \
    X(MEM_TYPE_UNKNOWN_INTEL, 0x4196)                                                              \
    X(MEM_ALLOC_TYPE_INTEL, 0x419A)                                                                \
    X(MEM_ALLOC_SIZE_INTEL, 0x419C)                                                                \
    X(MEM_ALLOC_DEVICE_INTEL, 0x419D)                                                              \
    X(LAYER_API_VERSION, 0x4240)                                                                   \
    X(LAYER_NAME, 0x4241)                                                                          \
    X(LAYER_API_VERSION_100, 100)

#define INFO cl_uint, size_t, void *, size_t *
#define WAIT_LIST cl_uint waits, const cl_event *wait_list, cl_event *event
#define SIZES const size_t *
#define UNPACK(...) __VA_ARGS__

/* Each function's slot in the dispatch table, result, name and parameters. enqueues.h has more. */
#define FUNCTIONS(X)                                                                               \
    X(2, cl_int, GetDeviceIDs, cl_platform_id, cl_ulong, cl_uint, cl_device_id *, cl_uint *)       \
    X(3, cl_int, GetDeviceInfo, cl_device_id, INFO)                                                \
    X(8, cl_int, GetContextInfo, cl_context, INFO)                                                 \
    X(9, cl_command_queue, CreateCommandQueue, cl_context, cl_device_id, cl_ulong, cl_int *)       \
    X(12, cl_int, GetCommandQueueInfo, cl_command_queue, INFO)                                     \
    X(14, cl_mem, CreateBuffer, cl_context, cl_ulong, size_t, void *, cl_int *)                    \
    X(21, cl_int, GetImageInfo, cl_mem, INFO)                                                      \
    X(30, cl_int, BuildProgram, cl_program, cl_uint, const cl_device_id *, const char *,           \
      void (*)(cl_program, void *), void *)                                                        \
    X(39, cl_int, GetKernelInfo, cl_kernel, INFO)                                                  \
    X(41, cl_int, WaitForEvents, cl_uint, const cl_event *)                                        \
    X(43, cl_int, RetainEvent, cl_event)                                                           \
    X(44, cl_int, ReleaseEvent, cl_event)                                                          \
    X(45, cl_int, GetEventProfilingInfo, cl_event, INFO)                                           \
    X(47, cl_int, Finish, cl_command_queue)                                                        \
    X(56, void *, EnqueueMapBuffer, cl_command_queue, cl_mem, cl_uint, cl_ulong, size_t, size_t,   \
      WAIT_LIST, cl_int *)                                                                         \
    X(57, void *, EnqueueMapImage, cl_command_queue, cl_mem, cl_uint, cl_ulong, SIZES, SIZES,      \
      size_t *, size_t *, WAIT_LIST, cl_int *)                                                     \
    X(81, cl_int, SetEventCallback, cl_event, cl_int, void (*)(cl_event, cl_int, void *), void *)  \
    X(83, cl_int, SetMemObjectDestructorCallback, cl_mem, void (*)(cl_mem, void *), void *)        \
    X(107, void *, GetExtensionFunctionAddressForPlatform, cl_platform_id, const char *)           \
    X(123, cl_command_queue, CreateCommandQueueWithProperties, cl_context, cl_device_id,           \
      const cl_ulong *, cl_int *)                                                                  \
    X(146, cl_mem, CreateBufferWithProperties, cl_context, const cl_ulong *, cl_ulong, size_t,     \
      void *, cl_int *)

#define ALLOCATION const cl_ulong *properties, size_t size, cl_uint alignment, cl_int *status

/* cl_intel_unified_shared_memory: each function's result, name, parameters and their names. */
/* clang-format off */
#define USM_HOOKED(X, extra)                                                                       \
    X(cl_int, EnqueueMemcpyINTEL,                                                                  \
      (cl_command_queue queue, cl_uint blocking, void *to, const void *from, size_t size,          \
       WAIT_LIST),                                                                                 \
      (queue, blocking, to, from, size, waits, wait_list, event), extra)                           \
    X(cl_int, EnqueueMemFillINTEL,                                                                 \
      (cl_command_queue queue, void *to, const void *pattern, size_t pattern_size, size_t size,    \
       WAIT_LIST),                                                                                 \
      (queue, to, pattern, pattern_size, size, waits, wait_list, event), extra)                    \
    X(cl_int, EnqueueMemsetINTEL,                                                                  \
      (cl_command_queue queue, void *to, cl_int value, size_t size, WAIT_LIST),                    \
      (queue, to, value, size, waits, wait_list, event), extra)                                    \
    X(cl_int, EnqueueMigrateMemINTEL,                                                              \
      (cl_command_queue queue, const void *address, size_t size, cl_ulong flags, WAIT_LIST),       \
      (queue, address, size, flags, waits, wait_list, event), extra)                               \
    X(void *, HostMemAllocINTEL, (cl_context context, ALLOCATION),                                 \
      (context, properties, size, alignment, status), extra)                                       \
    X(void *, DeviceMemAllocINTEL, (cl_context context, cl_device_id device, ALLOCATION),          \
      (context, device, properties, size, alignment, status), extra)                               \
    X(void *, SharedMemAllocINTEL, (cl_context context, cl_device_id device, ALLOCATION),          \
      (context, device, properties, size, alignment, status), extra)                               \
    X(cl_int, MemFreeINTEL, (cl_context context, void *address), (context, address), extra)        \
    X(cl_int, MemBlockingFreeINTEL, (cl_context context, void *address), (context, address), extra)
#define USM_FUNCTIONS(X)                                                                           \
    USM_HOOKED(X, )                                                                                \
    X(cl_int, GetMemAllocInfoINTEL, (cl_context, const void *, INFO), (), )
/* clang-format on */

#define DISPATCH_SLOTS 149

#define DECLARE_CONSTANT(name, value) OCL_##name = value,
enum { CONSTANTS(DECLARE_CONSTANT) };

#define DECLARE_FUNCTION(slot, result, name, ...)                                                  \
    enum { SLOT_##name = slot };                                                                   \
    typedef result (*name##_fn)(__VA_ARGS__);
FUNCTIONS(DECLARE_FUNCTION)

#define DECLARE_EXTENSION(result, name, parameters, ...) typedef result(*name##_fn) parameters;
USM_FUNCTIONS(DECLARE_EXTENSION)

#endif
