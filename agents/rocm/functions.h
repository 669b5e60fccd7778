/* What each of HIP's functions is for. */
#ifndef JANUS_ROCM_FUNCTIONS_H
#define JANUS_ROCM_FUNCTIONS_H

#include "sdk.h"

#define MAX_FUNCTIONS 2048 /* ROCm 7 has about 500 */

enum role {
    UNTRACED,
    LAUNCHES_KERNEL,
    LAUNCHES_GRAPH,
    COPIES,
    SETS_MEMORY,
    WAITS_FOR_DEVICE,
    WAITS_FOR_STREAM,
    WAITS_FOR_EVENT,
    RECORDS_EVENT,
    ORDERS_STREAM,
    BEGINS_CAPTURE,
    ENDS_CAPTURE,
    TAKES_TIME,
};

struct function {
    enum role role;
    enum janus_kind kind;
    uint32_t name;
    bool per_thread;  /* its default stream is the thread's own, which the SDK calls 0 too */
    bool synchronous; /* a copy or memset that takes no stream, and uses the default one */
    bool blocks;      /* it returns only when its copy is done */
};

extern struct function functions[MAX_FUNCTIONS];

/* Asks the SDK for the names, and returns how many ids to trace it has put in `chosen`. */
size_t functions_describe(uint32_t metrics, int32_t chosen[MAX_FUNCTIONS]);

#endif
