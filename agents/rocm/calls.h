#ifndef JANUS_ROCM_CALLS_H
#define JANUS_ROCM_CALLS_H

#include "sdk.h"

/* In the order in which a launch meets them. The first two come again as it returns. */
sdk_on_callback on_stream, on_call;
sdk_on_request on_request;
sdk_on_callback on_enqueue;

/* For a pause and its end, in which a capture may end unseen. */
void calls_switch(bool on);

/* Called as work is enqueued, for as long as `expecting_first_work` is set. */
extern atomic_bool expecting_first_work;
extern void (*on_first_work)(void);

#endif
