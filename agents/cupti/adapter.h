/* What the files of the CUPTI adapter share.
 *
 * The program's calls arrive through CUPTI's callbacks, as they happen (calls.c). Device work
 * arrives later, in buffers (buffers.c, records.c). submissions.c keeps account of the difference.
 * No lock that a callback takes is ever held across a call into CUPTI: that can deadlock. */
#ifndef JANUS_CUPTI_ADAPTER_H
#define JANUS_CUPTI_ADAPTER_H

#include <cupti.h>

#include "vendors.h"

/* The metrics that CUPTI serves. */
#define KERNELS JANUS_METRIC_KERNELS
#define TRANSFERS JANUS_METRIC_TRANSFERS
#define WORK (KERNELS | TRANSFERS)
#define ANY (WORK | JANUS_METRIC_MEMORY)

#define GRAPH_NAME "CUDA graph"

/* How the buffers stand that CUPTI has borrowed. */
struct lending {
    uint32_t count;     /* of the buffers that CUPTI holds */
    uint64_t room;      /* the most records that they can take */
    int64_t oldest_ns;  /* when it asked for the oldest of them; INT64_MAX if it holds none */
    int64_t contact_ns; /* when it last asked for one, or returned one */
};

static inline uint32_t scatter(uint64_t key) { return key * 0x9E3779B97F4A7C15u >> 32; }

#endif
