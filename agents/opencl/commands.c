/* A command's life: from the call that enqueues it to the callback that reads its times. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "layer.h"

#define EXIT_WAIT_NS 2000000000
#define COMMAND_NS 1500 /* about what its event and its callback cost */

struct command {
    struct janus_event work;
    struct device *device;
    int64_t called_ns, returned_ns;
    uint64_t token;
    bool blocking;
};

static atomic_long pending;

/* Completion callbacks run on the driver's threads, which an exit would cut off. */
static void wait_for_pending(void) {
    int64_t deadline_ns = janus_now() + EXIT_WAIT_NS;
    while (atomic_load(&pending) > 0 && janus_metrics() && janus_now() < deadline_ns)
        usleep(500);
}

static void forget_pending(void) { atomic_store(&pending, 0); }

/* Registered at the first enqueue, so that it runs before the driver's own exit handlers. */
static void prepare(void) {
    atexit(wait_for_pending);
    pthread_atfork(NULL, NULL, forget_pending);
    janus_pausable(NULL);
}

static bool read_time(cl_event event, cl_uint which, int64_t *time_ns) {
    return !NEXT(GetEventProfilingInfo)(event, which, sizeof *time_ns, time_ns, NULL);
}

/* A command was queued during its enqueue call, and if that blocked, ended before it returned.
 * The offset moves only as far as those bounds demand, so it follows drift and does not jitter. */
static int64_t clock_offset(const struct command *command, int64_t queued_ns, int64_t end_ns) {
    int64_t least_ns = command->called_ns - queued_ns;
    int64_t most_ns = command->returned_ns - (command->blocking ? end_ns : queued_ns);
    int64_t offset_ns = atomic_load(&command->device->clock_offset_ns);
    offset_ns = offset_ns > most_ns ? most_ns : offset_ns;
    offset_ns = offset_ns < least_ns ? least_ns : offset_ns;
    atomic_store(&command->device->clock_offset_ns, offset_ns);
    return offset_ns;
}

static void on_complete(cl_event event, cl_int status, void *data) {
    struct command *command = data;
    struct janus_event *work = &command->work;
    int64_t queued_ns;
    if (status == OCL_COMPLETE && read_time(event, OCL_PROFILING_COMMAND_QUEUED, &queued_ns) &&
        read_time(event, OCL_PROFILING_COMMAND_START, &work->start_ns) &&
        read_time(event, OCL_PROFILING_COMMAND_END, &work->end_ns) && work->start_ns &&
        work->start_ns <= work->end_ns) {
        int64_t offset_ns =
            clock_offset(command, queued_ns ? queued_ns : work->start_ns, work->end_ns);
        work->start_ns += offset_ns;
        work->end_ns += offset_ns;
        janus_emit_shared(work, 1);
    } else {
        janus_lose(JANUS_UNTIMED, 1, 0, 0);
    }
    janus_close(command->token);
    free(command);
    NEXT(ReleaseEvent)(event);
    atomic_fetch_sub(&pending, 1);
}

void submit(struct submission *submission, cl_command_queue id) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct janus_event *work = &submission->work;
    /* Among kernels, a copy that was left out would read as idle time. */
    uint32_t metric =
        JANUS_METRIC_KERNELS | (work->kind == JANUS_KERNEL ? 0 : JANUS_METRIC_TRANSFERS);
    struct queue queue;
    if (!(janus_metrics() & metric) || !janus_tracing() || !find_queue(id, &queue))
        return;
    if (!(submission->command = malloc(sizeof *submission->command))) {
        janus_lose(JANUS_SKIPPED, 1, 0, 0);
        return;
    }
    pthread_once(&once, prepare);
    janus_charge(COMMAND_NS);
    if (!submission->event)
        submission->event = &submission->own_event;
    work->lane = queue.lane;
    work->corr = janus_correlation();
    work->start_ns = janus_now();
    submission->launch = (struct janus_event){.kind = JANUS_LAUNCH,
                                              .flags = submission->blocking ? JANUS_BLOCKING : 0,
                                              .name = janus_name(submission->call),
                                              .corr = work->corr,
                                              .start_ns = work->start_ns};
    submission->launch_token = janus_open(&submission->launch);
    *submission->command = (struct command){.work = *work,
                                            .device = queue.device,
                                            .called_ns = work->start_ns,
                                            .token = janus_open_shared(work),
                                            .blocking = submission->blocking};
}

cl_int submitted(struct submission *submission, cl_int status) {
    struct command *command = submission->command;
    if (!command)
        return status;
    submission->launch.end_ns = command->returned_ns = janus_now();
    janus_close(submission->launch_token);
    if (status != OCL_SUCCESS) {
        submission->launch.kind = JANUS_CALL;
        janus_emit(&submission->launch);
        janus_close(command->token);
        free(command);
        return status;
    }
    janus_emit(&submission->launch);
    cl_event event = *submission->event;
    if (submission->event != &submission->own_event)
        NEXT(RetainEvent)(event);
    atomic_fetch_add(&pending, 1);
    if (NEXT(SetEventCallback)(event, OCL_COMPLETE, on_complete, command))
        on_complete(event, OCL_INVALID_VALUE, command);
    return status;
}
