/* Work that the program has submitted and CUPTI has not delivered.
 *
 * It holds the watermark back, so that its time is not taken for idle time, and once overdue it is
 * published as open, so that a hang has a name. A launching thread only fills a slot. The rest is
 * the flusher's. */
#include "adapter.h"

#define SLOTS (1u << 16)
#define TRIES 16
#define RECENT_CALLS (1u << 17)
#define OVERDUE_NS (250 * MILLISECOND)
#define MAX_PUBLISHED 1024
#define FAILED (-1)

enum state { FREE, CLAIMED, PENDING };

struct submission {
    int64_t begun_ns;
    _Atomic int64_t returned_ns; /* 0 during the call, and FAILED if it submitted nothing */
    _Atomic(struct stream *) stream;
    uint32_t corr, name;
    uint8_t kind;
    bool graph;
    uint64_t token; /* if it is published, as open since `published_ns` */
    int64_t published_ns;
};

static struct submission slots[SLOTS];
static _Atomic uint8_t states[SLOTS];
static _Atomic uint32_t next_slot;

/* The correlation ids of the work records and of the call records that arrived lately. */
static _Atomic uint32_t work_seen[RECENT_CALLS], call_seen[RECENT_CALLS];

static uint32_t published;
static int64_t watermark_ns;

struct submission *submission_begin(const struct janus_event *launch, enum janus_kind kind,
                                    uint32_t name, bool graph, struct stream *stream) {
    for (int try = 0; try < TRIES; try++) {
        /* Threads may race for `next_slot`: it is only a hint, and the state decides. */
        uint32_t at = atomic_load_explicit(&next_slot, RELAXED) % SLOTS;
        atomic_store_explicit(&next_slot, at + 1, RELAXED);
        uint8_t expected = FREE;
        if (!atomic_compare_exchange_strong(&states[at], &expected, CLAIMED))
            continue;
        slots[at] = (struct submission){.begun_ns = launch->start_ns,
                                        .stream = stream,
                                        .corr = (uint32_t)launch->corr,
                                        .name = name,
                                        .kind = kind,
                                        .graph = graph};
        atomic_store_explicit(&states[at], PENDING, RELEASE);
        return &slots[at];
    }
    return NULL;
}

void submission_returned(struct submission *work, struct stream *stream, int64_t now_ns,
                         bool succeeded) {
    atomic_store_explicit(&work->stream, stream, RELEASE);
    atomic_store_explicit(&work->returned_ns, succeeded ? now_ns : FAILED, RELEASE);
}

void work_delivered(uint32_t corr) {
    atomic_store_explicit(&work_seen[corr % RECENT_CALLS], corr, RELEASE);
}

void call_delivered(uint32_t corr) {
    atomic_store_explicit(&call_seen[corr % RECENT_CALLS], corr, RELEASE);
}

static bool seen(_Atomic uint32_t *recent, const struct submission *work) {
    return atomic_load_explicit(&recent[work->corr % RECENT_CALLS], ACQUIRE) == work->corr;
}

/* Whether a sync call has since returned that waited for it. */
static bool finished(const struct submission *work) {
    const struct stream *stream = work->stream;
    int64_t returned_ns = work->returned_ns;
    return stream && returned_ns &&
           (returned_ns <= stream->drained_ns ||
            returned_ns <= stream_by_id(stream->device, OTHER_STREAMS)->drained_ns);
}

/* Whether no buffer has come or gone since it began, as one must for its call's own record. */
static bool unheard(const struct submission *work, struct lending lending) {
    return work->returned_ns > 0 && work->begun_ns > lending.contact_ns;
}

/* A graph has many records and an empty copy has none, so seeing one is not the only test.
 * CUPTI makes the records during the call: they are in no buffer that it borrowed later. */
static bool settled(const struct submission *work, int64_t flushed_ns, struct lending lending) {
    int64_t returned_ns = work->returned_ns;
    if (returned_ns <= 0)
        return returned_ns == FAILED;
    if (!work->graph && seen(work_seen, work))
        return true;
    if (returned_ns < flushed_ns && returned_ns < lending.oldest_ns && !unheard(work, lending))
        return true;
    return seen(call_seen, work) && finished(work);
}

static int64_t earliest_start_ns(const struct submission *work) {
    const struct stream *stream = work->stream;
    int64_t reached_ns = stream ? stream->reached_ns : 0;
    bool behind = reached_ns > work->begun_ns && (int32_t)(work->corr - stream->reached_corr) >= 0;
    return behind ? reached_ns : work->begun_ns;
}

static void withdraw(struct submission *work) {
    if (!work->token)
        return;
    janus_close(work->token);
    work->token = 0;
    published--;
}

/* It is open since its stream last made progress: a long queue that moves is not a hang. */
static void publish(struct submission *work, int64_t since_ns) {
    const struct stream *stream = work->stream;
    if (work->published_ns != since_ns)
        withdraw(work);
    if (work->token || !stream || published == MAX_PUBLISHED)
        return;
    struct janus_event event = {.kind = work->kind,
                                .start_ns = work->published_ns = since_ns,
                                .corr = work->corr,
                                .value = JANUS_UNKNOWN_BYTES,
                                .lane = stream->lane,
                                .name = work->name};
    work->token = janus_open_shared(&event);
    published += work->token != 0;
}

static void advance_watermark(int64_t time_ns) {
    watermark_ns = time_ns > watermark_ns ? time_ns : watermark_ns;
    janus_complete_until(watermark_ns);
}

bool submissions_settle(int64_t flushed_ns, struct lending lending) {
    int64_t complete_ns = flushed_ns;
    uint64_t unheard_count = 0;
    bool unfinished = false;
    uint32_t oldest = atomic_load_explicit(&next_slot, RELAXED);
    for (uint32_t step = 0; step < SLOTS; step++) {
        uint32_t at = (oldest + step) % SLOTS;
        if (atomic_load_explicit(&states[at], ACQUIRE) != PENDING)
            continue;
        struct submission *work = &slots[at];
        if (settled(work, flushed_ns, lending)) {
            withdraw(work);
            atomic_store_explicit(&states[at], FREE, RELEASE);
            continue;
        }
        int64_t since_ns = earliest_start_ns(work);
        bool running = !finished(work);
        complete_ns = since_ns < complete_ns ? since_ns : complete_ns;
        unheard_count += unheard(work, lending);
        unfinished |= running;
        if (running && flushed_ns - since_ns > OVERDUE_NS)
            publish(work, since_ns);
        else
            withdraw(work);
    }
    advance_watermark(complete_ns);
    return !unheard_count || (unfinished && unheard_count <= lending.room);
}

/* Work that was overdue, and that the forced flush delivered with no end, stays open. */
bool submissions_finish(int64_t flushed_ns, struct lending lending) {
    bool heard = true;
    for (uint32_t at = 0; at < SLOTS; at++) {
        if (atomic_load_explicit(&states[at], ACQUIRE) != PENDING)
            continue;
        struct submission *work = &slots[at];
        heard &= !unheard(work, lending) || work->returned_ns > flushed_ns;
        if (seen(work_seen, work) || finished(work) || unheard(work, lending))
            withdraw(work);
    }
    if (heard)
        janus_complete_until(0);
    return heard;
}

void submissions_withdraw(void) {
    for (uint32_t at = 0; published && at < SLOTS; at++)
        if (atomic_load_explicit(&states[at], ACQUIRE) == PENDING)
            withdraw(&slots[at]);
}
