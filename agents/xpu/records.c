/* Turns PTI's records into events. */
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "adapter.h"
#include "hash.h"
#include "usm.h"

#define BATCH 256
#define RECENT_NAMES 1024
#define RECENT_THREADS 251
#define LAUNCH_NS 4000 /* a guess at PTI's own cost, until step times show it */

/* What PTI keeps of each piece of work, and before 1.0 also of each record, besides its name. */
#define WORK_BYTES 128
#define EARLY_RECORD_BYTES 96

/* Far from CUPTI's ids, and from those that the core gives out. */
#define FIRST_CORR (INT64_C(1) << 50)

static struct janus_event batch[BATCH];
static size_t batched;

static uint32_t own_thread, launching_threads[RECENT_THREADS];
static int64_t began_ns, paused_ns, resumed_ns;
static int64_t cost_ns; /* that the core has yet to be told of */
static uint64_t hoarded_bytes;

/* PTI frees no name, so an address stands for its text. */
static struct name {
    const char *address;
    uint32_t id;
} recent_names[RECENT_NAMES];

void records_begin(int64_t since_ns) {
    own_thread = (uint32_t)syscall(SYS_gettid);
    began_ns = since_ns;
    paused_ns = resumed_ns = 0;
    memset(recent_names, 0, sizeof recent_names);
}

void records_pause(bool paused) {
    paused_ns = paused ? janus_now() : paused_ns;
    resumed_ns = paused ? INT64_MAX : janus_now();
}

static bool is_in_pause(uint64_t time_ns) {
    return (int64_t)time_ns >= paused_ns && (int64_t)time_ns < resumed_ns;
}

bool thread_has_launched(uint32_t thread) {
    return launching_threads[thread % RECENT_THREADS] == thread;
}

/* PTI counts every call in 32 bits, which a busy program gets through in hours. A launch's call can
 * have any id at all (see launches.c), so the count does not follow those. */
static int64_t widen(uint32_t id, bool is_launch) {
    static int64_t newest = FIRST_CORR;
    int64_t corr = newest + (int32_t)(id - (uint32_t)newest);
    newest = corr > newest && !is_launch ? corr : newest;
    return corr;
}

/* PTI gives no length to work whose times the driver would not tell it. */
static bool read_work(const struct pti_work *work, const void *queue, const uint8_t *uuid,
                      struct janus_event *event) {
    hoarded_bytes += WORK_BYTES;
    event->corr = work_delivered(widen(work->correlation, false), work);
    event->start_ns = (int64_t)work->start_ns;
    event->end_ns = (int64_t)work->end_ns;
    if (is_in_pause(work->submit_ns))
        return false;
    if (!work->start_ns || work->start_ns >= work->end_ns) {
        janus_lose(JANUS_UNTIMED, 1, 0, 0);
        return false;
    }
    if (event->end_ns < began_ns)
        return false;
    if (!(event->lane = stream_lane(queue, uuid)))
        janus_lose(JANUS_SKIPPED, 1, 0, 0);
    return event->lane;
}

static uint32_t kernel_name(const char *text) {
    struct name *name = &recent_names[janus_mix((uintptr_t)text) % RECENT_NAMES];
    if (name->address != text) {
        *name = (struct name){text, janus_symbol(text)};
        hoarded_bytes += pti.is_early ? strlen(text) : 0;
    }
    return name->id;
}

static bool read_kernel(const struct pti_kernel *record, struct janus_event *event) {
    struct pti_work work = {record->correlation, record->thread, record->append_ns,
                            record->start_ns,    record->end_ns, record->submit_ns};
    event->kind = JANUS_KERNEL;
    event->name = kernel_name(record->name ? record->name : "(unnamed kernel)");
    event->value = JANUS_UNKNOWN_BYTES;
    return read_work(&work, record->queue, record->uuid, event);
}

static void describe_copy(uint8_t flags, uint64_t bytes, struct janus_event *event) {
    event->kind = JANUS_COPY;
    event->flags = flags;
    event->name = memcpy_name(flags & ~(JANUS_PAGEABLE | JANUS_PINNED));
    event->value = (int64_t)bytes;
}

static bool read_copy(const struct pti_copy *record, struct janus_event *event) {
    describe_copy(usm_copy_flags(record->from, record->to), record->bytes, event);
    return read_work(&record->work, record->queue, record->uuid, event);
}

static bool read_peer_copy(const struct pti_peer_copy *record, struct janus_event *event) {
    int64_t peers[] = {device_index(record->from_uuid), device_index(record->to_uuid)};
    describe_copy(JANUS_PTOP, record->bytes, event);
    event->attrs = janus_fields(JANUS_ATTRS, janus_name("src_device dst_device"), peers, 2);
    return read_work(&record->work, record->queue, record->from_uuid, event);
}

static bool read_fill(const struct pti_fill *record, struct janus_event *event) {
    event->kind = JANUS_MEMSET;
    event->name = janus_name("Memset");
    event->value = (int64_t)record->bytes;
    return read_work(&record->work, record->queue, record->uuid, event);
}

static uint32_t thread_lane(uint32_t thread) {
    static uint32_t last_thread, last_lane;
    int64_t lane[] = {JANUS_LANE_THREAD, thread};
    if (thread != last_thread)
        last_lane = janus_fields(JANUS_LANE, janus_name("kind ident"), lane, COUNT(lane));
    last_thread = thread;
    return last_lane;
}

static void note_failure(uint32_t result, struct janus_event *call) {
    int64_t error = result;
    call->kind = JANUS_CALL;
    if (result != L0_RESULT_NOT_READY)
        call->attrs = janus_fields(JANUS_ATTRS, janus_name("error"), &error, 1);
    if (result == L0_RESULT_ERROR_DEVICE_LOST)
        janus_notice(true, "Level Zero returned ZE_RESULT_ERROR_DEVICE_LOST: the GPU hung or was "
                           "reset, and the program's work on it has ended. `dmesg` has the cause.");
}

/* A launch that fails has launched nothing, and a wait that runs out has seen nothing finish. */
static bool read_call(const struct pti_call *record, struct janus_event *event) {
    const struct function *function = function_of(record->function);
    event->corr = widen(record->correlation, function->kind == JANUS_LAUNCH);
    if (!function->kind || record->thread == own_thread)
        return false;
    event->kind = function->kind;
    event->name = function->name;
    event->lane = thread_lane(record->thread);
    event->start_ns = (int64_t)record->start_ns;
    event->end_ns = (int64_t)record->end_ns;
    if (record->result)
        note_failure(record->result, event);
    if (event->kind == JANUS_LAUNCH) {
        launch_delivered(event, record->thread, function->replays);
        launching_threads[record->thread % RECENT_THREADS] = record->thread;
        cost_ns += LAUNCH_NS;
    }
    return !is_in_pause(record->start_ns);
}

static bool describe(const void *record, struct janus_event *event) {
    switch (*(const uint32_t *)record) {
    case PTI_KERNEL:
        return read_kernel(record, event);
    case PTI_CALL:
        return read_call(record, event);
    case PTI_COPY:
        return read_copy(record, event);
    case PTI_PEER_COPY:
        return read_peer_copy(record, event);
    case PTI_FILL:
        return read_fill(record, event);
    default:
        return false;
    }
}

void records_commit(void) {
    janus_emit_shared(batch, batched);
    janus_charge(cost_ns);
    batched = 0;
    cost_ns = 0;
}

void record_read(const uint8_t *record) {
    hoarded_bytes += pti.is_early ? EARLY_RECORD_BYTES : 0;
    batch[batched] = (struct janus_event){0};
    batched += describe(record, &batch[batched]);
    if (batched == BATCH)
        records_commit();
}

uint64_t records_hoarded_bytes(void) { return hoarded_bytes; }
