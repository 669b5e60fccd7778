/* The entry points, and the guards that keep PTI from harming the program. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "adapter.h"

/* A GPU that is copying would read as idle if kernels were traced alone, so either brings both. */
#define METRICS (JANUS_METRIC_KERNELS | JANUS_METRIC_TRANSFERS)

static const char no_gpu[] = "Level Zero finds no GPU; it needs Intel's driver, libze-intel-gpu1";

/* Guards the rest. No callback of PTI takes it. */
static pthread_mutex_t switching = PTHREAD_MUTEX_INITIALIZER;
static bool wanted;    /* SYCL has started, and a run wants it traced */
static bool tracing;   /* so the reader is running */
static bool aside;     /* PyTorch's profiler has PTI */
static bool may_take;  /* whoever set PTI's callbacks last has done with it */
static bool forked;    /* from a process in which PTI had started */
static bool stuck;     /* PTI must not be called again */
static bool pti_began; /* it has its thread, and its exit handlers */
static int64_t missing_since_ns;

static void switch_off(bool leaving_pti) {
    stuck |= tracing && !reader_stop(leaving_pti);
    tracing = false;
}

/* PTI's exit handler joins its thread, which a forked child lacks, and so never returns. The only
 * way past it is to leave here, without the handlers that were registered before ours.
 * An exit from a signal handler may have interrupted us with the lock held. */
static void at_exit(int status, UNUSED void *unused) {
    if (forked) {
        janus_attach(NULL);
        fflush(NULL);
        _exit(status);
    }
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += 3;
    if (pthread_mutex_timedlock(&switching, &deadline))
        return;
    switch_off(false);
    stuck = true;
    pthread_mutex_unlock(&switching);
}

static void after_fork_in_child(void) {
    pthread_mutex_init(&switching, NULL);
    forked = pti_began;
    tracing = false;
}

__attribute__((constructor)) static void on_load(void) {
    pthread_atfork(NULL, NULL, after_fork_in_child);
}

/* With a loader and no driver, PTI's first call aborts the program. */
static const char *load(void) {
    const char *failure = pti.path ? NULL : load_level_zero();
    if (failure || pti.path)
        return failure;
    return devices_find() ? load_pti() : no_gpu;
}

static const char *check_pti(bool late) {
    uint32_t result = pti.ViewGPULocalAvailable();
    if (result == PTI_NOT_IMPLEMENTED)
        return problem("%s could not load its core. That needs libxptifw.so and a recent Level "
                       "Zero loader, and before PTI 1.0 its own folder in LD_LIBRARY_PATH",
                       pti.path);
    pti_began = true;
    if (result && late)
        return "this GPU driver is too old for tracing to start late; use `janus run`";
    /* PTI has no such view, so this changes nothing. Its error says whether it has a client. */
    if (!may_take && pti.ViewEnable(PTI_CPU_KERNEL) != PTI_NO_CALLBACKS_SET)
        return "another profiler in the program has PTI, which serves one at a time. Turn it off, "
               "or pass --no-pti";
    return NULL;
}

static void follow_pauses(void) {
    if (tracing)
        reader_pause(!janus_tracing());
}

static void set_tracing(UNUSED bool on) {
    pthread_mutex_lock(&switching);
    follow_pauses();
    pthread_mutex_unlock(&switching);
}

static const char *switch_on(bool late) {
    if (!wanted || tracing || !(janus_metrics() & METRICS))
        return NULL;
    if (forked || stuck)
        return forked ? "PTI does not work in a process forked after it has started"
                      : "PTI has stopped answering";
    if (reader_is_spent())
        return "PTI has taken all the memory that JANUS_PTI_LIMIT_MB allows it";
    if (aside) {
        missing_since_ns = missing_since_ns ? missing_since_ns : janus_now();
        janus_complete_until(missing_since_ns);
        return NULL;
    }
    const char *failure = load();
    if (failure)
        return failure;
    if (!(failure = check_pti(late))) {
        if (late) {
            pti.FlushAllViews(); /* An earlier client's buffers go back to it. */
            launches_note_gap();
        }
        may_take = true;
        tracing = !(failure = reader_start());
        follow_pauses();
    }
    if (missing_since_ns)
        janus_miss(missing_since_ns, janus_now());
    missing_since_ns = 0;
    /* Last, and each time, so that it runs before the handlers that PTI has just registered. */
    if (pti_began)
        on_exit(at_exit, NULL);
    return failure;
}

/* Without Level Zero or a GPU, SYCL has no such work either, so nothing is missing. */
static void explain(const char *failure) {
    char text[8192];
    if (!failure)
        return;
    snprintf(text, sizeof text, "No XPU kernels: %s.", failure);
    janus_notice(ze.Init && failure != no_gpu, text);
}

/* SYCL calls this for each of its streams of trace points, before it starts any device. */
JANUS_EXPORT void xptiTraceInit(UNUSED unsigned major, UNUSED unsigned minor,
                                UNUSED const char *version, const char *stream) {
    static atomic_flag seen = ATOMIC_FLAG_INIT;
    if (!stream || strcmp(stream, "sycl") || atomic_flag_test_and_set(&seen))
        return;
    int saved = errno;
    janus_pausable(set_tracing);
    pthread_mutex_lock(&switching);
    wanted = true;
    explain(switch_on(false));
    pthread_mutex_unlock(&switching);
    errno = saved;
}

/* A subscriber that lacks this is refused. It is called too late to be of use. */
JANUS_EXPORT void xptiTraceFinish(UNUSED const char *stream) {}

/* The rest are for janusmon's Python. Those that return text give a problem, or NULL. */

/* For the doctor. */
JANUS_EXPORT const char *janus_xpu_check(const char **pti_path) {
    pthread_mutex_lock(&switching);
    const char *failure = load();
    failure = failure ? failure : check_pti(false);
    *pti_path = pti.path;
    pthread_mutex_unlock(&switching);
    return failure;
}

/* For a run that begins after SYCL has been loaded. */
JANUS_EXPORT const char *janus_xpu_start(void) {
    janus_pausable(set_tracing);
    pthread_mutex_lock(&switching);
    wanted = may_take = true;
    const char *failure = switch_on(true);
    pthread_mutex_unlock(&switching);
    return failure;
}

/* For a run that ends before the program does. */
JANUS_EXPORT void janus_xpu_stop(void) {
    pthread_mutex_lock(&switching);
    switch_off(true);
    wanted = false;
    missing_since_ns = 0;
    pthread_mutex_unlock(&switching);
}

/* Before Kineto prepares a profile. With `quietly`, the profile is janusmon's own. */
JANUS_EXPORT void janus_xpu_step_aside(bool quietly) {
    pthread_mutex_lock(&switching);
    aside = may_take = true;
    if (tracing) {
        if (!quietly)
            janus_notice(false, "The program ran a PyTorch profiler of its own. XPU was left to it "
                                "meanwhile, and that time is missing from this recording.");
        switch_off(true);
        janus_complete_until(missing_since_ns = janus_now());
    }
    pthread_mutex_unlock(&switching);
}

JANUS_EXPORT void janus_xpu_come_back(void) {
    pthread_mutex_lock(&switching);
    bool was_aside = aside;
    aside = false;
    if (was_aside)
        explain(switch_on(true));
    pthread_mutex_unlock(&switching);
}
