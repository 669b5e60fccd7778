/* What the parts of the warp adapter share. */
#ifndef JANUS_WARP_H
#define JANUS_WARP_H

#include <cuda.h>

#include "janus.h"
#include "janus_warp.cuh"

#define MAX_SMS 2048 /* a record has 11 bits for the SM */

/* timebase.c: the device's global timer on the host's clock, learnt with no CUDA call. */

struct launch {
    int64_t number;
    bool known;
    int64_t offset_ns;   /* what is added to this launch's times */
    int64_t earliest_ns; /* the first start among the records of this poll, on the device's clock */
    int64_t latest_ns;   /* the last end among those of earlier polls */
    uint64_t poll;       /* the last one in which it had records */
    bool settled;        /* its offset is chosen for that poll */
    uint32_t unmarked;   /* the lane of a record that no mark of sampling has followed, or 0 */
};

struct timebase {
    uint64_t poll;
    int64_t newest_ns; /* the last end that this poll found, on the device's clock; 0 if none */
    int64_t began_ns, previous_ns; /* when this poll and the one before began */
    int64_t offset_ns, estimated_ns;
    struct launch launches[JANUS_WARP_CUTS_V1];
};

/* A poll is: begin, observe each new record, estimate, and then place each of them. */
void timebase_begin(struct timebase *timebase, int64_t now_ns);
void timebase_observe(struct timebase *timebase, int64_t number, int64_t start_ns, int64_t end_ns);
void timebase_estimate(struct timebase *timebase, int64_t now_ns);
int64_t timebase_place(struct timebase *timebase, int64_t number, int64_t start_ns, int64_t end_ns);

static inline struct launch *launch_at(struct timebase *timebase, int64_t number) {
    return &timebase->launches[(uint64_t)number % JANUS_WARP_CUTS_V1];
}

/* channel.c: the rings that the kernels of one context write, and their way to the collector. */

struct ring {
    uint64_t whole, placed, sent; /* records that have arrived, got host times, and been emitted */
    uint64_t allowed, skipped;
};

struct channel {
    struct channel *next;
    CUcontext context;
    unsigned long long context_id;
    struct janus_warp_control_v1 control; /* with the device's addresses */
    struct janus_warp_mailbox_v1 *mailboxes;
    struct janus_warp_record_v1 *records;
    size_t size_bytes; /* of the mapping that starts at `mailboxes` */
    unsigned budget;
    double tokens;
    int64_t polled_ns;
    uint32_t device, lanes[MAX_SMS];
    struct timebase timebase;
    struct ring rings[];
};

struct channel *channel_create(unsigned rings, unsigned capacity, unsigned budget);
void channel_destroy(struct channel *channel);

/* Emit at most `room` of the records that have arrived. Returns how many are left waiting. */
uint64_t channel_poll(struct channel *channel, size_t room);

/* drain.c: the thread that polls every channel. It makes no CUDA call. */

bool drain_add(struct channel *channel);

/* The first channel for which `matches` holds, or NULL. */
struct channel *drain_find(bool (*matches)(const struct channel *, const void *), const void *key);

/* Emit what a channel still holds, and destroy it. */
void drain_remove(struct channel *channel);

/* driver.c: the libcuda that the program has loaded. cuda.h maps each name to its version. */

#define DRIVER_CALLS(X)                                                                            \
    X(cuGetErrorName)                                                                              \
    X(cuCtxGetCurrent)                                                                             \
    X(cuCtxGetId)                                                                                  \
    X(cuCtxGetDevice)                                                                              \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuThreadExchangeStreamCaptureMode)                                                           \
    X(cuStreamCreate)                                                                              \
    X(cuStreamSynchronize)                                                                         \
    X(cuStreamDestroy)                                                                             \
    X(cuMemAlloc)                                                                                  \
    X(cuMemFree)                                                                                   \
    X(cuMemHostRegister)                                                                           \
    X(cuMemHostUnregister)                                                                         \
    X(cuMemHostGetDevicePointer)                                                                   \
    X(cuMemsetD8Async)                                                                             \
    X(cuMemcpyHtoDAsync)                                                                           \
    X(cuMemcpyDtoHAsync)

struct driver {
    void *library;
#define DECLARE(name) __typeof__(name) *name;
    DRIVER_CALLS(DECLARE)
#undef DECLARE
};

extern struct driver driver;

/* Each of these tells the user why, when it returns false. */
bool driver_load(void);
bool driver_succeeded(const char *call, CUresult result);

#define CALL(name, ...) driver_succeeded(#name, driver.name(__VA_ARGS__))

__attribute__((format(printf, 1, 2))) void refuse(const char *format, ...);

#endif
