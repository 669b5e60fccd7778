/* What the files of the ROCm adapter share.
 *
 * The program's calls and each enqueue arrive through callbacks, as they happen (calls.c). Work
 * arrives in buffers once it has finished (records.c). pending.c keeps account of the difference.
 * No lock is ever held across a call into the SDK. */
#ifndef JANUS_ROCM_SDK_H
#define JANUS_ROCM_SDK_H

#include "api.h"
#include "vendors.h"

/* The metrics that need device work. A GPU that is copying would read as idle without copies. */
#define WORK (JANUS_METRIC_KERNELS | JANUS_METRIC_TRANSFERS)
#define ANY (WORK | JANUS_METRIC_MEMORY)

#define SDK_POINTER(name, parameters) int(*name) parameters;
extern struct sdk { SDK_FUNCTIONS(SDK_POINTER) } sdk;

/* Fills `sdk` from the library that `caller` is in. Returns a function that it lacks, or NULL. */
const char *sdk_find(const void *caller);

/* False between two of janusmon.profile's runs, and once the SDK has failed or ended. The SDK
 * itself is never stopped and started: that has stalled the program's queues. */
extern atomic_bool recording;

static inline bool wanted(uint32_t metrics) {
    return atomic_load_explicit(&recording, RELAXED) && janus_metrics() & metrics;
}

#endif
