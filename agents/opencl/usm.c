/* Intel's extension for unified shared memory, in which SYCL copies, fills and allocates.
 *
 * Its functions are in no dispatch table. The program asks a platform for them by name, so each
 * platform gets a set of hooks of its own. */
#include "usm.h"

#include <string.h>

#include "layer.h"

#define USM_INDEX(result, name, ...) USM_##name,
enum { USM_FUNCTIONS(USM_INDEX) USM_COUNT };

struct platform {
    _Atomic(cl_platform_id) id;
    _Atomic(any_fn) functions[USM_COUNT];
};

#define PLATFORMS(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)
#define COUNT_ONE(number) +1
static struct platform platforms[PLATFORMS(COUNT_ONE)];

#define REAL(name) ((name##_fn)atomic_load_explicit(&platform->functions[USM_##name], RELAXED))
#define ASK(query, answer)                                                                         \
    REAL(GetMemAllocInfoINTEL)(context, address, OCL_##query, sizeof answer, &answer, NULL)

static enum usm_type type_of(struct platform *platform, cl_context context, const void *address) {
    cl_uint type;
    return ASK(MEM_ALLOC_TYPE_INTEL, type) ? USM_SHARED : type - OCL_MEM_TYPE_UNKNOWN_INTEL;
}

static uint8_t copy_flags(struct platform *platform, cl_command_queue queue, const void *from,
                          const void *to) {
    cl_context context;
    if (!janus_metrics() ||
        NEXT(GetCommandQueueInfo)(queue, OCL_QUEUE_CONTEXT, sizeof context, &context, NULL))
        return NO_DIRECTION;
    return usm_copy_flags(type_of(platform, context, from), type_of(platform, context, to));
}

static cl_int EnqueueMemcpyINTEL(struct platform *platform, cl_command_queue queue,
                                 cl_uint blocking, void *to, const void *from, size_t size,
                                 WAIT_LIST) {
    SUBMIT(EnqueueMemcpyINTEL, blocking,
           copy("Copy USM", copy_flags(platform, queue, from, to), size));
    return submitted(&submission, REAL(EnqueueMemcpyINTEL)(queue, blocking, to, from, size, waits,
                                                           wait_list, submission.event));
}

static cl_int EnqueueMemFillINTEL(struct platform *platform, cl_command_queue queue, void *to,
                                  const void *pattern, size_t pattern_size, size_t size,
                                  WAIT_LIST) {
    SUBMIT(EnqueueMemFillINTEL, false, fill("Fill USM", size));
    return submitted(&submission, REAL(EnqueueMemFillINTEL)(queue, to, pattern, pattern_size, size,
                                                            waits, wait_list, submission.event));
}

static cl_int EnqueueMemsetINTEL(struct platform *platform, cl_command_queue queue, void *to,
                                 cl_int value, size_t size, WAIT_LIST) {
    SUBMIT(EnqueueMemsetINTEL, false, fill("Fill USM", size));
    return submitted(&submission, REAL(EnqueueMemsetINTEL)(queue, to, value, size, waits, wait_list,
                                                           submission.event));
}

static cl_int EnqueueMigrateMemINTEL(struct platform *platform, cl_command_queue queue,
                                     const void *address, size_t size, cl_ulong flags, WAIT_LIST) {
    SUBMIT(EnqueueMigrateMemINTEL, false, copy("Migrate", NO_DIRECTION, size));
    return submitted(&submission, REAL(EnqueueMigrateMemINTEL)(queue, address, size, flags, waits,
                                                               wait_list, submission.event));
}

/* The runtime is asked at both ends of an allocation's life, so the two agree and none is kept.
 * The event has no kind if it is not to be recorded. */
static struct janus_event describe(struct platform *platform, cl_context context,
                                   const void *address) {
    static const char *const spaces[] = {
        [USM_HOST] = "pinned", [USM_DEVICE] = "device", [USM_SHARED] = "managed"};
    size_t size = 0;
    cl_device_id device;
    if (!address || !(janus_metrics() & JANUS_METRIC_MEMORY) || ASK(MEM_ALLOC_SIZE_INTEL, size) ||
        ASK(MEM_ALLOC_DEVICE_INTEL, device))
        return (struct janus_event){0};
    enum usm_type type = type_of(platform, context, address);
    if (type == USM_PLAIN || type > USM_SHARED)
        return (struct janus_event){0};
    return allocation("USM", context, device, spaces[type], address, size);
}

static void *allocated(struct platform *platform, cl_context context, void *address) {
    leave_call(OCL_SUCCESS);
    struct janus_event event = describe(platform, context, address);
    if (event.kind)
        janus_emit(&event);
    return address;
}

static void *HostMemAllocINTEL(struct platform *platform, cl_context context, ALLOCATION) {
    enter_call(JANUS_CALL, "clHostMemAllocINTEL", 0);
    return allocated(platform, context,
                     REAL(HostMemAllocINTEL)(context, properties, size, alignment, status));
}

static void *DeviceMemAllocINTEL(struct platform *platform, cl_context context, cl_device_id device,
                                 ALLOCATION) {
    enter_call(JANUS_CALL, "clDeviceMemAllocINTEL", 0);
    void *address = REAL(DeviceMemAllocINTEL)(context, device, properties, size, alignment, status);
    return allocated(platform, context, address);
}

static void *SharedMemAllocINTEL(struct platform *platform, cl_context context, cl_device_id device,
                                 ALLOCATION) {
    enter_call(JANUS_CALL, "clSharedMemAllocINTEL", 0);
    void *address = REAL(SharedMemAllocINTEL)(context, device, properties, size, alignment, status);
    return allocated(platform, context, address);
}

/* The free is dated before the call, as another thread may get the address before it returns. */
static cl_int release(struct platform *platform, MemFreeINTEL_fn real, const char *call,
                      cl_context context, void *address) {
    struct janus_event event = describe(platform, context, address);
    event.value = -event.value;
    enter_call(JANUS_CALL, call, 0);
    cl_int status = leave_call(real(context, address));
    if (event.kind && status == OCL_SUCCESS)
        janus_emit(&event);
    return status;
}

static cl_int MemFreeINTEL(struct platform *platform, cl_context context, void *address) {
    return release(platform, REAL(MemFreeINTEL), "clMemFreeINTEL", context, address);
}

static cl_int MemBlockingFreeINTEL(struct platform *platform, cl_context context, void *address) {
    return release(platform, REAL(MemBlockingFreeINTEL), "clMemBlockingFreeINTEL", context,
                   address);
}

#define DEFINE_HOOK(result, name, parameters, arguments, number)                                   \
    static result name##_##number parameters { return name(&platforms[number], UNPACK arguments); }
#define DEFINE_HOOKS(number) USM_HOOKED(DEFINE_HOOK, number)
PLATFORMS(DEFINE_HOOKS)

#define LIST_HOOK(result, name, parameters, arguments, number)                                     \
    [USM_##name] = (any_fn)name##_##number,
#define LIST_HOOKS(number) {USM_HOOKED(LIST_HOOK, number)},
static const any_fn hooks[][USM_COUNT] = {PLATFORMS(LIST_HOOKS)};

#define LIST_NAME(result, name, ...) "cl" #name,
static const char *const names[] = {USM_FUNCTIONS(LIST_NAME)};

static struct platform *find_platform(cl_platform_id id) {
    for (size_t at = 0; at < sizeof platforms / sizeof *platforms; at++) {
        cl_platform_id held = NULL;
        if (atomic_compare_exchange_strong(&platforms[at].id, &held, id) || held == id)
            return &platforms[at];
    }
    janus_notice(true, "The program uses USM on many OpenCL platforms; the copies, fills and "
                       "allocations of the later ones are not recorded.");
    return NULL;
}

HOOK(void *, GetExtensionFunctionAddressForPlatform, cl_platform_id id, const char *name) {
    void *real = NEXT(GetExtensionFunctionAddressForPlatform)(id, name);
    size_t at = 0;
    while (real && id && name && at < USM_COUNT && strcmp(name, names[at]))
        at++;
    if (!real || !id || !name || at == USM_COUNT || !hooks[0][at])
        return real;
    void *ask = NEXT(GetExtensionFunctionAddressForPlatform)(id, names[USM_GetMemAllocInfoINTEL]);
    struct platform *platform = ask ? find_platform(id) : NULL;
    if (!platform)
        return real;
    platform->functions[USM_GetMemAllocInfoINTEL] = (any_fn)ask;
    platform->functions[at] = (any_fn)real;
    return (void *)hooks[platform - platforms][at];
}
