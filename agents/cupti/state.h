#ifndef JANUS_CUPTI_STATE_H
#define JANUS_CUPTI_STATE_H

#include "adapter.h"

/* False while stopped or standing aside, in a forked child, and once CUPTI has failed. */
extern atomic_bool tracing;
/* Counts the times that tracing has started, the last of them at `period_began_ns`. */
extern _Atomic uint32_t period;
extern _Atomic int64_t period_began_ns;
/* Without the subscription there are no callbacks, and calls are known only from their records. */
extern atomic_bool subscribed;
/* A call has returned an error that ends all device work. */
extern atomic_bool device_failed;

/* The flusher's own overhead is not the program's. */
void become_flusher(void);
bool is_flusher(uint32_t thread_id);

#endif
