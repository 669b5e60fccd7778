/* Work that has been enqueued and has no record yet.
 *
 * It holds the watermark back, so that its time is not taken for idle time, and an overdue kernel
 * is published as open, so that a hang has a name. Work whose timing fails never gets a record, and
 * is told from a hang by what finishes after it. An enqueuing thread only fills a slot. */
#include "pending.h"

#include "hash.h"
#include "symbols.h"

#define SLOTS (1u << 16)
#define LANES (1u << 14)
#define OVERDUE_NS (250 * MILLISECOND)
#define PATIENCE_NS (10 * SECOND)
#define MAX_PUBLISHED 1024

enum state { FREE, CLAIMED, PENDING };

static struct slot {
    struct work work;
    int64_t finished_ns; /* when that was first known, or 0 */
    int64_t published_ns;
    uint64_t token;
} slots[SLOTS];
static _Atomic uint8_t states[SLOTS];
static _Atomic uint32_t newest;

/* Tickets up to these are known to have finished. The last is for every stream. */
static _Atomic uint32_t drained[MAX_STREAMS + 1];
static _Atomic(struct gpu *) stream_gpus[MAX_STREAMS], last_gpu;
static atomic_bool many_gpus, failed;

/* Whoever holds this may read and free the pending slots, and use the rest. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct lane {
    struct gpu *gpu;
    uint64_t key;
    uint32_t id;
    uint32_t reached; /* the newest ticket that has been delivered */
    int64_t reached_ns, reached_corr;
} lanes[LANES];
static uint32_t lane_count, published;
static int64_t watermark_ns;

void pending_lock(void) { pthread_mutex_lock(&lock); }
void pending_unlock(void) { pthread_mutex_unlock(&lock); }

/* Tickets wrap around, and 0 is none. */
static bool covers(uint32_t later, uint32_t number) {
    return later && later - number < UINT32_MAX / 4;
}

uint32_t ticket_take(void) {
    uint32_t number = atomic_fetch_add_explicit(&newest, 1, RELAXED) + 1;
    return number ? number : ticket_take();
}

uint32_t ticket_newest(void) { return atomic_load_explicit(&newest, RELAXED); }

static void note_gpu(struct gpu *gpu, uint32_t stream) {
    if (atomic_load_explicit(&last_gpu, RELAXED) != gpu) {
        struct gpu *before = atomic_exchange(&last_gpu, gpu);
        if (before && before != gpu)
            many_gpus = true;
    }
    if (stream != NO_STREAM)
        atomic_store_explicit(&stream_gpus[stream], gpu, RELAXED);
}

/* If its slot is still taken, the older work in it holds the watermark back. */
void pending_add(const struct work *work) {
    uint32_t at = work->ticket.number % SLOTS;
    if (work->gpu)
        note_gpu(work->gpu, work->ticket.stream);
    if (!atomic_compare_exchange_strong(&states[at], &(uint8_t){FREE}, CLAIMED))
        return;
    slots[at] = (struct slot){.work = *work};
    atomic_store_explicit(&states[at], PENDING, RELEASE);
}

/* Which GPU is a thread's current one is not traced. */
static bool is_ambiguous(uint32_t stream) { return many_gpus && (!stream || stream == NO_STREAM); }

void pending_drained(uint32_t stream, uint32_t until) {
    if (!is_ambiguous(stream))
        atomic_store_explicit(&drained[stream], until, RELAXED);
}

struct gpu *gpu_of_stream(uint32_t stream) {
    if (stream == NO_STREAM || is_ambiguous(stream))
        return NULL;
    return many_gpus ? stream_gpus[stream] : last_gpu;
}

struct gpu *gpu_last_used(void) {
    return last_gpu;
}

static struct lane *lane_of(struct gpu *gpu, uint32_t stream, uint64_t queue) {
    uint64_t key = stream == NO_STREAM ? NO_STREAM + queue : stream;
    for (uint64_t at = janus_mix(key ^ (uintptr_t)gpu);; at++) {
        struct lane *lane = &lanes[at % LANES];
        if (lane->gpu == gpu && lane->key == key)
            return lane;
        if (lane->gpu)
            continue;
        if (lane_count == LANES / 2)
            return NULL;
        lane_count++;
        *lane = (struct lane){gpu, key, .id = stream_lane(gpu, stream, queue)};
        return lane;
    }
}

static struct slot *pending(uint32_t number) {
    uint32_t at = number % SLOTS;
    return atomic_load_explicit(&states[at], ACQUIRE) == PENDING ? &slots[at] : NULL;
}

static void withdraw(struct slot *slot) {
    if (!slot->token)
        return;
    janus_close(slot->token);
    slot->token = 0;
    published--;
}

static void release(struct slot *slot) {
    withdraw(slot);
    atomic_store_explicit(&states[slot - slots], FREE, RELEASE);
}

void pending_cancel(struct ticket ticket) {
    struct slot *slot = pending(ticket.number);
    if (slot && slot->work.ticket.number == ticket.number)
        release(slot);
}

bool pending_delivered(struct janus_event *event, struct ticket ticket, struct gpu *gpu,
                       uint64_t queue) {
    pending_cancel(ticket);
    struct lane *lane = gpu ? lane_of(gpu, ticket.stream, queue) : NULL;
    if (!lane || !(event->lane = lane->id))
        return false;
    if (!covers(lane->reached, ticket.number)) {
        lane->reached = ticket.number;
        lane->reached_ns = event->start_ns;
        lane->reached_corr = event->corr;
    }
    return true;
}

static const struct lane *lane_for(const struct work *work) {
    struct gpu *gpu = work->gpu ? work->gpu : gpu_of_stream(work->ticket.stream);
    return gpu ? lane_of(gpu, work->ticket.stream, work->queue) : NULL;
}

static bool is_drained(struct ticket ticket) {
    return covers(drained[ticket.stream], ticket.number) ||
           covers(drained[NO_STREAM], ticket.number);
}

/* A stream runs in order, but for the branches of one graph. */
static bool has_finished(const struct work *work, const struct lane *lane) {
    return is_drained(work->ticket) ||
           (lane && covers(lane->reached, work->ticket.number) && lane->reached_corr != work->corr);
}

/* It is open since its stream last made progress: a long queue that moves is not a hang. */
static void publish(struct slot *slot, const struct lane *lane, int64_t since_ns) {
    if (slot->published_ns != since_ns)
        withdraw(slot);
    if (slot->token || published == MAX_PUBLISHED)
        return;
    struct janus_event event = {.kind = JANUS_KERNEL,
                                .start_ns = slot->published_ns = since_ns,
                                .corr = slot->work.corr,
                                .value = JANUS_UNKNOWN_BYTES,
                                .lane = lane->id,
                                .name = janus_symbol(symbol_of(slot->work.kernel)->text)};
    slot->token = janus_open_shared(&event);
    published += slot->token != 0;
}

/* Returns the time before which it cannot have started, or `flushed_ns` if it holds nothing up. */
static int64_t look_at(struct slot *slot, int64_t flushed_ns) {
    const struct work *work = &slot->work;
    const struct lane *lane = lane_for(work);
    bool behind =
        lane && lane->reached_ns > work->begun_ns && !covers(lane->reached, work->ticket.number);
    int64_t since_ns = behind ? lane->reached_ns : work->begun_ns;
    if (!slot->finished_ns && has_finished(work, lane))
        slot->finished_ns = flushed_ns;
    if (slot->finished_ns) { /* the SDK's thread may be slower to learn of it than the program */
        int64_t late_ns = flushed_ns - slot->finished_ns;
        withdraw(slot);
        if (late_ns > PATIENCE_NS) {
            janus_lose(JANUS_UNTIMED, 1, 0, 0);
            release(slot);
        }
        return late_ns > OVERDUE_NS ? flushed_ns : since_ns;
    }
    if (!work->gpu) /* nothing may ever show that a copy has ended */
        return flushed_ns - since_ns > PATIENCE_NS ? flushed_ns : since_ns;
    if (lane && !failed && flushed_ns - since_ns > OVERDUE_NS)
        publish(slot, lane, since_ns);
    else
        withdraw(slot);
    return since_ns;
}

int64_t pending_settle(int64_t flushed_ns) {
    int64_t complete_ns = flushed_ns;
    pending_lock();
    for (uint32_t first = ticket_newest() + 1, step = 0; step < SLOTS; step++) {
        struct slot *slot = pending(first + step);
        int64_t since_ns = slot ? look_at(slot, flushed_ns) : flushed_ns;
        complete_ns = since_ns < complete_ns ? since_ns : complete_ns;
    }
    watermark_ns = complete_ns > watermark_ns ? complete_ns : watermark_ns;
    if (recording && ticket_newest())
        janus_complete_until(watermark_ns);
    pending_unlock();
    return complete_ns;
}

void pending_finish(bool all_waited) {
    bool complete = !failed;
    pending_lock();
    for (uint32_t at = 0; at < SLOTS; at++) {
        struct slot *slot = pending(at);
        if (!slot)
            continue;
        if (all_waited || has_finished(&slot->work, lane_for(&slot->work))) {
            janus_lose(JANUS_UNTIMED, 1, 0, 0);
        } else {
            complete = false;
            published -= slot->token != 0;
            slot->token = 0; /* so that it stays open in the recording */
        }
        release(slot);
    }
    if (complete)
        janus_complete_until(0);
    pending_unlock();
}

uint32_t pending_fail(uint64_t kernels[MAX_SUSPECTS]) {
    uint32_t count = 0;
    failed = true;
    pending_lock();
    for (uint32_t first = ticket_newest() + 1, step = 0; step < SLOTS; step++) {
        struct slot *slot = pending(first + step);
        if (!slot)
            continue;
        withdraw(slot);
        if (!slot->work.gpu || is_drained(slot->work.ticket))
            continue;
        if (count >= MAX_SUSPECTS)
            memmove(kernels, kernels + 1, (MAX_SUSPECTS - 1) * sizeof *kernels);
        kernels[count < MAX_SUSPECTS ? count : MAX_SUSPECTS - 1] = slot->work.kernel;
        count++;
    }
    pending_unlock();
    return count;
}

void pending_forget(void) {
    pthread_mutex_init(&lock, NULL);
    if (newest)
        memset(states, FREE, sizeof states);
    published = 0;
}
