/* Each thread's ring, and its hold on the run that the ring is in.
 *
 * A thread writes with no lock, so only it can tell when it is done with a run that the process
 * has left. It lets go when it next records, or ends. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core.h"

#define self (locals()->thread)

static pthread_key_t thread_key;

struct locals *locals(void) {
    static _Thread_local struct locals own;
    return &own;
}

/* The ring keeps its unread events, and its next owner writes on after them. */
static void leave_run(struct thread *thread) {
    if (!thread->run)
        return;
    pthread_mutex_lock(&core_lock);
    release_run(thread->run, thread->ring);
    pthread_mutex_unlock(&core_lock);
    thread->run = NULL;
}

static void end_thread(void *thread) {
    leave_run(thread);
    self = NULL;
    free(thread);
}

__attribute__((constructor)) static void on_load(void) {
    pthread_key_create(&thread_key, end_thread);
}

static uint32_t describe_thread(void) {
    char name[17] = "main";
    long id = syscall(SYS_gettid);
    if (id != getpid())
        prctl(PR_GET_NAME, name);
    int64_t values[] = {JANUS_LANE_THREAD, id, janus_name(name)};
    return janus_fields(JANUS_LANE, janus_name("kind ident $name"), values, 3);
}

static bool take_ring(struct thread *thread) {
    struct run *run = lock_run();
    if (!run)
        return false;
    struct janus_region *head = head_of(&run->region);
    uint32_t ring = 1;
    while (ring < JANUS_RINGS && run->ring_taken[ring])
        ring++;
    if (ring == JANUS_RINGS || !map_ring(&run->region, ring))
        ring = 0;
    run->ring_taken[ring] = ring != 0;
    run->holders++;
    if (ring >= atomic_load(&head->rings_used))
        atomic_store(&head->rings_used, ring + 1);
    pthread_mutex_unlock(&core_lock);
    thread->run = run;
    thread->run_number = run->number;
    thread->ring = ring;
    thread->outlet = ring ? outlet_of(&run->region, ring) : (struct outlet){0};
    thread->slots = head->thread_slots[ring];
    thread->first_head = atomic_load(&head->rings[ring].head);
    /* Ranges that an earlier owner left open stay on show as unfinished, up to half the slots. */
    thread->slots_taken = thread->turn = 0;
    for (unsigned slot = 0; ring && slot < JANUS_THREAD_SLOTS; slot++) {
        _Atomic uint64_t *turn = &thread->slots[slot].turn;
        if (atomic_load(turn) >= thread->turn)
            thread->turn = (atomic_load(turn) | 1) + 1;
        if (atomic_load(turn) % 2 && slot < JANUS_THREAD_SLOTS / 2)
            thread->slots_taken |= UINT64_C(1) << slot;
        else if (atomic_load(turn) % 2)
            atomic_fetch_add(turn, 1);
    }
    return true;
}

RARE static struct thread *follow_process(void) {
    int saved = errno;
    if (!self && (self = malloc(sizeof *self))) {
        memset(self, 0, offsetof(struct thread, nested));
        pthread_setspecific(thread_key, self);
    }
    if (self)
        leave_run(self);
    bool in_run = self && take_ring(self);
    if (in_run)
        self->lane = describe_thread();
    else if (self) /* Pops go unheard outside a run, so what is open would pile up. */
        self->nesting = self->too_deep = 0;
    errno = saved;
    return in_run ? self : NULL;
}

struct thread *current_thread(void) {
    const struct run *run = current_run();
    struct thread *thread = self;
    if (run != (thread ? thread->run : NULL))
        return follow_process();
    return run ? thread : NULL;
}

struct thread *recording_thread(void) {
    return self && self->run && self->run->number == joined_number() ? self : NULL;
}

uint32_t janus_thread_lane(void) {
    struct thread *thread = current_thread();
    return thread ? thread->lane : 0;
}

static bool attach(const char *path, const char *settings) {
    bool in_run = change_run(path, settings);
    if (self)
        leave_run(self);
    return in_run;
}

bool janus_attach(const char *path) { return attach(path, NULL); }

bool janus_attach_with(const char *settings) { return attach(NULL, settings); }
