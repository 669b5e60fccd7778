/* The driver's entry point: starts CUPTI, and passes its callbacks on. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "adapter.h"

atomic_bool tracing;

/* Never KERNEL, which serialises kernels, nor GRAPH_TRACE, which hides a graph's nodes. */
static const struct {
    CUpti_ActivityKind kind;
    uint32_t metrics;
    const char *what; /* NULL if nothing that the user asked for depends on it */
} kinds[] = {
    {CUPTI_ACTIVITY_KIND_DEVICE, ANY, NULL},
    {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, KERNELS, "kernels"},
    {CUPTI_ACTIVITY_KIND_MEMCPY, TRANSFERS, "copies"},
    {CUPTI_ACTIVITY_KIND_MEMCPY2, TRANSFERS, "copies between GPUs"},
    {CUPTI_ACTIVITY_KIND_MEMSET, TRANSFERS, "memsets"},
    {CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, WORK, "stream waits"},
    {CUPTI_ACTIVITY_KIND_MEMORY2, JANUS_METRIC_MEMORY, "allocations"},
    {CUPTI_ACTIVITY_KIND_OVERHEAD, WORK, NULL},
};

bool start_quiet_thread(pthread_t *thread, void *(*work)(void *), void *argument) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = !pthread_create(thread, NULL, work, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

bool join_within(pthread_t thread, time_t seconds) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += seconds;
    if (!pthread_timedjoin_np(thread, NULL, &deadline))
        return true;
    pthread_detach(thread);
    return false;
}

/* CUPTI has finalised itself, so it must not be called again. */
static void on_fatal_error(const CUpti_StateData *state) {
    const char *message = state->notification.message;
    atomic_store(&tracing, false);
    call_abandon();
    warn("CUDA tracing has stopped: CUPTI failed with error %d (%s). The program runs on.",
         (int)state->notification.result, message ? message : "no reason given");
}

static void on_callback(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                        const void *data) {
    (void)user;
    if (domain == CUPTI_CB_DOMAIN_RUNTIME_API || domain == CUPTI_CB_DOMAIN_DRIVER_API)
        on_call(domain, id, data);
    else if (domain == CUPTI_CB_DOMAIN_RESOURCE)
        streams_forget_handles();
    else if (domain == CUPTI_CB_DOMAIN_STATE && id == CUPTI_CBID_STATE_FATAL_ERROR)
        on_fatal_error(data);
}

static uint64_t timestamp(void) { return (uint64_t)janus_now(); }

static void explain(CUptiResult result) {
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        warn("No CUDA kernels: another profiler or debugger has CUPTI, which serves one at a "
             "time. Run without it, or pass --no-cupti to keep only gauges and ranges.");
    else
        warn("No CUDA kernels: CUPTI could not start (%s from %s). It needs a GPU, and a driver "
             "as new as itself; `janus doctor` checks both.",
             result_text(result), cupti.path);
}

/* The clock and the thread ids must be chosen before any kind is enabled. */
static CUptiResult subscribe(CUpti_SubscriberHandle *subscriber) {
    CUptiResult result = cupti.Subscribe(subscriber, on_callback, NULL);
    if (result)
        return result;
    cupti.SetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
    result = cupti.ActivityRegisterTimestampCallback(timestamp);
    if (!result)
        result = cupti.ActivityRegisterCallbacks(buffer_requested, buffer_completed);
    if (result)
        cupti.Unsubscribe(*subscriber);
    return result;
}

/* Returns the metrics that will be delivered. */
static uint32_t enable_kinds(uint32_t metrics) {
    uint32_t refused = 0;
    for (size_t at = 0; at < COUNT(kinds); at++) {
        if (!(kinds[at].metrics & metrics))
            continue;
        CUptiResult result = cupti.ActivityEnable(kinds[at].kind);
        if (!result || !kinds[at].what)
            continue;
        warn("No CUDA %s: CUPTI refuses to trace them (%s). `janus doctor` says what works here.",
             kinds[at].what, result_text(result));
        if (kinds[at].kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ||
            kinds[at].kind == CUPTI_ACTIVITY_KIND_MEMCPY)
            refused |= kinds[at].metrics;
    }
    /* A program that polls a stream or an event would otherwise make a record of every poll. */
    if (metrics & WORK && cupti.ActivityEnableAllSyncRecords)
        cupti.ActivityEnableAllSyncRecords(0);
    return metrics & ~refused;
}

/* The driver does not work in a forked child, and the flusher is not there. */
static void after_fork_in_child(void) { atomic_store(&tracing, false); }

static void start(uint32_t metrics) {
    CUpti_SubscriberHandle subscriber;
    records_prepare();
    CUptiResult result = subscribe(&subscriber);
    if (result) {
        explain(result);
        return;
    }
    pthread_atfork(NULL, NULL, after_fork_in_child);
    atomic_store(&tracing, true);
    cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
    cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                         CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
    cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                         CUPTI_CBID_RESOURCE_STREAM_CREATED);
    calls_enable(subscriber, enable_kinds(metrics));
    if (!flusher_start())
        warn("CUDA kernels will arrive late: janus could not start a thread in the program.");
    /* Last, so that it runs before the exit handlers that CUPTI registers as it starts. */
    atexit(flusher_finish);
}

/* Called inside the first cuInit. After any answer but 1 the driver unloads this library. */
JANUS_EXPORT int InitializeInjection(void) {
    static atomic_flag called = ATOMIC_FLAG_INIT; /* no lock: CUPTI itself may call cuInit */
    int saved = errno;
    uint32_t metrics = janus_metrics();
    if (metrics & JANUS_METRIC_WARPS)
        metrics |= KERNELS;
    if (metrics & ANY && !atomic_flag_test_and_set(&called) && library_load())
        start(metrics);
    errno = saved;
    return 1;
}
