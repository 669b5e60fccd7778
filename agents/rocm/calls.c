/* The program's calls to HIP, published as they begin and recorded as they return, and the work
 * that they enqueue. */
#include "calls.h"

#include <stdio.h>

#include "addresses.h"
#include "awaited.h"
#include "functions.h"
#include "pending.h"
#include "symbols.h"

#define GRAPHS 4096
#define EVENTS 16384
#define SUSPECT_BYTES 8192

atomic_bool expecting_first_work;
void (*on_first_work)(void);

/* Calls into a stream that is being captured do nothing yet. */
static _Atomic int captures;

static _Thread_local struct thread {
    /* Of the outermost call that takes a stream. The SDK tells it in a callback of its own. */
    uint32_t stream, stream_depth;
    /* Of the outermost traced call. */
    const struct function *function;
    uint64_t corr, token;
    uint32_t newest_ticket;
    uint16_t graph;
    struct janus_event event;
} current;

void on_stream(struct sdk_callback record, UNUSED uint64_t *kept, UNUSED void *data) {
    const struct sdk_stream *stream = record.payload;
    struct thread *thread = &current;
    if (record.operation != SDK_SET_STREAM) /* the SDK sends the others, whatever was asked */
        return;
    if (record.phase == SDK_EXIT && thread->stream_depth)
        thread->stream_depth--;
    if (record.phase != SDK_ENTER || thread->stream_depth++)
        return;
    thread->stream = stream->id < MAX_STREAMS ? (uint32_t)stream->id : NO_STREAM;
    if (thread->stream == NO_STREAM)
        janus_notice(false, "The program has made thousands of HIP streams; the work of the later "
                            "ones is shown on the hardware queues that they share.");
}

static uint32_t stream_of(const struct thread *thread) {
    const struct function *function = thread->function;
    bool implied = function && function->synchronous;
    uint32_t stream = thread->stream_depth ? thread->stream : implied ? 0 : NO_STREAM;
    return !stream && function && function->per_thread ? NO_STREAM : stream;
}

static uint32_t call_attrs(uint32_t stream, int error) {
    int64_t values[] = {stream == NO_STREAM ? JANUS_ABSENT : stream, error ? error : JANUS_ABSENT};
    if (stream == NO_STREAM && !error)
        return 0;
    return janus_fields(JANUS_ATTRS, janus_name("stream error"), values, COUNT(values));
}

/* Graphs are numbered as they are first launched. Past the table's size they share one number. */
static uint16_t graph_number(const void *graph) {
    static _Atomic uintptr_t known[GRAPHS];
    static _Atomic uint16_t numbers[GRAPHS], count;
    long at = janus_find_address(known, GRAPHS, graph);
    if (at < 0 && (at = janus_add_address(known, GRAPHS, graph)) >= 0)
        numbers[at] = ++count;
    return at >= 0 && numbers[at] ? numbers[at] : UINT16_MAX;
}

static void enter(struct thread *thread, const struct sdk_hip_call *call) {
    const struct function *function = thread->function;
    enum role role = function->role;
    thread->event = (struct janus_event){.kind = function->kind,
                                         .flags = function->blocks ? JANUS_BLOCKING : 0,
                                         .name = function->name,
                                         .corr = (int64_t)thread->corr};
    thread->graph = role == LAUNCHES_GRAPH ? graph_number(call->arguments[0]) : 0;
    if (role >= WAITS_FOR_STREAM && role <= ORDERS_STREAM) {
        thread->event.attrs = call_attrs(stream_of(thread), 0);
        if (role != WAITS_FOR_STREAM)
            thread->event.aux = (intptr_t)call->arguments[role == ORDERS_STREAM];
    }
    thread->newest_ticket = function->kind == JANUS_SYNC ? ticket_newest() : 0;
    thread->event.start_ns = janus_now();
    thread->token = janus_open(&thread->event);
}

/* The call that last recorded each event, for the newest events. A reader may see an entry half
 * written, so its key is mixed with its value. */
static struct { _Atomic int64_t key, corr; } recorded[EVENTS];

static void note_recorded(const struct janus_event *call) {
    size_t at = janus_mix((uint64_t)call->aux) % EVENTS;
    recorded[at].corr = call->corr;
    recorded[at].key = call->aux ^ call->corr;
}

/* It has the times of the call, as CUDA's has. */
static void emit_wait(struct janus_event wait, uint32_t stream) {
    struct gpu *gpu = gpu_of_stream(stream);
    size_t at = janus_mix((uint64_t)wait.aux) % EVENTS;
    int64_t corr = recorded[at].corr;
    if (!gpu || captures || !(wait.lane = stream_lane(gpu, stream, 0)))
        return;
    wait.kind = JANUS_WAIT;
    wait.name = janus_name("Stream Wait Event");
    wait.attrs = 0;
    wait.value = (recorded[at].key ^ corr) == wait.aux ? corr : 0;
    janus_emit(&wait);
}

static void note_success(const struct thread *thread) {
    enum role role = thread->function->role;
    uint32_t stream = stream_of(thread);
    if (role == WAITS_FOR_DEVICE)
        pending_drained(NO_STREAM, thread->newest_ticket);
    else if (role == WAITS_FOR_STREAM && stream != NO_STREAM)
        pending_drained(stream, thread->newest_ticket);
    else if (role == RECORDS_EVENT)
        note_recorded(&thread->event);
    else if (role == ORDERS_STREAM)
        emit_wait(thread->event, stream);
    else if (role == BEGINS_CAPTURE)
        captures++;
}

static const char *fatal_error(int error) {
#define NAMED(code, name) error == code ? #name:
    return HIP_FATAL_ERRORS(NAMED) NULL;
}

__attribute__((cold)) static void note_failure(const struct janus_event *call, int error) {
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    static char text[MAX_SUSPECTS * (SUSPECT_BYTES + 1) + 1];
    uint64_t kernels[MAX_SUSPECTS];
    if (!fatal_error(error) || atomic_flag_test_and_set(&reported))
        return;
    uint32_t count = pending_fail(kernels), name = janus_name(fatal_error(error));
    for (size_t at = 0, length = 0; at < count && at < MAX_SUSPECTS; at++)
        length += (size_t)sprintf(text + length, "%s%.*s", at ? "\n" : "", SUSPECT_BYTES,
                                  symbol_of(kernels[at])->text);
    int64_t values[] = {name, error, call->name, count ? janus_name(text) : JANUS_ABSENT, count};
    uint32_t keys = janus_name("$device_error error $call $pending pending_count");
    janus_emit(
        &(struct janus_event){.kind = JANUS_MARK,
                              .start_ns = call->end_ns,
                              .end_ns = call->end_ns,
                              .name = name,
                              .attrs = janus_fields(JANUS_ATTRS, keys, values, COUNT(values))});
}

static void leave(struct thread *thread, const struct sdk_hip_call *call) {
    struct janus_event *event = &thread->event;
    int error = 0;
    event->end_ns = janus_now();
    if (call->size >= sizeof *call + SDK_HIP_RESULT_BYTES)
        memcpy(&error, (const char *)call + call->size - SDK_HIP_RESULT_BYTES, sizeof error);
    if (error)
        event->attrs = call_attrs(event->attrs ? stream_of(thread) : NO_STREAM, error);
    janus_emit(event);
    janus_close(thread->token);
    if (thread->function->role == ENDS_CAPTURE) /* even if the call fails */
        for (int count = captures;
             count && !atomic_compare_exchange_weak(&captures, &count, count - 1);) {
        }
    if (error)
        note_failure(event, error);
    else if (event->kind != JANUS_LAUNCH)
        note_success(thread);
}

void calls_switch(UNUSED bool on) { captures = 0; }

void on_call(struct sdk_callback record, UNUSED uint64_t *kept, UNUSED void *data) {
    struct thread *thread = &current;
    if (thread->function) {
        if (record.phase == SDK_EXIT && record.corr == thread->corr) {
            leave(thread, record.payload);
            thread->function = NULL;
        }
    } else if (record.phase == SDK_ENTER && (uint32_t)record.operation < MAX_FUNCTIONS &&
               functions[record.operation].role && wanted(ANY) && janus_tracing()) {
        thread->function = &functions[record.operation];
        thread->corr = record.corr;
        enter(thread, record.payload);
    }
}

static int64_t begun_ns(const struct thread *thread) {
    return thread->function ? thread->event.start_ns : janus_now();
}

/* Work is traced with its call, even if a pause has begun since. */
static bool is_ours(const struct thread *thread) {
    return thread->function || (janus_tracing() && (thread->stream_depth || !opencl_is_traced()));
}

int on_request(UNUSED uint64_t thread_id, UNUSED uint64_t context, uint32_t kind,
               UNUSED int32_t operation, uint64_t corr, uint64_t *external, UNUSED void *data) {
    const struct thread *thread = &current;
    struct ticket ticket = {.stream = NO_STREAM};
    if (wanted(WORK) && is_ours(thread)) {
        if (atomic_load_explicit(&expecting_first_work, RELAXED) &&
            atomic_exchange(&expecting_first_work, false))
            on_first_work();
        ticket = (struct ticket){ticket_take(), (uint16_t)stream_of(thread),
                                 thread->function ? thread->graph : 0};
        if (kind == SDK_COPY_RECORD)
            pending_add(&(struct work){ticket, begun_ns(thread), .corr = (int64_t)corr});
    }
    memcpy(external, &ticket, sizeof ticket);
    return 0;
}

void on_enqueue(struct sdk_callback record, UNUSED uint64_t *kept, UNUSED void *data) {
    const struct sdk_enqueue *enqueue = record.payload;
    struct ticket ticket = ticket_in(record.external);
    if (record.phase != SDK_ENTER || record.operation != SDK_ENQUEUE || !ticket.number ||
        ticket.stream > NO_STREAM || enqueue->size < sizeof *enqueue)
        return;
    const struct sdk_dispatch *dispatch = &enqueue->dispatch;
    pending_add(&(struct work){ticket, begun_ns(&current), (int64_t)record.corr,
                               gpu_of(dispatch->agent), dispatch->queue, dispatch->kernel});
}
