/* Work that the program has submitted and CUPTI has not delivered.
 *
 * It holds the watermark back, so that its time is not taken for idle time, and once overdue it is
 * published as open, so that a hang has a name. A launching thread only fills a slot. The rest is
 * the flusher's. */
#include "submissions.h"

#include <string.h>

#include "state.h"
#include "streams.h"
#include "symbols.h"

#define SLOTS (1u << 16)
#define TRIES 16
#define RECENT_CALLS (1u << 17)
#define OVERDUE_NS (250 * MILLISECOND)
#define MAX_PUBLISHED 1024
#define FAILED (-1)

/* A forced flush says which work is stuck, but what it finds unfinished never gets its times.
 * So it waits until the GPU has finished nothing for far longer than any work should take. */
#ifndef STALL_NS
#define STALL_NS (60 * SECOND)
#endif
#define COLLECTIVE_STALL_NS (5 * STALL_NS)
#define TIMES_LONGEST 10

enum state { FREE, CLAIMED, PENDING };

struct submission {
    int64_t begun_ns;
    _Atomic int64_t returned_ns; /* 0 during the call, and FAILED if it submitted nothing */
    _Atomic(struct stream *) stream;
    struct work what;
    uint32_t corr;
    bool cut;        /* a forced flush delivered it with no end, so its record will not come */
    bool unfinished; /* and gave other work its times, so that the lack of them is proof */
    uint64_t token;  /* if it is published, as open since `published_ns` */
    int64_t published_ns;
};

static struct submission slots[SLOTS];
static _Atomic uint8_t states[SLOTS];
static _Atomic uint32_t next_slot;

/* The correlation ids of the records that arrived lately. */
static _Atomic uint32_t work_seen[RECENT_CALLS], endless_seen[RECENT_CALLS],
    call_seen[RECENT_CALLS];

static _Atomic int64_t progress_ns, longest_ns; /* the last delivery of work, and the longest */
static _Atomic int waiters;
static _Atomic int64_t heard_from_ns; /* no earlier call will be heard to return */

/* Whoever holds this may read and free the pending slots. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t published;
static int64_t watermark_ns, forced_ns;
static bool was_blocked, need_forcing;

struct submission *submission_begin(const struct janus_event *launch, struct work what,
                                    struct stream *stream) {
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
                                        .what = what};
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

void waiters_change(int change) { atomic_fetch_add_explicit(&waiters, change, RELAXED); }

void submissions_hear_from(int64_t time_ns) {
    heard_from_ns = time_ns;
    waiters = 0;
}

static void note_length(int64_t length_ns) {
    if (length_ns > atomic_load_explicit(&longest_ns, RELAXED))
        atomic_store_explicit(&longest_ns, length_ns, RELAXED);
}

void work_delivered(const struct janus_event *work, int64_t now_ns) {
    uint32_t corr = (uint32_t)work->corr;
    atomic_store_explicit(&progress_ns, now_ns, RELAXED);
    note_length(work->end_ns - work->start_ns);
    atomic_store_explicit(&work_seen[corr % RECENT_CALLS], corr, RELEASE);
}

void work_delivered_with_no_end(uint32_t corr) {
    atomic_store_explicit(&endless_seen[corr % RECENT_CALLS], corr, RELEASE);
}

bool call_delivered(uint32_t corr) {
    _Atomic uint32_t *recent = &call_seen[corr % RECENT_CALLS];
    bool first = !corr || atomic_load_explicit(recent, RELAXED) != corr;
    atomic_store_explicit(recent, corr, RELEASE);
    return first;
}

static struct submission *pending(uint32_t at) {
    return atomic_load_explicit(&states[at], ACQUIRE) == PENDING ? &slots[at] : NULL;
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

/* Whether later work of its stream has been delivered. */
static bool overtaken(const struct submission *work) {
    const struct stream *stream = work->stream;
    return stream && stream->reached_ns > work->begun_ns &&
           (int32_t)(stream->reached_corr - work->corr) > 0;
}

/* A graph has many records and an empty copy has none, so seeing one is not the only test.
 * CUPTI makes the records during the call: they are in no buffer that it borrowed later. */
static bool settled(const struct submission *work, int64_t flushed_ns, struct lending lending) {
    int64_t returned_ns = work->returned_ns;
    if (returned_ns <= 0)
        return returned_ns == FAILED || work->begun_ns < heard_from_ns;
    if (work->cut) /* with nobody waiting for it, its end would never be heard of */
        return !was_blocked || finished(work) || overtaken(work);
    if (!work->what.graph && seen(work_seen, work))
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

static void release(struct submission *work) {
    withdraw(work);
    atomic_store_explicit(&states[work - slots], FREE, RELEASE);
}

/* It is open since its stream last made progress: a long queue that moves is not a hang. */
static void publish(struct submission *work, int64_t since_ns) {
    const struct stream *stream = work->stream;
    if (work->published_ns != since_ns)
        withdraw(work);
    if (work->token || !stream || published == MAX_PUBLISHED || device_failed)
        return;
    struct janus_event event = {.kind = work->what.kind,
                                .flags = work->unfinished ? JANUS_UNFINISHED : 0,
                                .start_ns = work->published_ns = since_ns,
                                .corr = work->corr,
                                .value = JANUS_UNKNOWN_BYTES,
                                .lane = stream->lane,
                                .name = work->what.name};
    work->token = janus_open_shared(&event);
    published += work->token != 0;
}

static void advance_watermark(int64_t time_ns) {
    watermark_ns = time_ns > watermark_ns ? time_ns : watermark_ns;
    janus_complete_until(watermark_ns);
}

void submissions_start(int64_t now_ns) {
    pthread_mutex_lock(&lock);
    for (uint32_t at = 0; at < SLOTS; at++)
        if (pending(at))
            release(&slots[at]);
    submissions_hear_from(now_ns);
    need_forcing = false;
    advance_watermark(now_ns);
    pthread_mutex_unlock(&lock);
}

/* NVIDIA does not promise that a forced flush has the times of what has finished. */
static void note_forced_flush(int64_t flushed_ns) {
    bool gave_times = progress_ns >= flushed_ns;
    forced_ns = flushed_ns;
    for (uint32_t at = 0; at < SLOTS; at++) {
        struct submission *work = pending(at);
        if (!work || work->cut || !seen(endless_seen, work))
            continue;
        work->cut = true;
        work->unfinished = gave_times;
        if (work->token) {
            withdraw(work);
            publish(work, work->published_ns);
        }
    }
}

/* What one look at the undelivered work finds. */
struct survey {
    int64_t complete_ns, stalled_ns;
    uint64_t unheard, running;
    bool blocked, collective, cut;
};

static void look_at(struct submission *work, int64_t flushed_ns, struct lending lending,
                    struct survey *survey) {
    int64_t since_ns = earliest_start_ns(work);
    if (settled(work, flushed_ns, lending)) {
        if (work->cut) {
            janus_miss(work->token ? work->published_ns : work->begun_ns, janus_now());
            note_length(flushed_ns - work->begun_ns);
        }
        release(work);
        return;
    }
    bool running = !finished(work), overdue = running && flushed_ns - since_ns > OVERDUE_NS;
    survey->complete_ns = since_ns < survey->complete_ns ? since_ns : survey->complete_ns;
    survey->unheard += unheard(work, lending);
    survey->running += running;
    survey->cut |= work->cut;
    if (!overdue) {
        withdraw(work);
        return;
    }
    survey->stalled_ns = since_ns < survey->stalled_ns ? since_ns : survey->stalled_ns;
    survey->blocked |= !work->returned_ns;
    survey->collective |= work->what.collective;
    publish(work, since_ns);
}

/* Work that is undelivered alone needs no flush to be named. */
static bool is_nameless_hang(const struct survey *survey, int64_t now_ns) {
    int64_t since_ns = survey->stalled_ns > progress_ns ? survey->stalled_ns : progress_ns;
    return survey->blocked && survey->running > 1 && !survey->cut && !device_failed &&
           forced_ns < survey->stalled_ns && (now_ns - since_ns) / TIMES_LONGEST > longest_ns &&
           now_ns - since_ns > (survey->collective ? COLLECTIVE_STALL_NS : STALL_NS);
}

bool submissions_settle(int64_t flushed_ns, struct lending lending, bool forced) {
    struct survey survey = {flushed_ns, flushed_ns, .blocked = waiters > 0};
    /* Without callbacks nothing is submitted here, but no work is older than its buffer. */
    if (!subscribed && lending.oldest_ns < flushed_ns)
        survey.complete_ns = lending.oldest_ns;
    pthread_mutex_lock(&lock);
    if (forced)
        note_forced_flush(flushed_ns);
    uint32_t oldest = atomic_load_explicit(&next_slot, RELAXED);
    for (uint32_t step = 0; step < SLOTS; step++) {
        struct submission *work = pending((oldest + step) % SLOTS);
        if (work)
            look_at(work, flushed_ns, lending, &survey);
    }
    was_blocked = survey.blocked;
    need_forcing = is_nameless_hang(&survey, flushed_ns);
    advance_watermark(survey.complete_ns);
    pthread_mutex_unlock(&lock);
    return !survey.unheard || (survey.running && survey.unheard <= lending.room);
}

bool submissions_need_forcing(void) { return need_forcing; }

/* Work that was overdue, and that the forced flush delivered with no end, stays open. */
bool submissions_finish(int64_t flushed_ns, struct lending lending) {
    bool heard = true;
    pthread_mutex_lock(&lock);
    note_forced_flush(flushed_ns);
    for (uint32_t at = 0; at < SLOTS; at++) {
        struct submission *work = pending(at);
        if (!work)
            continue;
        heard &= !unheard(work, lending) || work->returned_ns > flushed_ns;
        if ((seen(work_seen, work) && !work->cut) || finished(work) || unheard(work, lending))
            withdraw(work);
    }
    if (heard && !device_failed)
        janus_complete_until(0);
    pthread_mutex_unlock(&lock);
    return heard;
}

void submissions_withdraw(void) {
    pthread_mutex_lock(&lock);
    for (uint32_t at = 0; published && at < SLOTS; at++)
        if (pending(at))
            withdraw(&slots[at]);
    pthread_mutex_unlock(&lock);
}

static const char *name_of(struct work what) {
    if (what.kind != JANUS_KERNEL)
        return what.kind == JANUS_COPY ? "Memcpy" : "Memset";
    const char *symbol = what.graph ? GRAPH_NAME : symbol_text(what.name);
    return symbol ? symbol : "(unnamed kernel)";
}

struct suspects submissions_fail(void) {
    const struct submission *newest[MAX_SUSPECTS];
    struct suspects suspects = {0};
    size_t kept = 0;
    pthread_mutex_lock(&lock);
    uint32_t oldest = atomic_load_explicit(&next_slot, RELAXED);
    for (uint32_t step = 0; step < SLOTS; step++) {
        struct submission *work = pending((oldest + step) % SLOTS);
        if (!work)
            continue;
        withdraw(work);
        if (work->returned_ns == FAILED || finished(work) ||
            (!work->what.graph && seen(work_seen, work)))
            continue;
        if (kept == MAX_SUSPECTS)
            memmove(newest, newest + 1, --kept * sizeof *newest);
        newest[kept++] = work;
        suspects.count++;
    }
    for (size_t at = 0; at < kept; at++)
        suspects.names[at] = name_of(newest[at]->what);
    pthread_mutex_unlock(&lock);
    return suspects;
}

int64_t submissions_watermark_ns(void) { return watermark_ns; }
