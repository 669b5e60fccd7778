/* Events that have begun and not ended. They sit in shared slots that the collector looks at, so
 * a stuck or killed program shows what it was doing, at no cost in ring space. */
#include "core.h"

/* A token is the run's number, this bit, and the slot. */
#define SHARED_TOKEN (UINT64_C(1) << 31)

/* `turn` is even, and no less than the slot's. */
static void fill(struct janus_slot *slot, uint64_t turn, const struct janus_event *event,
                 uint32_t lane) {
    /* The last `clear` must be seen before any of the new event is. A release store does not
     * hold back what follows it. */
    atomic_thread_fence(RELEASE);
    slot->event = *event;
    slot->event.lane = event->lane ? event->lane : lane;
    atomic_store_explicit(&slot->turn, turn | 1, RELEASE);
}

static void clear(struct janus_slot *slot, uint64_t turn) {
    atomic_store_explicit(&slot->turn, turn, RELEASE);
}

static uint64_t open_on_thread(struct thread *thread, const struct janus_event *event) {
    if (!thread->ring || !~thread->slots_taken)
        return 0;
    unsigned slot = (unsigned)__builtin_ctzll(~thread->slots_taken);
    thread->slots_taken |= UINT64_C(1) << slot;
    fill(&thread->slots[slot], thread->turn, event, thread->lane);
    thread->turn += 2;
    return (uint64_t)thread->run_number << 32 | slot;
}

static void close_on_thread(struct thread *thread, uint64_t token) {
    if (token >> 32 != thread->run_number)
        return;
    unsigned slot = token % JANUS_THREAD_SLOTS;
    clear(&thread->slots[slot], thread->turn);
    thread->slots_taken &= ~(UINT64_C(1) << slot);
}

uint64_t janus_open(const struct janus_event *event) {
    struct thread *thread = current_thread();
    return thread ? open_on_thread(thread, event) : 0;
}

uint64_t janus_open_shared(const struct janus_event *event) {
    uint32_t lane = event->lane ? event->lane : janus_thread_lane();
    struct run *run = lock_run();
    if (!run)
        return 0;
    struct janus_region *head = head_of(&run->region);
    uint64_t slot = atomic_load_explicit(&head->shared_slots_used, RELAXED);
    if (run->free_slots)
        slot = run->free_slot[--run->free_slots];
    else if (slot < JANUS_SHARED_SLOTS)
        atomic_store(&head->shared_slots_used, slot + 1);
    if (slot < JANUS_SHARED_SLOTS)
        fill(&head->shared_slots[slot], head->shared_slots[slot].turn, event, lane);
    uint64_t token = (uint64_t)run->number << 32 | SHARED_TOKEN | slot;
    pthread_mutex_unlock(&core_lock);
    return slot < JANUS_SHARED_SLOTS ? token : 0;
}

void janus_close(uint64_t token) {
    if (!(token & SHARED_TOKEN)) {
        struct thread *thread = token ? current_thread() : NULL;
        if (thread)
            close_on_thread(thread, token);
        return;
    }
    struct run *run = lock_run();
    if (!run)
        return;
    struct janus_region *head = head_of(&run->region);
    uint16_t slot = token % JANUS_SHARED_SLOTS;
    if (token >> 32 == run->number && atomic_load(&head->shared_slots[slot].turn) % 2 &&
        run->free_slots < JANUS_SHARED_SLOTS) {
        clear(&head->shared_slots[slot], head->shared_slots[slot].turn + 1);
        run->free_slot[run->free_slots++] = slot;
    }
    pthread_mutex_unlock(&core_lock);
}

/* The owner may be refilling the slot as it is read. Its turn has then moved on. */
__attribute__((no_sanitize("thread"))) static void close_if_call(struct janus_slot *slot) {
    uint64_t turn = atomic_load_explicit(&slot->turn, ACQUIRE);
    const struct janus_event *event = &slot->event;
    if (turn % 2 && event->kind >= JANUS_LAUNCH && event->kind <= JANUS_CALL && event->corr > 0 &&
        event->corr <= UINT32_MAX)
        atomic_compare_exchange_strong(&slot->turn, &turn, turn + 1);
}

void janus_close_calls(void) {
    struct run *run = lock_run();
    if (!run)
        return;
    struct janus_region *head = head_of(&run->region);
    for (uint64_t ring = 0; ring < JANUS_RINGS && ring < atomic_load(&head->rings_used); ring++)
        for (unsigned slot = 0; slot < JANUS_THREAD_SLOTS; slot++)
            close_if_call(&head->thread_slots[ring][slot]);
    pthread_mutex_unlock(&core_lock);
}

void janus_complete_until(int64_t time_ns) {
    struct run *run = lock_run();
    if (!run)
        return;
    atomic_store_explicit(&head_of(&run->region)->complete_until_ns, time_ns, RELEASE);
    pthread_mutex_unlock(&core_lock);
}

static struct nested *top_of(struct thread *thread, const void *stack) {
    for (uint32_t at = thread->nesting; at--;)
        if (thread->nested[at].stack == stack)
            return &thread->nested[at];
    return NULL;
}

int janus_push(const void *stack, const struct janus_event *event) {
    struct thread *thread = current_thread();
    if (!thread)
        return -1;
    if (thread->nesting == MAX_NESTING) {
        janus_lose(JANUS_SKIPPED, 1, 0, 0);
        return MAX_NESTING + (int)(thread->too_deep++ % MAX_NESTING);
    }
    struct nested *below = top_of(thread, stack), *top = &thread->nested[thread->nesting++];
    top->stack = stack;
    top->depth = below ? below->depth + 1 : 0;
    top->event = *event;
    top->token = event->kind ? open_on_thread(thread, event) : 0;
    top->run_number = thread->run_number;
    return top->depth;
}

int janus_pop(const void *stack) {
    int64_t now_ns = janus_now();
    struct thread *thread = current_thread();
    if (thread && thread->too_deep)
        return MAX_NESTING + (int)(--thread->too_deep % MAX_NESTING);
    struct nested *top = thread ? top_of(thread, stack) : NULL;
    if (!top)
        return -1;
    int depth = top->depth;
    close_on_thread(thread, top->token);
    /* What was open at a fork is the parent's to report. */
    if (top->event.kind && top->run_number == thread->run_number) {
        top->event.end_ns = now_ns;
        janus_emit(&top->event);
    }
    for (struct nested *last = &thread->nested[--thread->nesting]; top < last; top++)
        top[0] = top[1];
    return depth;
}
