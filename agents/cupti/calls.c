/* The program's calls to CUDA, published as they begin and recorded as they return.
 *
 * CUPTI's own records of them would wait in the same buffers as the work, behind any stuck kernel.
 * They are enabled all the same, because correlation ids depend on them. */
#include "calls.h"

#include <string.h>

#include "errors.h"
#include "functions.h"
#include "kinds.h"
#include "library.h"
#include "records.h"
#include "state.h"
#include "streams.h"
#include "submissions.h"
#include "symbols.h"
#include "waits.h"

/* Inlined, these would look up the thread's storage at each use, and slow the ignored calls. */
#define APART __attribute__((noinline))

#define LAUNCH_NS 2000 /* a guess at CUPTI's own cost, until step times show it */

static uint32_t graph_name, copy_name, memset_name, wait_name;

/* A launch into a stream that is being captured submits nothing. */
static _Atomic int captures;

/* The thread's outermost call. The runtime makes driver calls inside its own. */
static _Thread_local struct call {
    const struct function *function;
    struct arguments arguments;
    struct stream *stream;
    struct submission *submission;
    struct janus_event event;
    uint64_t token;
    uint32_t period;
    struct handles handles;
} current;

/* Returns whether CUPTI took the choice: older releases record every function or none. */
static bool record_chosen(bool runtime, bool on) {
    __typeof__(cupti.ActivityEnableRuntimeApi) record =
        runtime ? cupti.ActivityEnableRuntimeApi : cupti.ActivityEnableDriverApi;
    bool chosen = false;
    for (CUpti_CallbackId id = 1; record && id < MAX_FUNCTIONS; id++)
        chosen |= function_of(runtime, id)->kind && !record(id, on);
    return chosen;
}

static void switch_api(CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain, bool on) {
    bool runtime = domain == CUPTI_CB_DOMAIN_RUNTIME_API;
    CUpti_ActivityKind kind = runtime ? CUPTI_ACTIVITY_KIND_RUNTIME : CUPTI_ACTIVITY_KIND_DRIVER;
    if (!record_chosen(runtime, on) && on)
        cupti.ActivityEnable(kind);
    if (!on)
        cupti.ActivityDisable(kind);
    for (CUpti_CallbackId id = 1; subscriber && id < MAX_FUNCTIONS; id++)
        if (function_of(runtime, id)->role != UNTRACED)
            cupti.EnableCallback(on, subscriber, domain, id);
}

void calls_switch(CUpti_SubscriberHandle subscriber, bool on) {
    captures = 0;
    switch_api(subscriber, CUPTI_CB_DOMAIN_RUNTIME_API, on);
    switch_api(subscriber, CUPTI_CB_DOMAIN_DRIVER_API, on);
}

void calls_enable(CUpti_SubscriberHandle subscriber, uint32_t metrics) {
    if (!graph_name) {
        graph_name = janus_name(GRAPH_NAME);
        copy_name = janus_name("Memcpy");
        memset_name = janus_name("Memset");
        wait_name = janus_name("Stream Wait Event");
    }
    functions_describe(metrics);
    calls_switch(subscriber, true);
}

void calls_disable(void) { calls_switch(NULL, false); }

static struct stream *locate(struct call *call, CUcontext context) {
    if (!call->arguments.has_stream)
        return stream_unknown(context);
    return stream_by_handle(&call->handles, context, call->arguments.stream,
                            call->function->per_thread);
}

static void submit(struct call *call, struct work work) {
    call->event.flags = call->arguments.blocks ? JANUS_BLOCKING : 0;
    call->event.attrs = 0;
    janus_charge(LAUNCH_NS);
    if (!atomic_load_explicit(&captures, RELAXED))
        call->submission = submission_begin(&call->event, work, call->stream);
}

/* Mangled or not, the names of NCCL's kernels say so at their start. memmem is slow to set out. */
static bool is_collective(const char *symbol) {
    for (size_t at = 0; symbol && at <= 12 && symbol[at]; at++)
        if (symbol[at] == 'n' && symbol[at + 1] == 'c' && !strncmp(symbol + at, "nccl", 4))
            return true;
    return false;
}

APART static void enter(struct call *call, const CUpti_CallbackData *data) {
    enum role role = call->function->role;
    read_arguments(call->function, data->functionParams, &call->arguments);
    bool placeless = role == QUERIES_EVENT || role == DESTROYS_EVENT;
    call->stream = placeless ? NULL : locate(call, data->context);
    call->submission = NULL;
    call->event = (struct janus_event){.kind = call->function->kind,
                                       .start_ns = janus_now(),
                                       .name = call->function->name,
                                       .corr = data->correlationId,
                                       .aux = call->arguments.event,
                                       .attrs = call->stream ? call->stream->attrs : 0};
    switch (role) {
    case LAUNCHES_KERNEL:
        submit(call, (struct work){JANUS_KERNEL, symbol_id(data->symbolName),
                                   .collective = is_collective(data->symbolName)});
        break;
    case LAUNCHES_GRAPH:
        note_graph_launch();
        submit(call, (struct work){JANUS_KERNEL, graph_name, .graph = true, .collective = true});
        break;
    case COPIES:
        submit(call, (struct work){.kind = JANUS_COPY, .name = copy_name});
        break;
    case SETS_MEMORY:
        submit(call, (struct work){.kind = JANUS_MEMSET, .name = memset_name});
        break;
    case MANAGES_MEMORY:
        say_migrations_are_unmeasured();
        break;
    case RESETS_DEVICE:
        cupti.ActivityFlushAll(0);
        break;
    default:
        break;
    }
    if (call->event.kind == JANUS_SYNC)
        waiters_change(1);
    call->token = call->event.kind ? janus_open(&call->event) : 0;
}

static void drain(struct stream *stream, int64_t before_ns) {
    int64_t known_ns = atomic_load_explicit(&stream->drained_ns, RELAXED);
    while (known_ns < before_ns &&
           !atomic_compare_exchange_weak(&stream->drained_ns, &known_ns, before_ns)) {
    }
}

/* The lane of unknown streams stands for the whole device, so only its own sync drains it. */
static void note_drained(const struct call *call) {
    bool whole_device = call->function->role == WAITS_FOR_DEVICE;
    if (call->stream && (whole_device || call->stream->id != OTHER_STREAMS))
        drain(call->stream, call->event.start_ns);
}

/* If another thread has recorded the event again since the call began, it proves nothing. */
static void note_reached(const struct call *call) {
    struct recorded recorded = event_last_recorded(call->arguments.event);
    if (recorded.stream && recorded.end_ns <= call->event.start_ns)
        drain(recorded.stream, recorded.start_ns);
}

/* Recorded into a graph, an event says nothing of its stream. */
static void note_recorded(const struct call *call) {
    bool placed = call->stream && call->stream->id != OTHER_STREAMS && !captures;
    event_recorded(call->arguments.event,
                   (struct recorded){placed ? call->stream : NULL, call->event.start_ns,
                                     call->event.end_ns, (uint32_t)call->event.corr});
}

/* It has the times of the call, as CUPTI's own record of it would. */
static void emit_wait(const struct call *call) {
    if (!call->stream || captures)
        return;
    struct janus_event wait = call->event;
    wait.kind = JANUS_WAIT;
    wait.name = wait_name;
    wait.lane = call->stream->lane;
    wait.attrs = 0;
    wait.value = event_last_recorded(call->arguments.event).corr;
    janus_emit(&wait);
}

/* A capture ends even if the call that ends it fails. */
static void end_capture(void) {
    int count = atomic_load(&captures);
    while (count && !atomic_compare_exchange_weak(&captures, &count, count - 1)) {
    }
}

static void note_success(const struct call *call) {
    if (call->arguments.drains)
        note_drained(call);
    if (call->arguments.for_device)
        note_graph_for_device();
    switch (call->function->role) {
    case WAITS_FOR_EVENT:
    case QUERIES_EVENT:
        note_reached(call);
        break;
    case RECORDS_EVENT:
        note_recorded(call);
        break;
    case DESTROYS_EVENT: /* the next event at its address is complete until it is recorded */
        event_recorded(call->arguments.event, (struct recorded){0});
        break;
    case ORDERS_STREAM:
        emit_wait(call);
        break;
    case BEGINS_CAPTURE:
        atomic_fetch_add(&captures, 1);
        break;
    default:
        break;
    }
}

APART static void leave(struct call *call, const CUpti_CallbackData *data) {
    int error = data->functionReturnValue ? *(const int *)data->functionReturnValue : 0;
    call->event.end_ns = janus_now();
    if (call->event.kind) {
        if (!call->stream) /* the runtime makes its context in the first call that needs one */
            call->stream = locate(call, data->context);
        if (error)
            call->event.attrs = error_attrs(error, call->event.attrs ? call->stream : NULL);
        janus_emit(&call->event);
        janus_close(call->token);
    }
    if (call->submission)
        submission_returned(call->submission, call->stream, call->event.end_ns, !error);
    if (call->function->role == ENDS_CAPTURE)
        end_capture();
    if (error)
        call_failed(&call->event, error);
    else
        note_success(call);
    if (call->event.kind == JANUS_SYNC)
        waiters_change(-1);
}

/* Its return came, or will come, while tracing is off. */
static void abandon(struct call *call) {
    if (call->function)
        janus_close(call->token);
    call->function = NULL;
}

void on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData *data) {
    struct call *call = &current;
    uint32_t now = atomic_load_explicit(&period, RELAXED);
    if (!atomic_load_explicit(&tracing, ACQUIRE)) {
        abandon(call);
        return;
    }
    if (call->period != now) {
        abandon(call);
        call->period = now;
    }
    const struct function *function = function_of(domain == CUPTI_CB_DOMAIN_RUNTIME_API, id);
    if (data->callbackSite == CUPTI_API_EXIT && call->function == function) {
        leave(call, data);
        call->function = NULL;
    } else if (data->callbackSite == CUPTI_API_ENTER && !call->function && function->role) {
        call->function = function;
        enter(call, data);
        if (!tracing) /* it stopped meanwhile, perhaps too soon to close this call for us */
            abandon(call);
    }
}
