#ifndef JANUS_ROCM_DEVICES_H
#define JANUS_ROCM_DEVICES_H

#include "sdk.h"

struct gpu {
    uint64_t agent;
    int32_t index;
    int64_t properties[8];
    _Atomic uint32_t entry;
};

/* Asks the SDK for its agents, and returns how many are GPUs. */
size_t devices_list(void);
/* NULL if the agent is a CPU, or unknown. */
struct gpu *gpu_of(uint64_t agent);
/* A GPU enters the recording only through this, so those that the program leaves alone do not. */
uint32_t device_entry(struct gpu *gpu);

/* Streams are numbered by the SDK, and 0 is the default one of every GPU. Where the stream is not
 * known, work is shown on the hardware queue that it shares with others, or on "DMA" for none. */
#define MAX_STREAMS 4096
#define NO_STREAM MAX_STREAMS
uint32_t stream_lane(struct gpu *gpu, uint32_t stream, uint64_t queue);

#endif
