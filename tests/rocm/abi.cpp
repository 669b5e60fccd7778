// Compiles only if agents/rocm/api.h agrees with AMD's headers.
#include <roctracer/ext/prof_protocol.h>
#include <roctracer/roctracer_roctx.h>

#include "api.h"
#include "standin/absent.h"

#define SAME(ours, theirs) static_assert(int(ours) == int(ROCPROFILER_##theirs));
SAME(SDK_BUSY, STATUS_ERROR_BUFFER_BUSY)
SAME(SDK_LOSSLESS, BUFFER_POLICY_LOSSLESS)
SAME(SDK_TRACING_CATEGORY, BUFFER_CATEGORY_TRACING)
SAME(SDK_AGENT_VERSION, AGENT_INFO_VERSION_0)
SAME(SDK_GPU, AGENT_TYPE_GPU)
SAME(SDK_ENTER, CALLBACK_PHASE_ENTER)
SAME(SDK_ENTER, CALLBACK_PHASE_LOAD)
SAME(SDK_EXIT, CALLBACK_PHASE_EXIT)
SAME(SDK_HIP_CALLS, CALLBACK_TRACING_HIP_RUNTIME_API)
SAME(SDK_MARKERS, CALLBACK_TRACING_MARKER_CORE_API)
SAME(SDK_CODE_OBJECTS, CALLBACK_TRACING_CODE_OBJECT)
SAME(SDK_KERNEL_SYMBOL, CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER)
SAME(SDK_DISPATCHES, CALLBACK_TRACING_KERNEL_DISPATCH)
SAME(SDK_ENQUEUE, KERNEL_DISPATCH_ENQUEUE)
SAME(SDK_STREAMS, CALLBACK_TRACING_HIP_STREAM)
SAME(SDK_SET_STREAM, HIP_STREAM_SET)
SAME(SDK_COPY_RECORD, BUFFER_TRACING_MEMORY_COPY)
SAME(SDK_COPY_RECORD, EXTERNAL_CORRELATION_REQUEST_MEMORY_COPY)
SAME(SDK_DISPATCH_RECORD, BUFFER_TRACING_KERNEL_DISPATCH)
SAME(SDK_DISPATCH_RECORD, EXTERNAL_CORRELATION_REQUEST_KERNEL_DISPATCH)
SAME(SDK_ALLOCATION_RECORD, BUFFER_TRACING_MEMORY_ALLOCATION)
SAME(SDK_HTOH, MEMORY_COPY_HOST_TO_HOST)
SAME(SDK_HTOD, MEMORY_COPY_HOST_TO_DEVICE)
SAME(SDK_DTOH, MEMORY_COPY_DEVICE_TO_HOST)
SAME(SDK_DTOD, MEMORY_COPY_DEVICE_TO_DEVICE)
SAME(SDK_ALLOCATE, MEMORY_ALLOCATION_ALLOCATE)
SAME(SDK_ALLOCATE_VIRTUAL, MEMORY_ALLOCATION_VMEM_ALLOCATE)
SAME(SDK_FREE, MEMORY_ALLOCATION_FREE)
SAME(SDK_FREE_VIRTUAL, MEMORY_ALLOCATION_VMEM_FREE)

#define MARKER(ours, name)                                                                         \
    SAME(ours, MARKER_CORE_API_ID_##name) static_assert(int(ours) == int(ROCTX_API_ID_##name));
MARKER(ROCTX_MARK, roctxMarkA)
MARKER(ROCTX_PUSH, roctxRangePushA)
MARKER(ROCTX_POP, roctxRangePop)
MARKER(ROCTX_START, roctxRangeStartA)
MARKER(ROCTX_STOP, roctxRangeStop)
static_assert(int(ROCTX_DOMAIN) == int(ACTIVITY_DOMAIN_ROCTX));

#define ERROR(code, name) static_assert(code == name);
HIP_FATAL_ERRORS(ERROR)

// OURS and THEIRS name the two structs.
#define FIELD(ours, theirs)                                                                        \
    static_assert(offsetof(OURS, ours) == offsetof(THEIRS, theirs) &&                              \
                  sizeof(OURS::ours) == sizeof(((THEIRS *)0)->theirs));
#define PAIR(ours, theirs, fields)                                                                 \
    namespace ours##_is {                                                                          \
        using OURS = ours;                                                                         \
        using THEIRS = theirs;                                                                     \
        static_assert(sizeof(OURS) <= sizeof(THEIRS));                                             \
        fields                                                                                     \
    }

// clang-format off
PAIR(sdk_client, rocprofiler_client_id_t, FIELD(name, name))
PAIR(sdk_tool, rocprofiler_tool_configure_result_t,
     FIELD(initialize, initialize) FIELD(finalize, finalize) FIELD(data, tool_data))
PAIR(sdk_callback, rocprofiler_callback_tracing_record_t,
     FIELD(corr, correlation_id.internal) FIELD(external, correlation_id.external)
     FIELD(operation, operation) FIELD(phase, phase) FIELD(payload, payload)
     static_assert(sizeof(OURS) == sizeof(THEIRS));) // it is passed by value
PAIR(sdk_header, rocprofiler_record_header_t,
     FIELD(category, category) FIELD(kind, kind) FIELD(payload, payload))
PAIR(sdk_dispatch, rocprofiler_kernel_dispatch_info_t,
     FIELD(agent, agent_id) FIELD(queue, queue_id) FIELD(kernel, kernel_id) FIELD(id, dispatch_id)
     FIELD(shared_bytes, group_segment_size) FIELD(workgroup, workgroup_size) FIELD(grid, grid_size))
PAIR(sdk_work, rocprofiler_buffer_tracing_kernel_dispatch_record_t,
     FIELD(operation, operation) FIELD(corr, correlation_id.internal)
     FIELD(external, correlation_id.external) FIELD(start, start_timestamp) FIELD(end, end_timestamp)
     static_assert(offsetof(sdk_dispatch_record, dispatch) == offsetof(THEIRS, dispatch_info));)
PAIR(sdk_symbol, rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t,
     FIELD(kernel, kernel_id) FIELD(name, kernel_name) FIELD(vector_registers, arch_vgpr_count)
     FIELD(accumulation_registers, accum_vgpr_count))
PAIR(sdk_marker, rocprofiler_callback_tracing_marker_api_data_t,
     FIELD(message, args.roctxMarkA.message) FIELD(message, args.roctxRangePushA.message)
     FIELD(message, args.roctxRangeStartA.message) FIELD(id, args.roctxRangeStop.id)
     FIELD(result, retval.roctx_range_id_t_retval))
PAIR(roctx_data, roctx_api_data_t,
     FIELD(message, args.message) FIELD(id, args.roctxRangeStartA.id) FIELD(id, args.roctxRangeStop.id))
PAIR(sdk_bank, rocprofiler_agent_mem_bank_t,
     FIELD(bytes, size_in_bytes) static_assert(sizeof(OURS) == sizeof(THEIRS));)
PAIR(sdk_agent, rocprofiler_agent_v0_t,
     FIELD(id, id) FIELD(type, type) FIELD(bank_count, mem_banks_count)
     FIELD(wave_size, wave_front_size) FIELD(compute_units, cu_count) FIELD(location, location_id)
     FIELD(domain, domain) FIELD(banks, mem_banks) FIELD(name, name)
     FIELD(product_name, product_name) FIELD(index, logical_node_type_id)
     static_assert(SDK_AGENT_BYTES == sizeof(THEIRS));)
// clang-format on

using Call = rocprofiler_callback_tracing_hip_api_data_t;
#define ARGUMENT(place, name)                                                                      \
    static_assert(offsetof(sdk_hip_call, arguments[place]) == offsetof(Call, args.name));
ARGUMENT(0, hipGraphLaunch.graphExec)
ARGUMENT(0, hipGraphLaunch_spt.graphExec)
ARGUMENT(0, hipEventRecord.event)
ARGUMENT(0, hipEventRecordWithFlags.event)
ARGUMENT(0, hipEventSynchronize.event)
ARGUMENT(1, hipStreamWaitEvent.event)
static_assert(offsetof(Call, retval.hipError_t_retval) == sizeof(Call) - SDK_HIP_RESULT_BYTES);

// The wheel lacks these. The numbers are those of SDK 1.0's headers.
#define AT(type, field, offset) static_assert(offsetof(type, field) == offset);
static_assert(sizeof(CopyRecord) == 96 && sizeof(AllocationRecord) == 88);
AT(sdk_copy_record, to_agent, 56)
AT(sdk_copy_record, from_agent, 64)
AT(sdk_copy_record, bytes, 72)
AT(sdk_allocation_record, operation, 12)
AT(sdk_allocation_record, corr, 16)
AT(sdk_allocation_record, end, 56)
AT(sdk_allocation_record, agent, 64)
AT(sdk_allocation_record, address, 72)
AT(sdk_allocation_record, bytes, 80)
AT(sdk_stream, id, 8)
AT(sdk_enqueue, dispatch, 24)
