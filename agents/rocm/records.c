/* Turns the SDK's records into events. This runs on a thread of the SDK's, while the threads that
 * write records wait, so it only decodes and commits. */
#include "records.h"

#include "allocations.h"
#include "awaited.h"
#include "hash.h"
#include "pending.h"
#include "symbols.h"

#define BATCH 256
#define SHAPES (1u << 12)
#define CLOCK_SLACK_NS (10 * SECOND)
#define CLOCK_STEP_NS MILLISECOND
#define BLIT "__amd_rocclr_"

/* All of this is guarded by pending_lock. */
static int64_t began_ns, forked_ns, delivered_ns, clock_offset_ns;
static uint64_t dropped_before;

/* Most launches recur, and their ids are found here at less cost. */
static struct shape {
    struct launch {
        uint64_t kernel;
        uint32_t graph, shared_bytes, workgroup[3], grid[3];
    } launch;
    uint32_t name, attrs;
} shapes[SHAPES];

void records_begin(bool forked) {
    delivered_ns = began_ns = janus_now();
    forked_ns = forked ? began_ns : INT64_MIN;
}

/* The SDK's clock runs on while the machine is suspended, and ours does not. The offset moves only
 * when it is plainly wrong, so that it does not jitter. */
static void follow_clock(void) {
    for (int try = 0; try < 8; try++) {
        struct timespec now;
        int64_t before_ns = janus_now();
        clock_gettime(CLOCK_BOOTTIME, &now);
        delivered_ns = janus_now();
        int64_t theirs_ns = now.tv_sec * SECOND + now.tv_nsec;
        int64_t ours_ns = theirs_ns + clock_offset_ns;
        if (ours_ns > before_ns - CLOCK_STEP_NS && ours_ns < delivered_ns + CLOCK_STEP_NS && !try)
            return;
        clock_offset_ns = before_ns + (delivered_ns - before_ns) / 2 - theirs_ns;
        if (delivered_ns - before_ns < 1000)
            return;
    }
}

static bool take_times(struct janus_event *event, uint64_t start, uint64_t end) {
    event->start_ns = (int64_t)(start + (uint64_t)clock_offset_ns);
    event->end_ns = (int64_t)(end + (uint64_t)clock_offset_ns);
    if (start && event->start_ns < forked_ns)
        return false;
    if (start && event->start_ns <= event->end_ns && event->start_ns >= began_ns - CLOCK_SLACK_NS &&
        event->end_ns <= delivered_ns + CLOCK_SLACK_NS)
        return true;
    janus_lose(JANUS_UNTIMED, 1, 0, 0);
    return false;
}

static bool skip(void) {
    janus_lose(JANUS_SKIPPED, 1, 0, 0);
    return false;
}

/* An id of 0 is the SDK's, for work that it did not ask us about. */
static bool read_work(const struct sdk_work *work, struct gpu *gpu, uint64_t queue,
                      struct janus_event *event) {
    struct ticket ticket = ticket_in(work->external);
    if (!work->external || ticket.stream > NO_STREAM)
        ticket = (struct ticket){.stream = NO_STREAM};
    else if (!ticket.number)
        return false;
    event->corr = (int64_t)work->corr;
    if (take_times(event, work->start, work->end))
        return pending_delivered(event, ticket, gpu, queue) || skip();
    pending_cancel(ticket);
    return false;
}

static int64_t graph_in(const struct sdk_work *work) {
    uint16_t graph = ticket_in(work->external).graph;
    return graph ? graph : JANUS_ABSENT;
}

/* HSA counts a grid in work-items, not in workgroups. */
static void describe(struct shape *shape) {
    const struct launch *launch = &shape->launch;
    const struct symbol *symbol = symbol_of(launch->kernel);
    bool whole = launch->workgroup[0] && launch->workgroup[1] && launch->workgroup[2];
    int64_t values[] = {[6] = symbol->registers ? symbol->registers : JANUS_ABSENT,
                        launch->shared_bytes,
                        launch->graph ? launch->graph : JANUS_ABSENT};
    for (int axis = 0; axis < 3; axis++) {
        int64_t size = launch->workgroup[axis];
        values[axis] = whole ? (launch->grid[axis] + size - 1) / size : JANUS_ABSENT;
        values[3 + axis] = whole ? size : JANUS_ABSENT;
    }
    uint32_t keys = janus_name("grid[3] block[3] registers shared_bytes graph");
    shape->attrs = janus_fields(JANUS_ATTRS, keys, values, COUNT(values));
    shape->name = janus_symbol(symbol->text);
    if (!strncmp(symbol->text, BLIT, strlen(BLIT)))
        janus_notice(false, "HIP ran some copies and fills as kernels, named " BLIT "*. Those have "
                            "no size, so bytes and bandwidth cover the other copies only.");
}

static bool read_kernel(const struct sdk_dispatch_record *record, struct janus_event *event) {
    const struct sdk_dispatch *dispatch = &record->dispatch;
    if (!read_work(&record->work, gpu_of(dispatch->agent), dispatch->queue, event))
        return false;
    struct launch launch = {.kernel = dispatch->kernel,
                            .graph = ticket_in(record->work.external).graph,
                            .shared_bytes = dispatch->shared_bytes};
    memcpy(launch.workgroup, dispatch->workgroup, sizeof launch.workgroup);
    memcpy(launch.grid, dispatch->grid, sizeof launch.grid);
    uint64_t key = launch.kernel << 40 ^ (uint64_t)launch.graph << 28 ^ launch.grid[0] ^
                   (uint64_t)launch.grid[1] << 20 ^ (uint64_t)launch.grid[2] << 32;
    struct shape *shape = &shapes[janus_mix(key) % SHAPES];
    if (!shape->name || memcmp(&shape->launch, &launch, sizeof launch)) {
        shape->launch = launch;
        describe(shape);
    }
    event->kind = JANUS_KERNEL;
    event->name = shape->name;
    event->attrs = shape->attrs;
    event->value = JANUS_UNKNOWN_BYTES;
    event->aux = (int64_t)dispatch->id;
    return true;
}

static bool read_copy(const struct sdk_copy_record *record, struct janus_event *event) {
    static const uint8_t directions[] = {[SDK_HTOH] = JANUS_HTOH,
                                         [SDK_HTOD] = JANUS_HTOD,
                                         [SDK_DTOH] = JANUS_DTOH,
                                         [SDK_DTOD] = JANUS_DTOD};
    struct gpu *from = gpu_of(record->from_agent), *to = gpu_of(record->to_agent);
    if (!read_work(&record->work, from ? from : to ? to : gpu_last_used(), 0, event))
        return false;
    uint32_t operation = record->work.operation;
    bool peers = operation == SDK_DTOD && from && to && from != to;
    int64_t values[] = {peers ? from->index : JANUS_ABSENT, peers ? to->index : JANUS_ABSENT,
                        graph_in(&record->work)};
    event->kind = JANUS_COPY;
    event->flags = peers ? JANUS_PTOP : operation < COUNT(directions) ? directions[operation] : 0;
    event->name = memcpy_name(event->flags);
    if (peers || values[2] != JANUS_ABSENT)
        event->attrs = janus_fields(JANUS_ATTRS, janus_name("src_device dst_device graph"), values,
                                    COUNT(values));
    event->value = (int64_t)record->bytes;
    return true;
}

static bool read_memory(const struct sdk_allocation_record *record, struct janus_event *event) {
    return !only_opencl_allocates() && take_times(event, record->end, record->end) &&
           read_allocation(record, event) && wanted(JANUS_METRIC_MEMORY);
}

static bool read_record(const struct sdk_header *header, struct janus_event *event) {
    const uint64_t *size = header->payload;
    if (header->category != SDK_TRACING_CATEGORY || !size)
        return false;
    switch (header->kind) {
    case SDK_DISPATCH_RECORD:
        return *size < sizeof(struct sdk_dispatch_record) ? skip()
                                                          : read_kernel(header->payload, event);
    case SDK_COPY_RECORD:
        return *size < sizeof(struct sdk_copy_record) ? skip() : read_copy(header->payload, event);
    case SDK_ALLOCATION_RECORD:
        return *size < sizeof(struct sdk_allocation_record) ? skip()
                                                            : read_memory(header->payload, event);
    default:
        return false;
    }
}

/* `dropped` is a running total. */
void on_buffer(UNUSED uint64_t context, UNUSED uint64_t buffer, struct sdk_header **headers,
               size_t header_count, UNUSED void *data, uint64_t dropped) {
    struct janus_event events[BATCH];
    size_t count = 0;
    pending_lock();
    int64_t previous_ns = delivered_ns;
    follow_clock();
    for (size_t at = 0; at < header_count; at++) {
        events[count] = (struct janus_event){0};
        count += read_record(headers[at], &events[count]);
        if (count == BATCH) {
            janus_emit_shared(events, count);
            count = 0;
        }
    }
    if (count)
        janus_emit_shared(events, count);
    if (dropped > dropped_before)
        janus_lose(JANUS_DROPPED, dropped - dropped_before, previous_ns, delivered_ns);
    dropped_before = dropped;
    pending_unlock();
}
