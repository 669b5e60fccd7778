/* Committing events to rings, and counting those that are lost. */
#include "core.h"

RARE static void count_loss(struct janus_lost *lost, uint64_t count, int64_t from_ns,
                            int64_t to_ns) {
    int64_t seen = atomic_load_explicit(&lost->to_ns, RELAXED);
    while (to_ns > seen && !atomic_compare_exchange_weak(&lost->to_ns, &seen, to_ns)) {
    }
    /* After the end, because a start alone announces a loss that has no count. */
    seen = atomic_load_explicit(&lost->from_ns, RELAXED);
    while (from_ns && (!seen || from_ns < seen) &&
           !atomic_compare_exchange_weak(&lost->from_ns, &seen, from_ns)) {
    }
    atomic_fetch_add_explicit(&lost->count, count, RELEASE);
}

RARE static void lose(enum janus_loss reason, uint64_t count, int64_t from_ns, int64_t to_ns) {
    struct run *run = lock_run();
    if (!run)
        return;
    count_loss(&head_of(&run->region)->lost[reason], count, from_ns, to_ns);
    pthread_mutex_unlock(&core_lock);
}

void janus_lose(enum janus_loss reason, uint64_t count, int64_t from_ns, int64_t to_ns) {
    if (count)
        lose(reason, count, from_ns, to_ns);
}

void janus_miss(int64_t from_ns, int64_t to_ns) { lose(JANUS_DROPPED, 0, from_ns, to_ns); }

size_t janus_room(void) {
    struct thread *thread = current_thread();
    if (!thread)
        return SIZE_MAX;
    struct janus_ring *ring = &head_of(&thread->run->region)->rings[thread->ring];
    uint64_t used = atomic_load(&ring->head) - atomic_load(&ring->tail);
    return used < capacity_of(thread->ring) ? capacity_of(thread->ring) - used : 0;
}

static _Atomic int64_t awaited_ns;
static _Atomic uint32_t awaited_lane, awaited_name;

void await_work(const struct janus_event *untraced) {
    awaited_lane = untraced->lane;
    awaited_name = untraced->name;
    awaited_ns = untraced->end_ns;
}

static void append(struct run *run, const struct outlet *outlet, const struct janus_event *event,
                   uint32_t lane) {
    struct janus_ring *ring = outlet->counts;
    uint64_t capacity = outlet->capacity;
    uint64_t head = atomic_load_explicit(&ring->head, RELAXED);
    uint64_t waiting = head - atomic_load_explicit(&ring->tail, ACQUIRE);
    if (!waiting)
        atomic_store_explicit(&ring->base, head, RELAXED);
    if (waiting >= capacity) {
        /* Only device work makes its whole length unknown; a range may span the run. */
        int64_t from_ns = JANUS_WORK >> event->kind & 1 ? event->start_ns : event->end_ns;
        count_loss(&ring->dropped, 1, from_ns, event->end_ns);
        return;
    }
    uint64_t since_base = head - atomic_load_explicit(&ring->base, RELAXED);
    struct janus_event *place = &outlet->events[since_base & (capacity - 1)];
    *place = *event;
    place->lane = event->lane ? event->lane : lane;
    atomic_store_explicit(&ring->head, head + 1, RELEASE);
    if (waiting == capacity / JANUS_KNOCK_FRACTION)
        knock(run);
}

static void commit(struct run *run, const struct outlet *outlet, const struct janus_event *event,
                   uint32_t lane) {
    int64_t from_ns = JANUS_WORK >> event->kind & 1 ? awaited_ns : 0;
    if (from_ns && event->start_ns >= from_ns &&
        atomic_compare_exchange_strong(&awaited_ns, &from_ns, 0))
        append(run, outlet,
               &(struct janus_event){.kind = JANUS_UNTRACED,
                                     .flags = JANUS_UNFINISHED,
                                     .name = awaited_name,
                                     .start_ns = from_ns,
                                     .end_ns = event->start_ns},
               awaited_lane);
    append(run, outlet, event, lane);
}

__attribute__((noinline)) static void commit_shared(const struct janus_event *events, size_t count,
                                                    uint32_t lane) {
    struct run *run = lock_run();
    if (!run)
        return;
    bool mapped = count && map_ring(&run->region, 0);
    struct outlet outlet = outlet_of(&run->region, 0);
    outlet.capacity *= mapped;
    for (size_t at = 0; at < count; at++)
        commit(run, &outlet, &events[at], lane);
    pthread_mutex_unlock(&core_lock);
}

void janus_emit_shared(const struct janus_event *events, size_t count) {
    commit_shared(events, count, 0);
}

void janus_emit(const struct janus_event *event) {
    struct thread *thread = current_thread();
    if (thread && thread->ring)
        commit(thread->run, &thread->outlet, event, thread->lane);
    else if (thread)
        commit_shared(event, 1, thread->lane);
}
