/* Joins a running program to a run, and leaves again when janus lets go.
 *
 * The lease is a file that janus holds open, named as /proc/PID/fd/N. That name goes when janus
 * closes it or dies, however it dies, and looking for it takes no descriptor of the program's.
 * It holds the settings. janusmon/capture/attach/lease.py is the other side. */
#include "attach.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PERIOD_NS (50 * MILLISECOND)
#define PYTHON_PATIENCE_NS SECOND
#define PATIENCE_S 10 /* of a fork or an exit, which may hold a lock that we are waiting for */

static atomic_bool attached, exiting;
static char lease[64], settings[1 << 15];
static struct stat leased;

/* Held while this adapter does what a fork or an exit must not come in the middle of. */
static pthread_mutex_t busy = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool holds_busy;

static bool take_busy(void) {
    pthread_mutex_lock(&busy);
    holds_busy = true;
    return !exiting;
}

static void drop_busy(void) {
    holds_busy = false;
    pthread_mutex_unlock(&busy);
}

static bool wait_for_busy(void) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += PATIENCE_S;
    return !holds_busy && !pthread_mutex_timedlock(&busy, &deadline);
}

static void before_exit(void) {
    if (!atomic_exchange(&exiting, true) && wait_for_busy())
        pthread_mutex_unlock(&busy);
}

/* Only if janus gave it. NULL for all of them once the program has begun a profile of its own. */
static const char *given(const char *name) {
    uintptr_t value = (uintptr_t)janus_setting(name);
    return value - (uintptr_t)settings < sizeof settings ? (const char *)value : NULL;
}

static bool is_leased(void) {
    struct stat now;
    return !stat(lease, &now) && now.st_ino == leased.st_ino && now.st_dev == leased.st_dev;
}

static void sleep_ns(long length_ns) { nanosleep(&(struct timespec){.tv_nsec = length_ns}, NULL); }

/* janus waits for this thread to end before it closes the recording. */
static void sign_lease(void) {
    int file = is_leased() ? open(lease, O_WRONLY | O_APPEND | O_CLOEXEC | O_NONBLOCK) : -1;
    struct stat opened;
    if (file < 0)
        return;
    if (!fstat(file, &opened) && opened.st_ino == leased.st_ino && opened.st_dev == leased.st_dev)
        dprintf(file, "%d/task/%ld\n", getpid(), syscall(SYS_gettid));
    close(file);
}

/* Python comes first, so that CUPTI is left to a PyTorch profiler that is running. */
static void trace_while_leased(void) {
    int64_t began_ns = janus_now();
    while (is_leased() && given("JANUS_SOCKET") && !exiting) {
        bool waits = python_is_behind() && janus_now() - began_ns < PYTHON_PATIENCE_NS;
        if (take_busy() && !waits) {
            if (given("CUDA_INJECTION64_PATH"))
                start_cuda(before_exit);
            if (janus_metrics() & JANUS_METRIC_OPS && !python_has_come())
                start_operator_names(before_exit);
        }
        drop_busy();
        sleep_ns(waits ? PERIOD_NS / 10 : PERIOD_NS);
    }
}

static void detach(void) {
    want_python(NULL);
    for (int64_t began_ns = janus_now(); !exiting && python_is_behind(); sleep_ns(MILLISECOND))
        if (janus_now() - began_ns > PYTHON_PATIENCE_NS)
            break;
    if (take_busy()) {
        if (given("JANUS_SOCKET"))
            stop_adapters();
        janus_limit_overhead(0);
        if (given("JANUS_SOCKET"))
            janus_attach(NULL);
    }
    drop_busy();
}

static void *watch(void *unused) {
    pthread_setname_np(pthread_self(), "janus-attach");
    take_busy();
    sign_lease();
    drop_busy();
    trace_while_leased();
    detach();
    attached = false;
    return unused;
}

static const char *join(void) {
    pthread_t thread;
    if (!janus_attach_with(settings)) {
        janus_attach(NULL);
        return "it could not reach the collector; check its ulimit -n, -f and -v";
    }
    forget_adapters();
    if (janus_start_thread(&thread, watch, NULL)) {
        janus_attach(NULL);
        return "it could not start a thread";
    }
    pthread_detach(thread);
    const char *limit = given("JANUS_MAX_OVERHEAD");
    janus_limit_overhead(limit ? (uint32_t)atol(limit) : 0);
    return NULL;
}

static const char *read_lease(const char *path) {
    snprintf(lease, sizeof lease, "%s", path);
    memset(settings, 0, sizeof settings);
    int file = open(lease, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    /* A memfd has seals, so this is no other file that has come to have its number. */
    bool whole = file >= 0 && fcntl(file, F_GET_SEALS) >= 0 && !fstat(file, &leased) &&
                 read(file, settings, sizeof settings - 2) > 0;
    if (file >= 0)
        close(file);
    return whole ? NULL : "it may not read janus's settings in /proc";
}

/* On the loader's thread. Returns why not, if it cannot. */
JANUS_EXPORT const char *janus_attach_begin(const char *lease_path) {
    const char *refusal = take_busy() ? NULL : "it is exiting";
    if (!refusal && (attached || janus_is_collected()))
        refusal = "taken"; /* janusmon/capture/attach/loading.py knows this word */
    if (!refusal && !(refusal = read_lease(lease_path)) && !(refusal = join())) {
        attached = true;
        want_python(given("JANUS_HOOK"));
    }
    drop_busy();
    return refusal;
}

static bool was_attached;

/* For the hook, in a child that Python has forked. True if it is traced as its parent is. */
JANUS_EXPORT bool janus_attach_follow(void) {
    int saved = errno;
    if (take_busy() && was_attached && !attached && is_leased())
        attached = !join();
    drop_busy();
    errno = saved;
    return attached;
}

static _Thread_local bool holds_for_fork;

static void before_fork(void) { holds_for_fork = wait_for_busy(); }

static void after_fork_in_parent(void) {
    if (holds_for_fork)
        pthread_mutex_unlock(&busy);
}

/* No thread would tell the child when to leave the run, so it does not join unless it follows. */
static void after_fork_in_child(void) {
    pthread_mutex_init(&busy, NULL);
    was_attached = atomic_exchange(&attached, false) && given("JANUS_SOCKET");
    if (was_attached)
        janus_attach(NULL);
    python_after_fork();
}

/* A fork must take `busy` before the core's locks, so the core registers its handlers first. */
__attribute__((constructor)) static void on_load(void) {
    janus_repeat_switches();
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    atexit(before_exit);
}
