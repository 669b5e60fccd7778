#ifndef JANUS_ROCM_PENDING_H
#define JANUS_ROCM_PENDING_H

#include <string.h>

#include "devices.h"

#define MAX_SUSPECTS 5

/* What the SDK carries for us from an enqueue to its record, as the external correlation id. */
struct ticket {
    uint32_t number; /* counts up, and is 0 for work that nobody wanted */
    uint16_t stream, graph;
};

static inline struct ticket ticket_in(uint64_t external) {
    struct ticket ticket;
    memcpy(&ticket, &external, sizeof ticket);
    return ticket;
}

struct work {
    struct ticket ticket;
    int64_t begun_ns, corr;
    struct gpu *gpu; /* NULL for a copy */
    uint64_t queue, kernel;
};

/* These take no lock, but for the last. */
uint32_t ticket_take(void);
uint32_t ticket_newest(void);
void pending_add(const struct work *work);
/* A sync call has returned that began when `newest` was. NO_STREAM stands for the whole GPU. */
void pending_drained(uint32_t stream, uint32_t newest);
/* The GPU that the stream's work goes to, or NULL if that cannot be told. */
struct gpu *gpu_of_stream(uint32_t stream);
/* The last to which any work went, or NULL. */
struct gpu *gpu_last_used(void);
/* How many kernels are not known to have finished, and the newest of them, in order. */
uint32_t pending_fail(uint64_t kernels[MAX_SUSPECTS]);

/* Around the decoding of a buffer, so that the watermark cannot overtake its events. */
void pending_lock(void);
void pending_unlock(void);
/* With the lock held. Gives the event its lane, and is false if there is no room for one. */
bool pending_delivered(struct janus_event *event, struct ticket ticket, struct gpu *gpu,
                       uint64_t queue);
/* With the lock held, for a record that cannot be used. */
void pending_cancel(struct ticket ticket);

/* Publishes what is overdue, and the watermark, after a flush that began at `flushed_ns`.
 * Returns the watermark. */
int64_t pending_settle(int64_t flushed_ns);
/* After a run's last flush. With `all_waited`, what has not come never will. */
void pending_finish(bool all_waited);
/* In a forked child. */
void pending_forget(void);

#endif
