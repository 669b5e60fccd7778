/* The entry points: they set up the SDK as it starts, and ask it for its records until it ends. */
#include <errno.h>

#include "calls.h"
#include "functions.h"
#include "pending.h"
#include "records.h"
#include "roctx.h"
#include "symbols.h"
#include "ticker.h"

#define BUFFER_BYTES (256 * 1024)
#define PERIOD_NS (100 * MILLISECOND)
#define DRAIN_NS (3 * SECOND)

static uint64_t context, buffer;
static struct janus_ticker flusher;
static atomic_bool tracing;  /* the context is started, and the SDK may be called */
static atomic_bool flushing; /* this process has a use for the buffer: a forked child may not */

/* The SDK delivers only a buffer that is full, or flushed. */
static bool flush(void) {
    int status = sdk.flush_buffer(buffer);
    if (!status || status == SDK_BUSY)
        return true;
    if (atomic_exchange(&tracing, false) && atomic_exchange(&recording, false))
        warn("ROCm tracing has stopped: rocprofiler-sdk refused to deliver its records (status "
             "%d). The program runs on.",
             status);
    return false;
}

static void *keep_flushing(void *unused) {
    pthread_setname_np(pthread_self(), "janus-rocm");
    while (janus_ticker_wait(&flusher, PERIOD_NS) && tracing) {
        int64_t now_ns = janus_now();
        if (flush())
            pending_settle(now_ns);
        roctx_look();
    }
    return unused;
}

static void start_flushing(void) {
    if (!atomic_exchange(&flushing, true) && !janus_ticker_start(&flusher, keep_flushing))
        warn("ROCm kernels will arrive late: janus could not start a thread in the program.");
}

/* Until now there was no watermark, so a process that only loads ROCm has no missing time. */
static void begin_work(void) {
    int saved = errno;
    janus_complete_until(janus_now());
    start_flushing();
    /* Only the adapter pauses. Starting the SDK again on live queues has hung programs. */
    if (janus_pausable(calls_switch))
        janus_notice(false, "rocprofiler-sdk cannot be paused safely, so its own cost for each "
                            "launch stays in every step, and --max-overhead limits the rest.");
    errno = saved;
}

/* A child may use the GPU if its parent has only loaded ROCm, as `import torch` does. */
static void after_fork_in_child(void) {
    pending_forget();
    records_begin(true);
    flusher.started = false;
    flushing = false;
    expecting_first_work = true;
}

static int listen(uint32_t kind, const int32_t *operations, size_t count, sdk_on_callback *call) {
    return sdk.configure_callback_tracing_service(context, kind, operations, count, call, NULL);
}

static int collect(uint32_t kind) {
    return sdk.configure_buffer_tracing_service(context, kind, NULL, 0, buffer);
}

#define TRY(call, what)                                                                            \
    if ((*status = (call)))                                                                        \
    return what

/* Returns what the SDK refused, or NULL. */
static const char *configure(uint32_t metrics, int *status) {
    static const uint32_t requests[] = {SDK_DISPATCH_RECORD, SDK_COPY_RECORD};
    static int32_t calls[MAX_FUNCTIONS];
    size_t count = functions_describe(metrics, calls);
    TRY(sdk.create_context(&context), "a context");
    TRY(sdk.create_buffer(context, BUFFER_BYTES, BUFFER_BYTES / 8 * 7, SDK_LOSSLESS, on_buffer,
                          NULL, &buffer),
        "a buffer");
    TRY(listen(SDK_MARKERS, NULL, 0, on_marker), "ROCTx ranges");
    if (count) /* an empty list would ask for them all */
        TRY(listen(SDK_HIP_CALLS, calls, count, on_call), "HIP's calls");
    if (metrics & JANUS_METRIC_MEMORY)
        TRY(collect(SDK_ALLOCATION_RECORD), "allocations");
    if (metrics & WORK) {
        TRY(listen(SDK_CODE_OBJECTS, NULL, 0, on_symbol), "kernels' names");
        TRY(listen(SDK_STREAMS, NULL, 0, on_stream), "streams");
        TRY(listen(SDK_DISPATCHES, &(int32_t){SDK_ENQUEUE}, 1, on_enqueue), "enqueues");
        TRY(sdk.configure_external_correlation_id_request_service(
                context, requests, COUNT(requests), on_request, NULL),
            "external ids");
        TRY(collect(SDK_DISPATCH_RECORD), "kernels");
        TRY(collect(SDK_COPY_RECORD), "copies");
    }
    TRY(sdk.start_context(context), "to start");
    return NULL;
}

/* HIP may still be loading, so it must not be called. Nothing can be set up after this. */
static int initialize(UNUSED void *finalize_early, UNUSED void *data) {
    int saved = errno, status;
    uint32_t metrics = janus_metrics();
    if (!devices_list() && metrics & ANY)
        warn("No ROCm kernels: rocprofiler-sdk finds no GPU. `janus doctor` checks for one.");
    records_begin(false);
    on_first_work = begin_work;
    expecting_first_work = true;
    const char *refused = configure(metrics, &status);
    if (refused) {
        warn("No ROCm kernels: rocprofiler-sdk refused %s (status %d). If another profiler is "
             "running, pass --no-rocprofiler.",
             refused, status);
    } else {
        tracing = recording = true;
        pthread_atfork(NULL, NULL, after_fork_in_child);
        roctx_look();
        start_flushing();
    }
    errno = saved;
    return refused ? -1 : 0;
}

/* From the SDK's exit handler, once it has waited for all work. A flush after this is an error. */
static void finalize(UNUSED void *data) {
    if (tracing && flushing && janus_ticker_stop(&flusher) && flush() && recording)
        pending_finish(true);
    tracing = recording = false;
}

/* `version` is major * 10000 + minor * 100 + patch. NULL declines. */
JANUS_EXPORT struct sdk_tool *rocprofiler_configure(uint32_t version, UNUSED const char *text,
                                                    UNUSED uint32_t priority,
                                                    struct sdk_client *client) {
    static struct sdk_tool tool = {sizeof tool, initialize, finalize, NULL};
    if (!janus_metrics())
        return NULL;
    if (version / 10000 != SDK_MAJOR) {
        warn("No ROCm kernels: the program has rocprofiler-sdk %u.%u, and janus needs 1.x, which "
             "came with ROCm 7.0.",
             version / 10000, version / 100 % 100);
        return NULL;
    }
    const char *missing = sdk_find(__builtin_return_address(0));
    if (missing) {
        warn("No ROCm kernels: the program's rocprofiler-sdk has no %s.", missing);
        return NULL;
    }
    client->name = "janusmon";
    return &tool;
}

/* The rest are for backends/rocm/injection.py. */

/* For a run that begins in a process whose SDK has started. False if it did so without us. */
JANUS_EXPORT bool janus_rocm_start(void) {
    if (tracing && !atomic_exchange(&recording, true))
        expecting_first_work = true;
    return tracing;
}

/* For a run that ends before the program does. It waits a little for work that is running. */
JANUS_EXPORT void janus_rocm_stop(void) {
    int64_t began_ns = janus_now();
    if (!recording)
        return;
    for (int64_t now_ns = began_ns; flushing && tracing && flush(); now_ns = janus_now()) {
        if (pending_settle(now_ns) >= began_ns || now_ns - began_ns > DRAIN_NS)
            break;
        nanosleep(&(struct timespec){.tv_nsec = 2 * MILLISECOND}, NULL);
    }
    if (atomic_exchange(&recording, false))
        pending_finish(false);
}
