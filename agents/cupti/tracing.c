/* The entry points: they start and stop CUPTI, and pass its callbacks on. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "buffers.h"
#include "calls.h"
#include "flusher.h"
#include "kinds.h"
#include "library.h"
#include "records.h"
#include "state.h"
#include "streams.h"
#include "submissions.h"

/* CUPTI must not be called again. */
static atomic_bool given_up;
/* Set before the lock is taken: CUPTI itself may call cuInit. */
static atomic_flag injected = ATOMIC_FLAG_INIT;

/* Guards the rest. No callback takes it, so it alone may be held across calls into CUPTI. */
static pthread_mutex_t switching = PTHREAD_MUTEX_INITIALIZER;
static CUpti_SubscriberHandle subscriber;
static bool wanted;       /* CUDA has started, and a run wants it traced */
static bool aside;        /* PyTorch's profiler has CUPTI */
static bool quiet;        /* the profile is janusmon's own, and the user need not hear of it */
static bool refused;      /* another tool had CUPTI at the last try */
static bool after_kineto; /* PyTorch's profiler has had CUPTI from us, or while it was free */
static bool pausing;      /* it is tracing, but this step is not to be traced */
static int64_t missing_since_ns;

/* CUPTI has finalised itself, so it must not be called again. */
static void on_fatal_error(const CUpti_StateData *state) {
    const char *message = state->notification.message;
    given_up = true;
    tracing = false;
    janus_close_calls();
    warn("CUDA tracing has stopped: CUPTI failed with error %d (%s). The program runs on.",
         (int)state->notification.result, message ? message : "no reason given");
}

static void on_callback(UNUSED void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                        const void *data) {
    if (domain == CUPTI_CB_DOMAIN_RUNTIME_API || domain == CUPTI_CB_DOMAIN_DRIVER_API)
        on_call(domain, id, data);
    else if (domain == CUPTI_CB_DOMAIN_RESOURCE)
        streams_forget_handles();
    else if (domain == CUPTI_CB_DOMAIN_STATE && id == CUPTI_CBID_STATE_FATAL_ERROR)
        on_fatal_error(data);
}

static void explain(CUptiResult result) {
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        warn("No CUDA kernels: another profiler or debugger has CUPTI, which serves one at a "
             "time. Run without it, or pass --no-cupti to keep only gauges and ranges.");
    else
        warn("No CUDA kernels: CUPTI could not start (%s from %s). It needs a GPU, and a driver "
             "as new as itself; `janus doctor` checks both.",
             result_text(result), cupti.path);
}

/* Up to PyTorch 2.13, Kineto never gives the subscription back, but records need none. */
static CUptiResult subscribe(void) {
    CUptiResult result = cupti.Subscribe(&subscriber, on_callback, NULL);
    bool taken = result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    subscribed = !result;
    refused = taken && !after_kineto;
    if (!taken || refused)
        return result;
    janus_notice(false, "PyTorch's profiler keeps CUPTI's callbacks once it has run. From then on "
                        "CUDA calls arrive late and without their streams, stream waits are not "
                        "recorded, and a hang is not reported.");
    return CUPTI_SUCCESS;
}

static void unsubscribe(void) {
    if (atomic_exchange(&subscribed, false))
        cupti.Unsubscribe(subscriber);
}

/* Kineto records calls even in a profile of the CPU alone, such as janusmon.profile()'s. It must
 * get its buffers back, or they count against its limit in every later profile. */
static void clear_what_is_left(void) {
    cupti.ActivityDisable(CUPTI_ACTIVITY_KIND_RUNTIME);
    cupti.ActivityDisable(CUPTI_ACTIVITY_KIND_DRIVER);
    cupti.ActivityDisable(CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION);
    cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    buffers_forget();
}

/* The clock and the thread ids must be chosen before any kind is enabled. */
static CUptiResult take_cupti(void) {
    CUptiResult result = subscribe();
    if (result)
        return result;
    if (period || after_kineto)
        clear_what_is_left();
    cupti.SetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
    result = cupti.ActivityRegisterTimestampCallback(timestamp);
    if (!result)
        result = cupti.ActivityRegisterCallbacks(buffer_requested, buffer_completed);
    if (result)
        unsubscribe();
    return result;
}

static void enable_callbacks(void) {
    cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
    cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                         CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
    cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                         CUPTI_CBID_RESOURCE_STREAM_CREATED);
}

/* A GPU that is copying would read as idle if kernels were traced alone. */
static uint32_t metrics_to_trace(void) {
    uint32_t metrics = janus_metrics();
    return metrics & (KERNELS | JANUS_METRIC_WARPS) ? metrics | WORK : metrics;
}

/* True if CUPTI may still be called. */
static bool stop_flusher(void) {
    if (!flusher_stop()) {
        given_up = true;
        tracing = false;
    }
    return tracing;
}

/* CUPTI is never finalised: that blocks the program's threads, and has crashed CUDA graphs.
 * An exit from a signal handler may have interrupted us, or CUPTI, with a lock held. */
static void at_exit(void) {
    if (!tracing || pthread_mutex_trylock(&switching))
        return;
    if (stop_flusher())
        flusher_finish(true);
    given_up = true;
    pthread_mutex_unlock(&switching);
}

static void say_aside(void) {
    if (!quiet)
        janus_notice(false, "The program ran a PyTorch profiler of its own. CUDA was left to it "
                            "meanwhile, and that time is missing from this recording.");
}

/* Nothing waits for the GPU. The flusher goes on, and collects the work that was launched. */
static void follow_pauses(void) {
    bool on = janus_tracing();
    if (!tracing || on != pausing || cupti.version == UNSOUND_VERSION)
        return;
    pausing = !on;
    period++;
    submissions_hear_from(on ? janus_now() : INT64_MAX);
    kinds_switch(on);
    calls_switch(subscribed ? subscriber : NULL, on);
    if (!on)
        janus_close_calls();
}

static void set_tracing(UNUSED bool on) {
    pthread_mutex_lock(&switching);
    follow_pauses();
    pthread_mutex_unlock(&switching);
}

static void switch_on(bool late) {
    uint32_t metrics = metrics_to_trace();
    if (!wanted || tracing || given_up || !(metrics & ANY))
        return;
    if (aside) {
        say_aside();
        if (!missing_since_ns)
            janus_complete_until(missing_since_ns = janus_now());
        return;
    }
    if (!cupti.path && !library_load())
        return;
    CUptiResult result = take_cupti();
    if (result) {
        explain(result);
        return;
    }
    streams_forget_handles();
    period++;
    period_began_ns = janus_now();
    tracing = true;
    if (subscribed)
        enable_callbacks();
    metrics = kinds_enable(metrics, late);
    int64_t now_ns = janus_now();
    if (missing_since_ns)
        janus_miss(missing_since_ns, now_ns);
    missing_since_ns = 0;
    submissions_start(now_ns);
    calls_enable(subscribed ? subscriber : NULL, metrics);
    if (!flusher_start())
        warn("CUDA kernels will arrive late: janus could not start a thread in the program.");
    /* Last, and each time, so that it runs before the handlers that CUPTI has just registered. */
    atexit(at_exit);
    pausing = false;
    follow_pauses();
}

static void switch_off(bool ending) {
    if (!stop_flusher())
        return;
    flusher_drain();
    if (!tracing)
        return;
    kinds_disable();
    calls_disable();
    flusher_finish(ending);
    if (!given_up) {
        cupti.ActivityRegisterTimestampCallback(wall_timestamp);
        unsubscribe();
    }
    janus_close_calls();
    missing_since_ns = submissions_watermark_ns();
}

/* The driver does not work in a child that is forked once it has started. */
static void after_fork_in_child(void) {
    pthread_mutex_init(&switching, NULL);
    given_up = given_up || cupti.path;
    tracing = false;
}

__attribute__((constructor)) static void on_load(void) {
    pthread_atfork(NULL, NULL, after_fork_in_child);
}

static void start(bool late) {
    janus_pausable(set_tracing);
    pthread_mutex_lock(&switching);
    wanted = true;
    switch_on(late);
    pthread_mutex_unlock(&switching);
    if (cupti.version == UNSOUND_VERSION)
        janus_unpausable("CUPTI 13.0.48 can deadlock when it is paused");
}

/* Called inside the first cuInit. After any answer but 1 the driver unloads this library. */
JANUS_EXPORT int InitializeInjection(void) {
    int saved = errno;
    if (!atomic_flag_test_and_set(&injected))
        start(false);
    errno = saved;
    return 1;
}

/* The rest are for _janus_hook/cupti.py. Each does nothing when it is called a second time. */

/* For a run that begins after cuInit. */
JANUS_EXPORT void janus_cupti_start(void) {
    atomic_flag_test_and_set(&injected);
    start(true);
}

/* For agents/attach, which asks until the answer is true. Starting the driver is the program's
 * business, and CUPTI is left alone until it has. */
JANUS_EXPORT bool janus_cupti_start_if_in_use(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    __typeof__(cuCtxGetCurrent) *ask = driver ? dlsym(driver, "cuCtxGetCurrent") : NULL;
    CUcontext context;
    if (!ask || ask(&context) != CUDA_SUCCESS)
        return false;
    /* CUPTI's own threads take this one's name, and they stay when janus has left. */
    char name[16] = "";
    pthread_getname_np(pthread_self(), name, sizeof name);
    pthread_setname_np(pthread_self(), "cupti");
    janus_cupti_start();
    pthread_setname_np(pthread_self(), name);
    return true;
}

/* For a run that ends before the program does. */
JANUS_EXPORT void janus_cupti_stop(void) {
    pthread_mutex_lock(&switching);
    if (tracing)
        switch_off(true);
    wanted = false;
    missing_since_ns = 0;
    pthread_mutex_unlock(&switching);
}

/* Before Kineto prepares a profile. */
JANUS_EXPORT void janus_cupti_step_aside(bool quietly) {
    pthread_mutex_lock(&switching);
    quiet = aside ? quiet : quietly;
    aside = true;
    after_kineto |= !refused;
    if (tracing) {
        say_aside();
        switch_off(false);
    }
    pthread_mutex_unlock(&switching);
}

/* With `ended`, Kineto's profile is over; without, it goes on but needs nothing of CUPTI. */
JANUS_EXPORT void janus_cupti_come_back(bool ended) {
    const char *teardown = getenv("TEARDOWN_CUPTI");
    pthread_mutex_lock(&switching);
    if (aside && ended && teardown && !strcmp(teardown, "1")) {
        given_up = true;
        if (wanted)
            warn("CUDA is not traced after PyTorch's profiler has run: TEARDOWN_CUPTI=1 has it "
                 "finalise CUPTI at any moment. Unset that to keep tracing.");
    }
    bool was_aside = aside;
    aside = false;
    if (was_aside)
        switch_on(true);
    pthread_mutex_unlock(&switching);
}
