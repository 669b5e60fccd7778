/* The program's calls to CUDA, published as they begin and recorded as they return.
 *
 * CUPTI's own records of them would wait in the same buffers as the work, behind any stuck kernel.
 * They are enabled all the same, because correlation ids depend on them. */
#include "functions.h"

#define MAX_FUNCTIONS 2048 /* in each API; CUDA 13 has under 900 */

/* Inlined, these would look up the thread's storage at each use, and slow the ignored calls. */
#define APART __attribute__((noinline))

static struct function functions[2][MAX_FUNCTIONS];
static uint32_t graph_name, copy_name, memset_name;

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
    struct handles handles;
} current;

static void enable_api(CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain,
                       uint32_t metrics) {
    bool runtime = domain == CUPTI_CB_DOMAIN_RUNTIME_API;
    __typeof__(cupti.ActivityEnableRuntimeApi) record =
        runtime ? cupti.ActivityEnableRuntimeApi : cupti.ActivityEnableDriverApi;
    bool recording = false;
    for (CUpti_CallbackId id = 1; id < MAX_FUNCTIONS; id++) {
        const char *name = NULL;
        if (cupti.GetCallbackName(domain, id, &name) || !name)
            continue;
        functions[runtime][id] = describe_function(name, metrics);
        if (functions[runtime][id].role != UNTRACED) {
            recording |= record && !record(id, 1);
            cupti.EnableCallback(1, subscriber, domain, id);
        }
    }
    /* Older releases record every function or none. */
    if (!recording)
        cupti.ActivityEnable(runtime ? CUPTI_ACTIVITY_KIND_RUNTIME : CUPTI_ACTIVITY_KIND_DRIVER);
}

void calls_enable(CUpti_SubscriberHandle subscriber, uint32_t metrics) {
    graph_name = janus_name("CUDA graph");
    copy_name = janus_name("Memcpy");
    memset_name = janus_name("Memset");
    enable_api(subscriber, CUPTI_CB_DOMAIN_RUNTIME_API, metrics);
    enable_api(subscriber, CUPTI_CB_DOMAIN_DRIVER_API, metrics);
}

static struct stream *locate(struct call *call, CUcontext context) {
    if (!call->arguments.has_stream)
        return stream_unknown(context);
    return stream_by_handle(&call->handles, context, call->arguments.stream,
                            call->function->per_thread);
}

static void submit(struct call *call, enum janus_kind kind, uint32_t name) {
    call->event.kind = JANUS_LAUNCH;
    call->event.flags = call->arguments.blocks ? JANUS_BLOCKING : 0;
    call->event.attrs = 0;
    if (atomic_load_explicit(&captures, RELAXED))
        return;
    call->submission = submission_begin(&call->event, kind, name,
                                        call->function->role == LAUNCHES_GRAPH, call->stream);
}

APART static void enter(struct call *call, const CUpti_CallbackData *data) {
    read_arguments(call->function, data->functionParams, &call->arguments);
    call->stream = locate(call, data->context);
    call->submission = NULL;
    call->event = (struct janus_event){.kind = JANUS_CALL,
                                       .start_ns = janus_now(),
                                       .name = call->function->name,
                                       .corr = data->correlationId,
                                       .aux = call->arguments.event,
                                       .attrs = call->stream ? call->stream->attrs : 0};
    switch (call->function->role) {
    case LAUNCHES_KERNEL:
        submit(call, JANUS_KERNEL, symbol_id(data->symbolName));
        break;
    case LAUNCHES_GRAPH:
        submit(call, JANUS_KERNEL, graph_name);
        break;
    case COPIES:
        submit(call, JANUS_COPY, copy_name);
        break;
    case SETS_MEMORY:
        submit(call, JANUS_MEMSET, memset_name);
        break;
    case WAITS_FOR_DEVICE:
    case WAITS_FOR_STREAM:
    case WAITS:
        call->event.kind = JANUS_SYNC;
        break;
    case ORDERS_STREAM:
        event_awaited(call->arguments.event, data->correlationId, call->stream);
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
    call->token = janus_open(&call->event);
}

/* The lane of unknown streams stands for the whole device, so only its own sync drains it. */
static void note_drained(const struct call *call) {
    bool whole_device = call->function->role == WAITS_FOR_DEVICE;
    if (call->stream && (whole_device || call->stream->id != OTHER_STREAMS))
        atomic_store_explicit(&call->stream->drained_ns, call->event.start_ns, RELAXED);
}

/* A capture ends even if the call that ends it fails. */
static void end_capture(void) {
    int count = atomic_load(&captures);
    while (count && !atomic_compare_exchange_weak(&captures, &count, count - 1)) {
    }
}

APART static void leave(struct call *call, const CUpti_CallbackData *data) {
    enum role role = call->function->role;
    bool succeeded = !data->functionReturnValue || !*(const int *)data->functionReturnValue;
    call->event.end_ns = janus_now();
    if (!call->stream) /* the runtime makes its context in the first call that needs one */
        call->stream = locate(call, data->context);
    janus_emit(&call->event);
    janus_close(call->token);
    if (call->submission)
        submission_returned(call->submission, call->stream, call->event.end_ns, succeeded);
    if (role == ENDS_CAPTURE)
        end_capture();
    if (!succeeded)
        return;
    if (call->arguments.drains)
        note_drained(call);
    else if (role == RECORDS_EVENT)
        event_recorded(call->arguments.event, (uint32_t)call->event.corr);
    else if (role == BEGINS_CAPTURE)
        atomic_fetch_add(&captures, 1);
}

void call_abandon(void) {
    if (current.function)
        janus_close(current.token);
    current.function = NULL;
}

void on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData *data) {
    if (!atomic_load_explicit(&tracing, RELAXED)) {
        call_abandon();
        return;
    }
    if (id >= MAX_FUNCTIONS)
        return;
    const struct function *function = &functions[domain == CUPTI_CB_DOMAIN_RUNTIME_API][id];
    struct call *call = &current;
    if (data->callbackSite == CUPTI_API_EXIT && call->function == function) {
        leave(call, data);
        call->function = NULL;
    } else if (data->callbackSite == CUPTI_API_ENTER && !call->function && function->role) {
        call->function = function;
        enter(call, data);
    }
}
