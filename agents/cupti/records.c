/* Turns CUPTI's activity records into events.
 *
 * From 12.0 on, records have only grown at their ends. So one set of structs reads them all, given
 * that only CUPTI steps from one to the next, and that no field newer than 12.0 is read unasked. */
#include "records.h"

#include <limits.h>
#include <stdlib.h>

#include "devices.h"
#include "errors.h"
#include "functions.h"
#include "kinds.h"
#include "library.h"
#include "shapes.h"
#include "state.h"
#include "streams.h"
#include "submissions.h"
#include "symbols.h"

#define BATCH 256
#define RECENT_ALLOCATIONS 1024
#define OVERHEAD_DATA_VERSION 22
#define CLOCK_SLACK_NS (10 * SECOND)

void say_migrations_are_unmeasured(void) {
    janus_notice(false, "The program uses managed memory. Its migrations are not measured: they "
                        "count as part of the kernels that wait for them.");
}

static uint32_t graph_attrs(uint32_t graph) {
    int64_t id = graph;
    return graph ? janus_fields(JANUS_ATTRS, janus_name("graph"), &id, 1) : 0;
}

static uint32_t thread_lane(uint32_t thread_id) {
    int64_t lane[] = {JANUS_LANE_THREAD, thread_id};
    return janus_fields(JANUS_LANE, janus_name("kind ident"), lane, COUNT(lane));
}

/* When the buffer that this thread decodes came back. */
static _Thread_local int64_t delivered_ns;

/* Times are 0 if CUPTI could not take them, or if a forced flush found the work unfinished.
 * They are far off if another client has changed the clock. */
static bool take_times(struct janus_event *event, uint64_t start, uint64_t end) {
    event->start_ns = (int64_t)start;
    event->end_ns = (int64_t)end;
    if (start && start <= end && end <= (uint64_t)(delivered_ns + CLOCK_SLACK_NS) &&
        event->start_ns >= period_began_ns - CLOCK_SLACK_NS)
        return true;
    janus_lose(JANUS_UNTIMED, 1, 0, 0);
    return false;
}

static bool take_work_times(struct janus_event *event, uint64_t start, uint64_t end) {
    if (!end)
        work_delivered_with_no_end((uint32_t)event->corr);
    return take_times(event, start, end);
}

static bool place_work(struct janus_event *event, uint32_t device, uint32_t id) {
    struct stream *stream = stream_by_id(device, id);
    if (!stream) {
        janus_lose(JANUS_SKIPPED, 1, 0, 0);
        return false;
    }
    event->lane = stream->lane;
    if (stream->id == id && event->corr &&
        event->start_ns > atomic_load_explicit(&stream->reached_ns, RELAXED)) {
        atomic_store_explicit(&stream->reached_corr, (uint32_t)event->corr, RELAXED);
        atomic_store_explicit(&stream->reached_ns, event->start_ns, RELEASE);
    }
    return true;
}

#define READ_WORK(event, record)                                                                   \
    ((event)->corr = (record)->correlationId,                                                      \
     take_work_times(event, (record)->start, (record)->end) &&                                     \
         place_work(event, (record)->deviceId, (record)->streamId))

static bool read_kernel(const CUpti_ActivityKernel10 *record, struct janus_event *event) {
    event->kind = JANUS_KERNEL;
    event->name = symbol_id(record->name);
    event->attrs = shape_id(record);
    event->value = JANUS_UNKNOWN_BYTES;
    event->aux = record->gridId;
    return READ_WORK(event, record);
}

static uint8_t direction_of(uint8_t kind) {
    static const uint8_t directions[] = {
        [CUPTI_ACTIVITY_MEMCPY_KIND_HTOD] = JANUS_HTOD,
        [CUPTI_ACTIVITY_MEMCPY_KIND_HTOA] = JANUS_HTOD,
        [CUPTI_ACTIVITY_MEMCPY_KIND_DTOH] = JANUS_DTOH,
        [CUPTI_ACTIVITY_MEMCPY_KIND_ATOH] = JANUS_DTOH,
        [CUPTI_ACTIVITY_MEMCPY_KIND_DTOD] = JANUS_DTOD,
        [CUPTI_ACTIVITY_MEMCPY_KIND_DTOA] = JANUS_DTOD,
        [CUPTI_ACTIVITY_MEMCPY_KIND_ATOD] = JANUS_DTOD,
        [CUPTI_ACTIVITY_MEMCPY_KIND_ATOA] = JANUS_DTOD,
        [CUPTI_ACTIVITY_MEMCPY_KIND_HTOH] = JANUS_HTOH,
        [CUPTI_ACTIVITY_MEMCPY_KIND_PTOP] = JANUS_PTOP,
    };
    return kind < COUNT(directions) ? directions[kind] : 0;
}

static uint8_t host_memory_flag(uint8_t from, uint8_t to) {
    if (from == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE || to == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE)
        return JANUS_PAGEABLE;
    if (from == CUPTI_ACTIVITY_MEMORY_KIND_PINNED || to == CUPTI_ACTIVITY_MEMORY_KIND_PINNED)
        return JANUS_PINNED;
    return 0;
}

static bool read_copy(const CUpti_ActivityMemcpy6 *record, struct janus_event *event) {
    uint8_t direction = direction_of(record->copyKind);
    event->kind = JANUS_COPY;
    event->name = memcpy_name(direction);
    event->flags = direction | host_memory_flag(record->srcKind, record->dstKind);
    event->attrs = graph_attrs(record->graphId);
    event->value = (int64_t)record->bytes;
    return READ_WORK(event, record);
}

static bool read_peer_copy(const CUpti_ActivityMemcpyPtoP4 *record, struct janus_event *event) {
    int64_t peers[] = {record->srcDeviceId, record->dstDeviceId, unless_zero(record->graphId)};
    event->kind = JANUS_COPY;
    event->name = memcpy_name(JANUS_PTOP);
    event->flags = JANUS_PTOP;
    event->attrs =
        janus_fields(JANUS_ATTRS, janus_name("src_device dst_device graph"), peers, COUNT(peers));
    event->value = (int64_t)record->bytes;
    return READ_WORK(event, record);
}

static bool read_memset(const CUpti_ActivityMemset4 *record, struct janus_event *event) {
    event->kind = JANUS_MEMSET;
    event->name = janus_name("Memset");
    event->attrs = graph_attrs(record->graphId);
    event->value = (int64_t)record->bytes;
    return READ_WORK(event, record);
}

static void describe_graph(struct janus_event *event, uint32_t graph) {
    event->kind = JANUS_KERNEL;
    event->name = janus_name(GRAPH_NAME);
    event->attrs = graph_attrs(graph);
    event->value = JANUS_UNKNOWN_BYTES;
}

/* A graph that starts or ends on the host has INT_MAX for that device. */
static uint32_t device_of_graph(const CUpti_ActivityGraphTrace2 *record) {
    if (record->deviceId != INT_MAX)
        return record->deviceId;
    const struct stream *stream = stream_anywhere(record->streamId);
    return stream ? stream->device : record->endDeviceId;
}

/* kinds.c asks for these only from releases that have `endDeviceId`. */
static bool read_graph(const CUpti_ActivityGraphTrace2 *record, struct janus_event *event) {
    describe_graph(event, record->graphId);
    event->corr = record->correlationId;
    return take_work_times(event, record->start, record->end) &&
           place_work(event, device_of_graph(record), record->streamId);
}

static bool read_device_graph(const CUpti_ActivityDeviceGraphTrace *record,
                              struct janus_event *event) {
    describe_graph(event, record->graphId);
    return take_times(event, record->start, record->end) &&
           place_work(event, record->deviceId, (uint32_t)record->streamId);
}

/* With callbacks, calls.c has recorded it already. A call within another has the same id. */
static bool read_call(const CUpti_ActivityAPI *record, struct janus_event *event) {
    const struct function *function =
        subscribed ? NULL : function_of(record->kind == CUPTI_ACTIVITY_KIND_RUNTIME, record->cbid);
    if ((function && !function->kind) || !call_delivered(record->correlationId) || !function ||
        !record->end || !take_times(event, record->start, record->end))
        return false;
    struct arguments arguments;
    read_arguments(function, NULL, &arguments);
    event->kind = function->kind;
    event->name = function->name;
    event->lane = thread_lane(record->threadId);
    event->corr = record->correlationId;
    event->flags = arguments.blocks ? JANUS_BLOCKING : 0;
    if (function->role == LAUNCHES_GRAPH)
        note_graph_launch();
    if (record->returnValue) {
        event->attrs = error_attrs((int)record->returnValue, NULL);
        call_failed(event, (int)record->returnValue);
    }
    return true;
}

/* CUPTI reports one allocation once for each context that its device has. */
static bool is_repeat(const CUpti_ActivityMemory4 *record) {
    static _Atomic uint64_t recent[RECENT_ALLOCATIONS];
    uint64_t call = (uint64_t)record->correlationId << 2 | record->memoryOperationType;
    uint64_t key = record->address ^ call * 0x9E3779B97F4A7C15u;
    return record->correlationId &&
           atomic_exchange(&recent[scatter(key) % RECENT_ALLOCATIONS], key) == key;
}

static const char *space_of(CUpti_ActivityMemoryKind kind) {
    switch (kind) {
    case CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE:
        return "host";
    case CUPTI_ACTIVITY_MEMORY_KIND_PINNED:
        return "pinned";
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED:
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC:
        say_migrations_are_unmeasured();
        return "managed";
    default:
        return "device";
    }
}

static bool read_allocation(const CUpti_ActivityMemory4 *record, struct janus_event *event) {
    bool freed = record->memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
    if (record->memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_INVALID ||
        is_repeat(record))
        return false;
    int64_t device = record->deviceId < MAX_DEVICES ? device_entry(record->deviceId) : JANUS_ABSENT;
    int64_t lane[] = {JANUS_LANE_SAMPLES, device};
    int64_t space = janus_name(space_of(record->memoryKind));
    event->kind = JANUS_MEMORY;
    event->name = janus_name(freed ? "free" : "allocate");
    event->lane = janus_fields(JANUS_LANE, janus_name("kind device"), lane, COUNT(lane));
    event->attrs = janus_fields(JANUS_ATTRS, janus_name("$space"), &space, 1);
    event->corr = record->correlationId;
    event->value = freed ? -(int64_t)record->bytes : (int64_t)record->bytes;
    event->aux = (int64_t)record->address;
    return take_times(event, record->timestamp, record->timestamp);
}

static bool read_overhead(const CUpti_ActivityOverhead3 *record, struct janus_event *event) {
    /* The driver's delays would be there without CUPTI, so they count as calls. */
    static const struct {
        CUpti_ActivityOverheadKind overhead;
        enum janus_kind kind;
        const char *name;
    } known[] = {
        {CUPTI_ACTIVITY_OVERHEAD_CUPTI_BUFFER_FLUSH, JANUS_OVERHEAD, "CUPTI buffer flush"},
        {CUPTI_ACTIVITY_OVERHEAD_ACTIVITY_BUFFER_REQUEST, JANUS_OVERHEAD, "CUPTI buffer request"},
        {CUPTI_ACTIVITY_OVERHEAD_CUPTI_INSTRUMENTATION, JANUS_OVERHEAD, "CUPTI instrumentation"},
        {CUPTI_ACTIVITY_OVERHEAD_CUPTI_RESOURCE, JANUS_OVERHEAD, "CUPTI resource"},
        {CUPTI_ACTIVITY_OVERHEAD_DRIVER_COMPILER, JANUS_CALL, "JIT compilation"},
        {CUPTI_ACTIVITY_OVERHEAD_RUNTIME_TRIGGERED_MODULE_LOADING, JANUS_CALL, "Module loading"},
        {CUPTI_ACTIVITY_OVERHEAD_LAZY_FUNCTION_LOADING, JANUS_CALL, "Lazy function loading"},
        {CUPTI_ACTIVITY_OVERHEAD_COMMAND_BUFFER_FULL, JANUS_CALL, "Command buffer full"},
    };
    if (!record->end) /* flushed by force, so the rest of it may be anything */
        return false;
    /* The header makes this ours to free, and a saturated GPU makes one for every launch. */
    if (record->overheadKind == CUPTI_ACTIVITY_OVERHEAD_COMMAND_BUFFER_FULL &&
        cupti.version >= OVERHEAD_DATA_VERSION)
        free(record->overheadData);
    if (record->objectKind != CUPTI_ACTIVITY_OBJECT_THREAD ||
        is_flusher(record->objectId.pt.threadId))
        return false;
    size_t at = 0;
    while (at < COUNT(known) && known[at].overhead != record->overheadKind)
        at++;
    event->kind = at < COUNT(known) ? known[at].kind : JANUS_OVERHEAD;
    event->name = janus_name(at < COUNT(known) ? known[at].name : "CUPTI");
    event->lane = thread_lane(record->objectId.pt.threadId);
    return take_times(event, record->start, record->end);
}

static bool read_record(const CUpti_Activity *record, struct janus_event *event) {
    const void *whole = record;
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return read_kernel(whole, event);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        return read_copy(whole, event);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return read_peer_copy(whole, event);
    case CUPTI_ACTIVITY_KIND_MEMSET:
        return read_memset(whole, event);
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
        return read_graph(whole, event);
    case CUPTI_ACTIVITY_KIND_DEVICE_GRAPH_TRACE:
        return read_device_graph(whole, event);
    case CUPTI_ACTIVITY_KIND_MEMORY2:
        return read_allocation(whole, event);
    case CUPTI_ACTIVITY_KIND_OVERHEAD:
        return read_overhead(whole, event);
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER:
        return read_call(whole, event);
    case CUPTI_ACTIVITY_KIND_DEVICE:
        device_reported(whole);
        return false;
    default:
        return false;
    }
}

static void commit(const struct janus_event *events, size_t count) {
    janus_emit_shared(events, count);
    for (size_t at = 0; at < count; at++)
        if (events[at].kind <= JANUS_MEMSET)
            work_delivered(&events[at], delivered_ns);
}

/* Returns how many records there were. Names are CUPTI's, so they are copied before it returns. */
size_t records_decode(uint8_t *buffer, size_t length) {
    struct janus_event events[BATCH];
    size_t records = 0, count = 0;
    CUpti_Activity *record = NULL;
    CUptiResult result;
    delivered_ns = janus_now();
    for (; !(result = cupti.ActivityGetNextRecord(buffer, length, &record)); records++) {
        events[count] = (struct janus_event){0};
        count += read_record(record, &events[count]);
        if (count == BATCH) {
            commit(events, count);
            count = 0;
        }
    }
    commit(events, count);
    /* Any other error is a record that CUPTI never finished writing. It hides any after it. */
    if (result != CUPTI_ERROR_MAX_LIMIT_REACHED)
        janus_lose(JANUS_SKIPPED, 1, 0, 0);
    return records;
}
