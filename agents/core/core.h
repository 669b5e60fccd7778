/* What the files of the core share. */
#ifndef JANUS_CORE_H
#define JANUS_CORE_H

#include <sys/un.h>

#include "janus.h"

#define MAX_NESTING 256
#define MAX_ENTRIES (1u << 17)

/* What each operator runs is built as one function, which calls `locals` once and
 * lies on few cache lines. What it rarely calls must be kept out of it. */
#define IN_ONE_PIECE __attribute__((flatten, hot))
#define RARE __attribute__((cold, noinline))

struct mapping {
    void *start;
    size_t size;
};

/* What is mapped of a janus_region. Its head is all that comes before the entries. */
struct region {
    struct mapping head, entries, rings[JANUS_RINGS];
};

/* The process's side of one run. It may be used under the lock while it is joined, and at any time
 * by a thread that holds it, which keeps to the head and its own ring. */
struct run {
    struct region region;
    uint32_t holders; /* threads, and the process until it leaves */
    uint32_t number;  /* tells this run's tokens from an earlier one's */
    struct sockaddr_un address;
    _Atomic int64_t knocked_ns;
    bool ring_taken[JANUS_RINGS];
    uint32_t free_slots;
    uint16_t free_slot[JANUS_SHARED_SLOTS];
};

struct nested {
    const void *stack;
    uint64_t token;
    uint32_t run_number;
    int depth;
    struct janus_event event;
};

/* Where a ring's parts are. With a capacity of 0, all that it is given is dropped. */
struct outlet {
    struct janus_ring *counts;
    struct janus_event *events;
    uint64_t capacity;
};

/* It has copies of what each event needs of its run, whose pages are seldom in the caches. */
struct thread {
    struct run *run; /* held, or NULL. All but the nesting belongs to it */
    uint32_t ring;   /* 0 if none was left, so that the thread uses the shared one */
    uint32_t lane;
    uint32_t run_number, nesting, too_deep;
    struct janus_slot *slots;
    uint64_t slots_taken;
    uint64_t turn; /* even, and no less than any of those slots', so that they need not be read */
    struct outlet outlet;
    uint64_t first_head; /* of the ring, when the thread took it */
    struct nested nested[MAX_NESTING];
};

/* The thread-local variables that each operator needs. */
struct locals {
    struct thread *thread;       /* threads.c */
    const void *optimizer_stack; /* operators.c: of the outermost optimizer step that is open */
    int optimizer_depth;
    uint32_t just_begun; /* the name that the callback gave, until something ends */
    bool in_streak;      /* evaluation.c */
};

/* As for errno, `const` lets one lookup serve a whole function. A library that is loaded late
 * cannot have the kind of thread-local variable that needs none. */
__attribute__((const, noinline, hot)) struct locals *locals(void);

static inline struct janus_region *head_of(const struct region *region) {
    return region->head.start;
}

static inline uint64_t capacity_of(uint32_t ring) {
    return ring < JANUS_LARGE_RINGS ? JANUS_LARGE_RING_EVENTS : JANUS_SMALL_RING_EVENTS;
}

static inline struct outlet outlet_of(const struct region *region, uint32_t ring) {
    return (struct outlet){&head_of(region)->rings[ring], region->rings[ring].start,
                           capacity_of(ring)};
}

/* region.c. A part may move when it is lengthened; a ring that map_ring has given never does. */
bool map_region(struct region *region, int memory);
bool map_ring(struct region *region, uint32_t ring);
bool lengthen(struct mapping *part, size_t size);
void unmap(struct mapping *part);

/* table.c. The lock guards entries, joining and leaving, the handing out of rings and shared
 * slots, and the shared ring. */
extern pthread_mutex_t core_lock;

/* The number of this entry, which is added if it is new. 0 if there is no room. */
uint32_t add_entry(uint32_t type, const void *bytes, size_t length, uint32_t max_entries,
                   uint32_t max_bytes);

/* With the lock held: copy the entries to a region, as all later ones will be; with NULL, stop. */
bool share_entries(struct region *region);

/* run.c. The result is only for comparing, since another thread may free it at any moment. */
const struct run *current_run(void);

/* The number of the joined run, or 0. Unlike the others, it does not try to join one. */
uint32_t joined_number(void);

/* The joined run, with the lock held; or NULL, without it. */
struct run *lock_run(void);

/* With the lock held: end a hold, and give up the ring that came with it, if not 0. */
void release_run(struct run *run, uint32_t ring);

/* janus_attach, but for the calling thread's hold. With `settings`, they give the path. */
bool change_run(const char *path, const char *settings);

/* Wake the collector, which sleeps between its ticks until a ring begins to fill. */
void knock(struct run *run);

/* threads.c. NULL outside a run. The thread's run stays held until the next call. */
struct thread *current_thread(void);

/* The same, but NULL too if the thread has recorded nothing in the run: it takes no ring. */
struct thread *recording_thread(void);

/* rings.c. Work that was launched before the end of this untraced time may still be running. So
 * the time from then until the next recorded work starts is recorded as untraced too. */
void await_work(const struct janus_event *untraced);

/* pausing.c. `paused` is the opposite of janus_tracing, and `pauses` counts its rises. */
extern atomic_bool paused;
extern _Atomic uint64_t pauses;
void end_of_step(int64_t time_ns);

#endif
