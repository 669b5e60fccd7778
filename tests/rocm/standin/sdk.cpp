// rocprofiler-sdk, and the GPU under it. It is as strict as the real one, and ends the program
// with status 99 where that would crash, hang or log an error.
//
// A line is a verb, then any of `Step`'s numbers as key=value, then `api=`, then `name=` last:
//   kernel, copy, allocate, free   a call of `api`, or with api=none no call, and what it does
//   call                           a call that enqueues nothing. A sync waits for `hold`
//   mark, push, pop, start, stop   ROCTx
//   finish                         ends the work that `hold` has kept running
//   unload                         frees the names of all kernels
//   drop, threads, measure         see below
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "absent.h"
#include "standin.h"

#define OK ROCPROFILER_STATUS_SUCCESS
#define CALLBACK(kind) ROCPROFILER_CALLBACK_TRACING_##kind
#define BUFFERED(kind) ROCPROFILER_BUFFER_TRACING_##kind

namespace {
using Dispatch = rocprofiler_buffer_tracing_kernel_dispatch_record_t;
using Symbol = rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t;
constexpr auto ENTER = ROCPROFILER_CALLBACK_PHASE_ENTER, EXIT = ROCPROFILER_CALLBACK_PHASE_EXIT;
constexpr uint64_t CONTEXT = 501, BUFFER = 502, CPU = 37945, BURST = 256;

const char *const HIP_NAMES[] = {
#include "hip_names.inc"
};

// clang-format off
#define NUMBERS(N) \
    N(stream, 0) N(queue, 1) N(device, 0) N(peer, -1) N(start, -1) N(ns, 1000) N(count, 1) \
    N(nodes, 1) N(items, 256) N(items_y, 1) N(items_z, 1) N(block, 256) N(block_y, 1) \
    N(block_z, 1) N(shared, 0) N(bytes, 0) N(way, 2) N(address, 0) N(handle, 0) N(fails, 0) \
    N(hold, 0) N(untimed, 0) N(size, 0)
// clang-format on

struct Step {
#define MEMBER(name, otherwise) int64_t name = otherwise;
    NUMBERS(MEMBER)
    std::string verb, api, name = "kernel";
};

union Record {
    Dispatch dispatch;
    CopyRecord copy;
    AllocationRecord allocation;
};

struct Service {
    rocprofiler_callback_tracing_cb_t callback;
    std::vector<bool> operations; // empty for all
};

enum { NEW, INITIALIZING, RUNNING, FINALIZING, FINALIZED };
std::atomic<int> state;
auto &tools = *new std::vector<rocprofiler_tool_configure_result_t>;
std::atomic<bool> started, bypassed;
Service *services = new Service[ROCPROFILER_CALLBACK_TRACING_LAST]();
bool buffered[ROCPROFILER_BUFFER_TRACING_LAST], requested[32];
rocprofiler_external_correlation_id_request_cb_t request;
rocprofiler_buffer_tracing_cb_t deliver;
size_t watermark;

std::mutex writing; // writers wait while the buffer is delivered
auto &records = *new std::vector<Record>, &held = *new std::vector<Record>;
auto &kernels = *new std::map<std::string, Symbol>;
sem_t flush_asked, flush_done, finished;
std::atomic<uint64_t> correlations, dispatches, dropped;
std::atomic<int64_t> delivering_ns, between_flushes_ns;
thread_local bool is_sdk_thread;

[[noreturn]] void violation(const char *rule) {
    fprintf(stderr, "violation: %s\n", rule);
    _exit(99);
}

int64_t now(clockid_t clock = CLOCK_BOOTTIME) {
    timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

int64_t setting(const char *name, int64_t otherwise) {
    return getenv(name) ? atoll(getenv(name)) : otherwise;
}

void *keep_delivering(void *) {
    for (is_sdk_thread = true; !sem_wait(&flush_asked); sem_post(&flush_done)) {
        std::vector<rocprofiler_record_header_t> headers(records.size());
        std::vector<rocprofiler_record_header_t *> pointers;
        for (size_t at = 0; at < records.size(); at++) {
            headers[at].category = ROCPROFILER_BUFFER_CATEGORY_TRACING;
            headers[at].kind = records[at].copy.kind;
            headers[at].payload = &records[at];
            pointers.push_back(&headers[at]);
        }
        int64_t began_ns = now(CLOCK_THREAD_CPUTIME_ID);
        if (!records.empty())
            deliver({CONTEXT}, {BUFFER}, pointers.data(), pointers.size(), nullptr, dropped);
        delivering_ns += now(CLOCK_THREAD_CPUTIME_ID) - began_ns;
        memset((void *)records.data(), 0xff, records.size() * sizeof(Record));
        records.clear();
    }
    return nullptr;
}

void start_thread() {
    pthread_t thread;
    pthread_create(&thread, nullptr, keep_delivering, nullptr);
    pthread_detach(thread);
}

void flush_locked() {
    sem_post(&flush_asked);
    while (sem_wait(&flush_done)) {
    }
}

void write(const Record &record) {
    std::lock_guard guard(writing);
    records.push_back(record);
    if (records.size() * record.copy.size >= watermark)
        flush_locked();
}

void finish() {
    std::unique_lock guard(writing);
    std::vector<Record> ended = std::move(held);
    held.clear();
    guard.unlock();
    for (Record &record : ended) {
        record.copy.end = now();
        write(record);
    }
}

template <typename Payload>
void tell(rocprofiler_callback_tracing_kind_t kind, int operation,
          rocprofiler_callback_phase_t phase, Payload &payload, uint64_t corr = 0,
          uint64_t external = 0) {
    const Service &service = services[kind];
    rocprofiler_user_data_t kept = {};
    bool chosen = service.operations.empty() || service.operations[operation];
    if (started && service.callback && chosen && !bypassed.load(std::memory_order_relaxed))
        service.callback({{CONTEXT}, 1, {corr, {external}, 0}, kind, operation, phase, &payload},
                         &kept, nullptr);
}

uint64_t external_id(rocprofiler_external_correlation_id_request_kind_t kind, uint64_t corr) {
    rocprofiler_user_data_t id = {};
    if (requested[kind] && !bypassed.load(std::memory_order_relaxed))
        request(1, {CONTEXT}, kind, 1, corr, &id, nullptr);
    return id.value;
}

uint64_t kernel_id(const std::string &name) {
    static uint64_t last;
    std::lock_guard guard(writing);
    Symbol &symbol = kernels[name];
    if (!symbol.size) {
        symbol = {sizeof symbol, ++last, 1, strdup((name + ".kd").c_str())};
        symbol.arch_vgpr_count = 24, symbol.accum_vgpr_count = 8;
        tell(CALLBACK(CODE_OBJECT), ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER, ENTER,
             symbol);
    }
    return symbol.kernel_id;
}

void unload() {
    for (auto &[name, symbol] : kernels) {
        tell(CALLBACK(CODE_OBJECT), ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER, EXIT,
             symbol);
        free(memset((void *)symbol.kernel_name, '?', name.size()));
    }
    kernels.clear();
}

uint64_t agent(int64_t device) { return device < 0 ? CPU : CPU + 1 + device; }

// A script's times count from a little before it began, so that a long one is not in the future.
void complete(const Step &step, Record record) {
    static const int64_t origin_ns = now() - 6'000'000'000;
    record.copy.start = step.start < 0 ? now() : origin_ns + step.start;
    record.copy.end = record.copy.start + step.ns;
    record.copy.size = step.size ? step.size : record.copy.size;
    if (step.hold) {
        std::lock_guard guard(writing);
        held.push_back(record);
    } else if (!step.untimed) {
        write(record);
    }
}

Record enqueue_kernel(const Step &step, uint64_t kernel, uint64_t corr) {
    auto size = [](int64_t x, int64_t y, int64_t z) {
        return rocprofiler_dim3_t{uint32_t(x), uint32_t(y), uint32_t(z)};
    };
    uint64_t id = external_id(ROCPROFILER_EXTERNAL_CORRELATION_REQUEST_KERNEL_DISPATCH, corr);
    EnqueueData data = {sizeof data,
                        0,
                        0,
                        {72,
                         {agent(step.device)},
                         {uint64_t(step.queue)},
                         kernel,
                         ++dispatches,
                         0,
                         uint32_t(step.shared),
                         size(step.block, step.block_y, step.block_z),
                         size(step.items, step.items_y, step.items_z)}};
    for (auto phase : {ENTER, EXIT})
        tell(CALLBACK(KERNEL_DISPATCH), ROCPROFILER_KERNEL_DISPATCH_ENQUEUE, phase, data, corr, id);
    return {.dispatch = {sizeof(Dispatch),
                         BUFFERED(KERNEL_DISPATCH),
                         ROCPROFILER_KERNEL_DISPATCH_COMPLETE,
                         {corr, {id}},
                         1,
                         0,
                         0,
                         data.info}};
}

void act(const Step &step, uint64_t corr) {
    if (step.verb == "kernel" && buffered[BUFFERED(KERNEL_DISPATCH)])
        for (Step node = step; node.nodes--; node.hold %= 2) // with hold=2, only the first is held
            complete(node, enqueue_kernel(step, kernel_id(step.name), corr));
    if (step.verb == "copy" && buffered[BUFFERED(MEMORY_COPY)]) {
        auto way = rocprofiler_memory_copy_operation_t(step.way);
        uint64_t id = external_id(ROCPROFILER_EXTERNAL_CORRELATION_REQUEST_MEMORY_COPY, corr);
        uint64_t gpu = agent(step.device), other = step.peer < 0 ? gpu : agent(step.peer);
        complete(step, {.copy = {sizeof(CopyRecord),
                                 BUFFERED(MEMORY_COPY),
                                 way,
                                 {corr, {id}},
                                 1,
                                 0,
                                 0,
                                 way % 2 ? CPU : other,
                                 way < 3 ? CPU : gpu,
                                 uint64_t(step.bytes)}});
    }
    bool frees = step.verb == "free"; // whose record has neither an agent nor a size
    if ((frees || step.verb == "allocate") && buffered[BUFFERED(MEMORY_ALLOCATION)])
        write({.allocation = {sizeof(AllocationRecord),
                              BUFFERED(MEMORY_ALLOCATION),
                              frees ? ROCPROFILER_MEMORY_ALLOCATION_FREE
                                    : ROCPROFILER_MEMORY_ALLOCATION_ALLOCATE,
                              {corr, {}, 0},
                              1,
                              uint64_t(now()),
                              uint64_t(now()),
                              frees ? 0 : agent(step.device),
                              uint64_t(step.address),
                              frees ? 0 : uint64_t(step.bytes)}});
    if (step.verb == "call" && step.hold)
        while (sem_wait(&finished)) {
        }
}

int operation_of(const std::string &api) {
    for (size_t at = 0; at < std::size(HIP_NAMES); at++)
        if (api == HIP_NAMES[at])
            return at;
    if (api != "none")
        violation("HIP has no such function");
    return -1;
}

// The stream's wrapper is outside the call's. With stream=-1, the call takes none.
template <typename Inside> void call(const Step &step, int operation, Inside inside) {
    uint64_t corr = ++correlations;
    StreamData stream = {sizeof stream, uint64_t(step.stream), 0};
    rocprofiler_callback_tracing_hip_api_data_t data;
    data.size = sizeof data;
    data.retval.hipError_t_retval = hipErrorUnknown; // not yet set
    data.args.hipStreamWaitEvent = {};
    if (step.api == "hipStreamWaitEvent")
        data.args.hipStreamWaitEvent.event = hipEvent_t(step.handle);
    else
        data.args.hipEventRecord.event = hipEvent_t(step.handle); // or a graph
    if (operation >= 0 && step.stream >= 0)
        tell(CALLBACK(HIP_STREAM), ROCPROFILER_HIP_STREAM_SET, ENTER, stream);
    if (operation >= 0)
        tell(CALLBACK(HIP_RUNTIME_API), operation, ENTER, data, corr);
    if (!step.fails)
        inside(corr);
    data.retval.hipError_t_retval = hipError_t(step.fails);
    if (operation >= 0)
        tell(CALLBACK(HIP_RUNTIME_API), operation, EXIT, data, corr);
    if (operation >= 0 && step.stream >= 0)
        tell(CALLBACK(HIP_STREAM), ROCPROFILER_HIP_STREAM_SET, EXIT, stream);
}

void *repeat(void *given) {
    const Step &step = *(Step *)given;
    for (int64_t at = 0, operation = operation_of(step.api); at < step.count; at++)
        call(step, operation, [&](uint64_t corr) { act(step, corr); });
    return nullptr;
}

void mark(const Step &step, int operation) {
    rocprofiler_callback_tracing_marker_api_data_t data = {sizeof data};
    std::string text = step.name;
    data.args.roctxMarkA.message = text.c_str();
    if (step.verb == "stop")
        data.args.roctxRangeStop.id = step.handle;
    tell(CALLBACK(MARKER_CORE_API), operation, ENTER, data);
    data.retval.roctx_range_id_t_retval = step.handle;
    tell(CALLBACK(MARKER_CORE_API), operation, EXIT, data);
}

// Each of `nodes` threads launches on a stream of its own.
void launch_on_threads(Step step) {
    std::vector<pthread_t> threads(step.nodes);
    step.verb = "kernel", step.nodes = 1;
    std::vector<Step> steps(threads.size(), step);
    for (size_t at = 0; at < threads.size(); at++) {
        steps[at].stream += at;
        pthread_create(&threads[at], nullptr, repeat, &steps[at]);
    }
    for (pthread_t thread : threads)
        pthread_join(thread, nullptr);
}

// Prints the CPU time that the tool spends in the callbacks of `count` launches, on their buffers,
// and on its own thread between flushes. The launches are those of tests/cuda/standin/script.c.
void measure(Step step) {
    static Record made[BURST];
    uint64_t kernel = kernel_id(step.name);
    int operation = operation_of(step.api);
    int64_t calling_ns = delivering_ns = between_flushes_ns = 0;
    auto burst_ns = [&](bool bypass) {
        int64_t began_ns = now(CLOCK_THREAD_CPUTIME_ID);
        bypassed = bypass;
        for (uint64_t at = 0; at < BURST; at++) {
            step.items = 256 * (1 + at % 16);
            call(step, operation,
                 [&](uint64_t id) { made[at] = enqueue_kernel(step, kernel, id); });
        }
        return now(CLOCK_THREAD_CPUTIME_ID) - began_ns;
    };
    for (int64_t done = 0; done < step.count; done += BURST) {
        int64_t began_ns = now();
        calling_ns -= burst_ns(true);
        calling_ns += burst_ns(false);
        for (const Record &record : made)
            complete(step, record);
        while (now() - began_ns < int64_t(BURST) * 3000) {
        }
    }
    std::lock_guard guard(writing);
    flush_locked();
    printf("%ld %ld %ld\n", calling_ns, delivering_ns.load(), between_flushes_ns.load());
}

Step parse(const char *line) {
    Step step;
    step.verb.assign(line, strcspn(line, " "));
    step.api = step.verb == "copy"       ? "hipMemcpyAsync"
               : step.verb == "allocate" ? "hipMalloc"
               : step.verb == "free"     ? "hipFree"
                                         : "hipLaunchKernel";
    while ((line = strchr(line, ' ')) && strncmp(++line, "name=", 5)) {
        std::string key(line, strcspn(line, "="));
        const char *value = line + key.size() + 1;
#define READ(name, otherwise) key == #name ? void(step.name = atoll(value)):
        NUMBERS(READ)
        key == "api" ? void(step.api.assign(value, strcspn(value, " "))) : violation("no such key");
    }
    step.name = line ? line + 5 : step.name;
    return step;
}

void perform(const char *line) {
    static const char *const markers[] = {"mark", "push", "pop", "start", "stop"};
    Step step = parse(line);
    if (state == INITIALIZING)
        violation("HIP must not be called while a tool initializes");
    for (int at = 0; at < 5; at++)
        if (step.verb == markers[at])
            return mark(step, at);
    pthread_t thread;
    if (step.verb == "finish")
        finish(), sem_post(&finished);
    else if (step.verb == "unload")
        unload();
    else if (step.verb == "drop")
        dropped += step.count;
    else if (step.verb == "threads")
        launch_on_threads(step);
    else if (step.verb == "measure")
        measure(step);
    else if (step.verb == "call" && step.hold) // the script goes on meanwhile
        pthread_create(&thread, nullptr, repeat, new Step(step));
    else if (step.verb != "nothing")
        repeat(&step);
}

// What is still in the buffer after this is lost.
void at_exit() {
    state = FINALIZING;
    finish();
    started = false;
    for (auto &tool : tools)
        tool.finalize(tool.tool_data);
    state = FINALIZED;
    usleep(setting("STANDIN_LINGER_US", 0));
}

void load_tools() {
    std::string list = getenv("ROCP_TOOL_LIBRARIES") ?: "";
    if (!list.empty() && list.find(':') == list.npos)
        list += ':';
    for (size_t end; (end = list.find(':')) != list.npos; list.erase(0, end + 1)) {
        void *tool = end ? dlopen(list.substr(0, end).c_str(), RTLD_LAZY) : nullptr;
        if (end && !tool)
            violation("every tool must load");
        auto configure =
            tool ? rocprofiler_configure_func_t(dlsym(tool, "rocprofiler_configure")) : nullptr;
        rocprofiler_client_id_t id = {sizeof id, nullptr, 1};
        if (auto *result =
                configure ? configure(setting("STANDIN_VERSION", 10000), "", 0, &id) : nullptr)
            tools.push_back(*result);
    }
}

void initialize() {
    state = INITIALIZING;
    for (sem_t *each : {&flush_asked, &flush_done, &finished})
        sem_init(each, 0, 0);
    atexit(at_exit);
    start_thread();
    // A child keeps the records and the exit handler, and gets a thread of its own.
    pthread_atfork([] { writing.lock(); }, [] { writing.unlock(); },
                   [] { writing.unlock(), sem_init(&flush_asked, 0, 0), start_thread(); });
    load_tools();
    for (auto &tool : tools)
        tool.initialize([](rocprofiler_client_id_t) { violation("finalising early deadlocks"); },
                        tool.tool_data);
    state = RUNNING;
}

#define SETUP(context)                                                                             \
    if (state != INITIALIZING)                                                                     \
        return ROCPROFILER_STATUS_ERROR_CONFIGURATION_LOCKED;                                      \
    if (context.handle != CONTEXT)                                                                 \
    return ROCPROFILER_STATUS_ERROR_CONTEXT_NOT_FOUND
} // namespace

extern "C" {
int rocprofiler_set_api_table(const char *name, uint64_t, uint64_t, void **tables, uint64_t) {
    if (state == NEW)
        initialize();
    if (!strcmp(name, "hsa"))
        ((table *)tables[0])->perform = perform;
    return 0;
}

rocprofiler_status_t rocprofiler_is_initialized(int *status) { return *status = state != NEW, OK; }

rocprofiler_status_t rocprofiler_create_context(rocprofiler_context_id_t *context) {
    if (context->handle)
        return ROCPROFILER_STATUS_ERROR_CONTEXT_ID_NOT_ZERO;
    SETUP(rocprofiler_context_id_t{CONTEXT});
    return context->handle = CONTEXT, OK;
}

rocprofiler_status_t rocprofiler_start_context(rocprofiler_context_id_t context) {
    if (state != INITIALIZING)
        violation("starting in the middle of a run stalls the queues");
    SETUP(context);
    if (setting("STANDIN_CONFLICT", 0))
        return ROCPROFILER_STATUS_ERROR_CONTEXT_CONFLICT;
    return started = true, OK;
}

rocprofiler_status_t rocprofiler_create_buffer(rocprofiler_context_id_t context, size_t size,
                                               size_t mark, rocprofiler_buffer_policy_t policy,
                                               rocprofiler_buffer_tracing_cb_t callback, void *,
                                               rocprofiler_buffer_id_t *buffer) {
    SETUP(context);
    if (buffer->handle || mark > size || policy != ROCPROFILER_BUFFER_POLICY_LOSSLESS)
        return ROCPROFILER_STATUS_ERROR_INVALID_ARGUMENT;
    return watermark = mark, deliver = callback, buffer->handle = BUFFER, OK;
}

rocprofiler_status_t rocprofiler_flush_buffer(rocprofiler_buffer_id_t buffer) {
    static thread_local int64_t last_ns;
    if (is_sdk_thread || state == FINALIZED || buffer.handle != BUFFER)
        violation("a flush from the buffer's callback, or after the tool's finalize");
    if (setting("STANDIN_NO_FLUSH", 0))
        return ROCPROFILER_STATUS_ERROR_FINALIZED;
    between_flushes_ns += last_ns ? now(CLOCK_THREAD_CPUTIME_ID) - last_ns : 0;
    std::lock_guard guard(writing);
    flush_locked();
    return last_ns = now(CLOCK_THREAD_CPUTIME_ID), OK;
}

rocprofiler_status_t rocprofiler_configure_buffer_tracing_service(
    rocprofiler_context_id_t context, rocprofiler_buffer_tracing_kind_t kind,
    const rocprofiler_tracing_operation_t *, size_t, rocprofiler_buffer_id_t buffer) {
    SETUP(context);
    if (buffer.handle != BUFFER || buffered[kind])
        return ROCPROFILER_STATUS_ERROR_INVALID_ARGUMENT;
    return buffered[kind] = true, OK;
}

rocprofiler_status_t rocprofiler_configure_callback_tracing_service(
    rocprofiler_context_id_t context, rocprofiler_callback_tracing_kind_t kind,
    const rocprofiler_tracing_operation_t *operations, size_t count,
    rocprofiler_callback_tracing_cb_t callback, void *) {
    SETUP(context);
    if (services[kind].callback)
        return ROCPROFILER_STATUS_ERROR_SERVICE_ALREADY_CONFIGURED;
    if (kind == CALLBACK(HIP_RUNTIME_API) && !count)
        violation("tracing every call slows the program");
    services[kind] = {callback, std::vector<bool>(count ? std::size(HIP_NAMES) : 0)};
    for (size_t at = 0; at < count; at++)
        services[kind].operations.at(operations[at]) = true;
    return OK;
}

rocprofiler_status_t rocprofiler_configure_external_correlation_id_request_service(
    rocprofiler_context_id_t context,
    const rocprofiler_external_correlation_id_request_kind_t *kinds, size_t count,
    rocprofiler_external_correlation_id_request_cb_t callback, void *) {
    SETUP(context);
    for (size_t at = 0; at < count; at++)
        requested[kinds[at]] = true;
    return request = callback, OK;
}

rocprofiler_status_t rocprofiler_query_callback_tracing_kind_operation_name(
    rocprofiler_callback_tracing_kind_t kind, int32_t id, const char **name, uint64_t *length) {
    if (kind != CALLBACK(HIP_RUNTIME_API) || size_t(id) >= std::size(HIP_NAMES))
        return ROCPROFILER_STATUS_ERROR_OPERATION_NOT_FOUND;
    return *length = strlen(*name = HIP_NAMES[id]), OK;
}

// A CPU, two whole cards, and a third that is split in two. Nothing outlives the call.
rocprofiler_status_t
rocprofiler_query_available_agents(rocprofiler_agent_version_t version,
                                   rocprofiler_query_available_agents_cb_t callback, size_t size,
                                   void *data) {
    const uint32_t locations[] = {0, 0x0c00, 0x2208, 0xe500, 0xe501};
    rocprofiler_agent_mem_bank_t bank = {.size_in_bytes = 309220868096};
    rocprofiler_agent_t agents[5] = {};
    const void *pointers[5];
    if (version != ROCPROFILER_AGENT_INFO_VERSION_0 || size > sizeof *agents)
        return ROCPROFILER_STATUS_ERROR_INCOMPATIBLE_ABI;
    for (int at = 0; at < 5; at++) {
        rocprofiler_agent_t &each = agents[at];
        each = {sizeof each,
                {agent(at - 1)},
                at ? ROCPROFILER_AGENT_TYPE_GPU : ROCPROFILER_AGENT_TYPE_CPU};
        each.location_id = locations[at], each.logical_node_type_id = at ? at - 1 : 0;
        each.cu_count = 256, each.wave_front_size = 64;
        each.mem_banks_count = 1, each.mem_banks = &bank;
        each.name = "gfx950", each.product_name = "AMD Instinct MI350X";
        pointers[at] = &each;
    }
    return callback(version, pointers, 1 + setting("STANDIN_GPUS", 4), data);
}
}
