/* The little of rocprofiler-sdk 1.x and of the older ROCTx that the adapter uses, so that building
 * needs no header of AMD's. tests/rocm/abi.cpp compares it with theirs.
 *
 * Records have only grown at their ends, and each starts with its size. Ids that the SDK wraps in
 * a struct of one 64-bit number are plain numbers here, which are passed the same way. */
#ifndef JANUS_ROCM_API_H
#define JANUS_ROCM_API_H

#include <stddef.h>
#include <stdint.h>

enum {
    SDK_MAJOR = 1,
    SDK_BUSY = 14,
    SDK_LOSSLESS = 2,
    SDK_TRACING_CATEGORY = 1,
    SDK_AGENT_VERSION = 1,
    SDK_AGENT_BYTES = 312, /* in 1.0. The SDK refuses a caller that expects more than it has */
    SDK_GPU = 2,
    SDK_ENTER = 1, /* and the loading of a code object */
    SDK_EXIT = 2,

    /* Kinds of callback, each followed by the operation that is wanted of it. */
    SDK_HIP_CALLS = 5,
    SDK_MARKERS = 7,
    SDK_CODE_OBJECTS = 10,
    SDK_KERNEL_SYMBOL = 2,
    SDK_DISPATCHES = 12,
    SDK_ENQUEUE = 1,
    SDK_STREAMS = 20,
    SDK_SET_STREAM = 3,

    /* Kinds of record. The first two are also kinds of request for an external id. */
    SDK_COPY_RECORD = 10,
    SDK_DISPATCH_RECORD = 11,
    SDK_ALLOCATION_RECORD = 16,

    /* A HIP call's payload ends with a union of this size, which starts with its hipError_t. */
    SDK_HIP_RESULT_BYTES = 24,

    ROCTX_DOMAIN = 6,
};

enum { SDK_HTOH = 1, SDK_HTOD, SDK_DTOH, SDK_DTOD };
enum { SDK_ALLOCATE = 1, SDK_ALLOCATE_VIRTUAL, SDK_FREE, SDK_FREE_VIRTUAL };
enum { ROCTX_MARK, ROCTX_PUSH, ROCTX_POP, ROCTX_START, ROCTX_STOP };

/* After these, no work of the process can succeed. */
#define HIP_FATAL_ERRORS(E)                                                                        \
    E(700, hipErrorIllegalAddress)                                                                 \
    E(702, hipErrorLaunchTimeOut) E(710, hipErrorAssert) E(719, hipErrorLaunchFailure)

struct sdk_client {
    size_t size;
    const char *name;
};

struct sdk_tool {
    size_t size;
    int (*initialize)(void *finalize_early, void *data);
    void (*finalize)(void *data);
    void *data;
};

struct sdk_callback {
    uint64_t context, thread, corr, external, ancestor;
    uint32_t kind;
    int32_t operation;
    uint32_t phase;
    const void *payload;
};

struct sdk_header {
    uint32_t category, kind;
    const void *payload;
};

struct sdk_dispatch {
    uint64_t size, agent, queue, kernel, id;
    uint32_t scratch_bytes, shared_bytes, workgroup[3], grid[3];
};

/* How the records of kernels and of copies begin. */
struct sdk_work {
    uint64_t size;
    uint32_t kind, operation;
    uint64_t corr, external, thread, start, end;
};

struct sdk_dispatch_record {
    struct sdk_work work;
    struct sdk_dispatch dispatch;
};

struct sdk_copy_record {
    struct sdk_work work;
    uint64_t to_agent, from_agent, bytes;
};

struct sdk_allocation_record {
    uint64_t size;
    uint32_t kind, operation;
    uint64_t corr, external, ancestor, thread, start, end, agent, address, bytes;
};

struct sdk_enqueue {
    uint64_t size, start, end;
    struct sdk_dispatch dispatch;
};

struct sdk_symbol {
    uint64_t size, kernel, code_object;
    const char *name;
    uint64_t unused[3];
    uint32_t scalar_registers, vector_registers, accumulation_registers;
};

struct sdk_stream {
    uint64_t size, id;
};

/* Of the arguments, only those that are pointers and follow no others are read. */
struct sdk_hip_call {
    uint64_t size;
    const void *arguments[2];
};

struct sdk_marker {
    uint64_t size;
    union {
        const char *message;
        uint64_t id;
    };
    uint64_t unused, result;
};

struct sdk_bank {
    uint32_t unused[4];
    uint64_t bytes;
};

struct sdk_agent {
    uint64_t size, id;
    uint32_t type, unused_a[2], bank_count, unused_b[8], wave_size, unused_c, compute_units;
    uint32_t unused_d[8], location, domain, unused_e[27];
    const struct sdk_bank *banks;
    const void *unused_f[2];
    const char *name, *vendor_name, *product_name, *model_name;
    int32_t unused_g[2], index;
};

/* What libroctx64 passes to its one callback. */
struct roctx_data {
    const char *message;
    uint64_t id;
};

typedef void sdk_on_callback(struct sdk_callback record, uint64_t *kept, void *data);
typedef void sdk_on_buffer(uint64_t context, uint64_t buffer, struct sdk_header **headers,
                           size_t count, void *data, uint64_t dropped);
typedef int sdk_on_request(uint64_t thread, uint64_t context, uint32_t kind, int32_t operation,
                           uint64_t corr, uint64_t *external, void *data);
typedef int sdk_on_agents(uint32_t version, const void **agents, size_t count, void *data);

/* Each is exported as rocprofiler_NAME, and returns 0 for success. */
#define SDK_FUNCTIONS(F)                                                                           \
    F(create_context, (uint64_t * context))                                                        \
    F(start_context, (uint64_t context))                                                           \
    F(create_buffer, (uint64_t context, size_t bytes, size_t watermark, uint32_t policy,           \
                      sdk_on_buffer *, void *data, uint64_t *buffer))                              \
    F(flush_buffer, (uint64_t buffer))                                                             \
    F(configure_buffer_tracing_service,                                                            \
      (uint64_t context, uint32_t kind, const int32_t *operations, size_t count, uint64_t buffer)) \
    F(configure_callback_tracing_service,                                                          \
      (uint64_t context, uint32_t kind, const int32_t *operations, size_t count,                   \
       sdk_on_callback *, void *data))                                                             \
    F(configure_external_correlation_id_request_service,                                           \
      (uint64_t context, const uint32_t *kinds, size_t count, sdk_on_request *, void *data))       \
    F(query_available_agents, (uint32_t version, sdk_on_agents *, size_t agent_bytes, void *data)) \
    F(query_callback_tracing_kind_operation_name,                                                  \
      (uint32_t kind, int32_t operation, const char **name, uint64_t *length))

#endif
