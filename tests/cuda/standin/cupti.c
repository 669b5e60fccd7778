/* CUPTI's functions, and the order that they must be called in. */
#include <cupti_activity.h>
#include <cupti_version.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "standin.h"

#define MAX_IDS 1024
#define REAL(name) ((__typeof__(name) *)real(#name))

static CUpti_CallbackFunc subscriber;
static CUpti_TimestampCallbackFunc client_clock;
static bool callbacks[CUPTI_CB_DOMAIN_SIZE + 2][MAX_IDS], recorded[2][MAX_IDS];
static bool kinds[CUPTI_ACTIVITY_KIND_COUNT], any_kind, any_function, registered, system_ids;
static atomic_bool gone, flushed_at_exit;
static _Atomic size_t dropped;
static pid_t owner;

_Thread_local bool flush_forbidden;
static _Thread_local int callback_depth;

void violation(const char *rule) {
    fprintf(stderr, "CUPTI RULE BROKEN: %s\n", rule);
    _exit(70);
}

static void *real(const char *name) {
    static void *_Atomic library;
    if (!library && !(library = dlopen(REAL_CUPTI, RTLD_LAZY | RTLD_LOCAL)))
        violation(dlerror());
    return dlsym(library, name);
}

/* The stand-in driver asks this before it answers anything. */
EXPORT void standin_driver_called(void) {
    if (callback_depth || flush_forbidden)
        violation("CUDA is not called from a callback");
}

static void check_alive(void) {
    if (gone)
        violation("CUPTI is not called after it has failed, or run its exit handlers");
    if (owner && owner != getpid())
        violation("CUPTI is not called in a forked child");
}

static void at_exit(void) {
    if (owner == getpid() && any_kind && !gone && !flushed_at_exit)
        violation("a forced flush comes before CUPTI's own exit handlers");
    gone = true;
}

int64_t monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* The default clock is the wall's, decades from the monotonic one. */
uint64_t cupti_time(int64_t time_ns) {
    return time_ns + (client_clock ? 0 : INT64_C(1700000000000000000));
}

uint32_t cupti_thread_id(void) {
    return system_ids ? (uint32_t)syscall(SYS_gettid) : (uint32_t)pthread_self();
}

static CUptiResult scripted(const char *variable) {
    return getenv(variable) ? atoi(getenv(variable)) : CUPTI_SUCCESS;
}

EXPORT CUptiResult cuptiGetVersion(uint32_t *version) {
    *version = CUPTI_API_VERSION;
    return CUPTI_SUCCESS;
}

EXPORT CUptiResult cuptiGetResultString(CUptiResult result, const char **text) {
    return REAL(cuptiGetResultString)(result, text);
}

EXPORT CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id,
                                        const char **name) {
    return REAL(cuptiGetCallbackName)(domain, id, name);
}

EXPORT CUptiResult cuptiComputeCapabilitySupported(int major, int minor, int *support) {
    return REAL(cuptiComputeCapabilitySupported)(major, minor, support);
}

EXPORT CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t size,
                                              CUpti_Activity **record) {
    static __typeof__(cuptiActivityGetNextRecord) *_Atomic next;
    if (!next)
        next = REAL(cuptiActivityGetNextRecord);
    return next(buffer, size, record);
}

EXPORT CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                                  void *user) {
    (void)user;
    if (subscriber)
        violation("there is one subscriber");
    if (scripted("STANDIN_SUBSCRIBE"))
        return scripted("STANDIN_SUBSCRIBE");
    real("cuptiGetVersion");
    subscriber = callback;
    *handle = (CUpti_SubscriberHandle)&subscriber;
    owner = getpid();
    atexit(at_exit);
    return CUPTI_SUCCESS;
}

EXPORT CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
    (void)handle;
    subscriber = NULL;
    return CUPTI_SUCCESS;
}

EXPORT CUptiResult cuptiFinalize(void) { violation("CUPTI is never finalised"); }

EXPORT CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle,
                                       CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    if (handle != (CUpti_SubscriberHandle)&subscriber || !subscriber)
        violation("callbacks are enabled by the subscriber");
    callbacks[domain][id] = enable;
    return CUPTI_SUCCESS;
}

static void check_nothing_enabled(const char *rule) {
    if (any_kind || any_function)
        violation(rule);
}

EXPORT CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type) {
    check_nothing_enabled("the type of thread ids is chosen before tracing starts");
    system_ids = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
    return CUPTI_SUCCESS;
}

EXPORT CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc function) {
    check_nothing_enabled("the clock is registered before any kind is enabled");
    int64_t before_ns = monotonic_ns(), told_ns = (int64_t)function();
    if (told_ns < before_ns || told_ns > monotonic_ns())
        violation("the registered clock is the monotonic one");
    client_clock = function;
    return CUPTI_SUCCESS;
}

static void *deliver_full_buffers(void *unused) {
    for (; !flushed_at_exit && !gone; usleep(2000))
        deliver(false, false);
    return unused;
}

EXPORT CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                                  CUpti_BuffersCallbackCompleteFunc complete) {
    pthread_t worker;
    if (!subscriber)
        violation("only the subscriber takes the buffers: they may be another tool's");
    set_client((struct client){request, (void *)complete});
    registered = true;
    pthread_create(&worker, NULL, deliver_full_buffers, NULL);
    pthread_detach(worker);
    return CUPTI_SUCCESS;
}

EXPORT CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    if (!registered)
        violation("buffers are registered before any kind is enabled");
    if (kind == CUPTI_ACTIVITY_KIND_KERNEL || kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE ||
        kind == CUPTI_ACTIVITY_KIND_CUDA_EVENT || kind == CUPTI_ACTIVITY_KIND_MARKER)
        violation("KERNEL, GRAPH_TRACE, CUDA_EVENT and MARKER stay off");
    if ((kind == CUPTI_ACTIVITY_KIND_RUNTIME || kind == CUPTI_ACTIVITY_KIND_DRIVER) && any_function)
        violation("enabling a whole API undoes the choice of its functions");
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && scripted("STANDIN_KERNELS"))
        return scripted("STANDIN_KERNELS");
    if (getenv("STANDIN_SAY_KINDS"))
        printf("kind %d\n", kind);
    any_kind = kinds[kind] = true;
    return CUPTI_SUCCESS;
}

#if CUPTI_API_VERSION >= 24
EXPORT CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId id, uint8_t enable) {
    any_function = recorded[true][id] = enable;
    return CUPTI_SUCCESS;
}

EXPORT CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId id, uint8_t enable) {
    any_function = recorded[false][id] = enable;
    return CUPTI_SUCCESS;
}
#endif

EXPORT CUptiResult cuptiActivityFlushAll(uint32_t flag) {
    bool forced = flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED;
    check_alive();
    if (flush_forbidden)
        violation("there is no flush from a buffer or resource callback");
    if (flushed_at_exit && !forced)
        violation("the flusher stops before the last flush");
    flushed_at_exit = forced && syscall(SYS_gettid) == getpid();
    static _Thread_local int64_t last_ns;
    between_flushes_ns += last_ns ? thread_cpu_ns() - last_ns : 0;
    deliver(true, forced);
    last_ns = thread_cpu_ns();
    return CUPTI_SUCCESS;
}

EXPORT CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream,
                                                     size_t *count) {
    check_alive();
    *count = context || stream ? 0 : atomic_exchange(&dropped, 0);
    return CUPTI_SUCCESS;
}

/* A context is its device's ordinal plus one, and a stream's handle is 16 times its id. */
EXPORT CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t *device) {
    *device = (uint32_t)(uintptr_t)context - 1;
    return context ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_DEVICE;
}

EXPORT CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t per_thread,
                                      uint32_t *id) {
    (void)context;
    if ((uintptr_t)stream % 16)
        violation("a stream's handle is a stream's");
    *id = stream ? (uint32_t)((uintptr_t)stream / 16) : per_thread ? 9 : 7;
    return CUPTI_SUCCESS;
}

bool is_enabled(int kind) { return kinds[kind] && !gone; }

bool records_function(bool runtime, uint32_t id) {
    int kind = runtime ? CUPTI_ACTIVITY_KIND_RUNTIME : CUPTI_ACTIVITY_KIND_DRIVER;
    return !gone && (kinds[kind] || recorded[runtime][id]);
}

bool has_correlation(void) {
    return any_function || kinds[CUPTI_ACTIVITY_KIND_RUNTIME] || kinds[CUPTI_ACTIVITY_KIND_DRIVER];
}

static CUpti_CallbackDomain domain_of(bool runtime) {
    return runtime ? CUPTI_CB_DOMAIN_RUNTIME_API : CUPTI_CB_DOMAIN_DRIVER_API;
}

uint32_t find_function(const char *name, bool *runtime) {
    __typeof__(cuptiGetCallbackName) *get_name = REAL(cuptiGetCallbackName);
    const char *found;
    *runtime = !strncmp(name, "cuda", 4);
    for (uint32_t id = 1; !get_name(domain_of(*runtime), id, &found); id++)
        if (!strcmp(found, name))
            return id;
    violation("the script names a function of this release");
}

static void ignore(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    (void)user, (void)domain, (void)id, (void)data;
}

void bypass_client(bool bypass) {
    static CUpti_CallbackFunc client;
    client = client ? client : subscriber;
    subscriber = bypass ? ignore : client;
}

static void call_back(CUpti_CallbackDomain domain, uint32_t id, const void *data) {
    if (!subscriber || !callbacks[domain][id] || gone)
        return;
    callback_depth++;
    subscriber(NULL, domain, id, data);
    callback_depth--;
}

void api_callback(bool runtime, uint32_t id, bool entering, const void *parameters,
                  const struct step *step) {
    int result = (int)step->fails;
    /* `symbolName` is valid only for a launch: otherwise it is left pointing nowhere. */
    CUpti_CallbackData data = {.callbackSite = entering ? CUPTI_API_ENTER : CUPTI_API_EXIT,
                               .functionParams = parameters,
                               .functionReturnValue = entering ? (void *)8 : &result,
                               .symbolName = step->name ? step->name : (char *)8,
                               .context = (CUcontext)(step->device + 1),
                               .correlationId = step->corr};
    call_back(domain_of(runtime), id, &data);
}

void stream_created(void) {
    CUpti_ResourceData data = {0};
    flush_forbidden = true;
    call_back(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_STREAM_CREATED, &data);
    flush_forbidden = false;
}

void fail_fatally(const struct step *step) {
    (void)step;
#if CUPTI_API_VERSION >= 22
    CUpti_StateData data = {.notification = {CUPTI_ERROR_OUT_OF_MEMORY, "out of device memory"}};
    call_back(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &data);
#endif
    usleep(50000); /* a flush that had already been decided on is no fault of the client's */
    gone = true;
}

void lose_records(size_t count) { dropped += count; }

static void lend_own(uint8_t **buffer, size_t *size, size_t *records) {
    *buffer = malloc(*size = 1 << 16);
    *records = 0;
}

static void keep(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid) {
    (void)context, (void)stream, (void)valid, (void)buffer, (void)size;
}

/* As torch.profiler does after its subscription has been refused. */
void hand_to_another_client(void) { set_client((struct client){lend_own, keep}); }
