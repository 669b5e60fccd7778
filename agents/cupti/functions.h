/* What each function of CUDA's two APIs is for, and where its arguments are. */
#ifndef JANUS_CUPTI_FUNCTIONS_H
#define JANUS_CUPTI_FUNCTIONS_H

#include "adapter.h"

enum role {
    UNTRACED,
    LAUNCHES_KERNEL,
    LAUNCHES_GRAPH,
    COPIES,
    SETS_MEMORY,
    WAITS_FOR_DEVICE,
    WAITS_FOR_STREAM,
    WAITS,
    RECORDS_EVENT,
    ORDERS_STREAM,
    BEGINS_CAPTURE,
    ENDS_CAPTURE,
    RESETS_DEVICE,
    MANAGES_MEMORY,
    TAKES_TIME,
};

struct function {
    enum role role;
    uint32_t name;
    bool per_thread;  /* its default stream is the thread's own */
    bool synchronous; /* a copy or memset that takes no stream, and uses the default one */
    bool within_gpus; /* by its name, a copy that has no host side */
    bool to_host;     /* by its name */
    const struct layout *layout;
};

struct arguments {
    bool has_stream;
    CUstream stream;
    int64_t event;
    bool blocks; /* the call returns only when its copy is done */
    bool drains; /* its return proves that all earlier work on its stream has finished */
};

/* `name` is CUPTI's name for the function, such as cudaMemcpyAsync_ptsz_v7000. */
struct function describe_function(const char *name, uint32_t metrics);
void read_arguments(const struct function *function, const void *parameters,
                    struct arguments *found);

#endif
