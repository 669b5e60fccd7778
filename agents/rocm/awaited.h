#ifndef JANUS_ROCM_AWAITED_H
#define JANUS_ROCM_AWAITED_H

#include "loaded.h"

struct awaited {
    struct search search;
    unsigned long long loads_seen;
    atomic_bool found; /* and then `search` has its path */
};

/* It never waits for another of our threads, and may then answer as it last did. */
bool has_arrived(struct awaited *library);

/* AMD's OpenCL runs on HSA as HIP does, so the SDK reports its work too. That must not be recorded
 * twice, if janus's OpenCL layer has it. */
bool opencl_is_traced(void);
/* The same, and with no HIP in the program, so that all its memory is OpenCL's. */
bool only_opencl_allocates(void);

#endif
