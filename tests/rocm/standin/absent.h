/* AMD's headers, as far as Triton's wheel has them, and what the stand-in needs besides. The rest
 * has the sizes and offsets that SDK 1.0's whole headers give, which abi.cpp states. */
#include <rocprofiler-sdk/agent.h>
#include <rocprofiler-sdk/buffer.h>
#include <rocprofiler-sdk/external_correlation.h>
#include <rocprofiler-sdk/hip/api_args.h>
#include <rocprofiler-sdk/marker/api_id.h>
#include <rocprofiler-sdk/registration.h>
extern "C" {
#include <rocprofiler-sdk/buffer_tracing.h>
#include <rocprofiler-sdk/callback_tracing.h>
}

struct CopyRecord {
    uint64_t size;
    rocprofiler_buffer_tracing_kind_t kind;
    rocprofiler_memory_copy_operation_t operation;
    rocprofiler_async_correlation_id_t correlation_id;
    uint64_t thread, start, end, destination, source, bytes, addresses[2];
};

struct AllocationRecord {
    uint64_t size;
    rocprofiler_buffer_tracing_kind_t kind;
    rocprofiler_memory_allocation_operation_t operation;
    rocprofiler_correlation_id_t correlation_id;
    uint64_t thread, start, end, agent, address, bytes;
};

struct EnqueueData {
    uint64_t size, start, end;
    rocprofiler_kernel_dispatch_info_t info;
};

struct StreamData {
    uint64_t size, id, handle;
};
