/* A Level Zero driver with two GPUs that only keep time, for the real loader and the real PTI.
 *
 * A queue's commands run one after another on the host's clock. A kernel takes as many nanoseconds
 * as it has groups, and a copy or a fill as many as it has bytes. Some kernels' names mean more:
 * `stuck` never ends, `untimed` has no timestamps, `refused` fails to launch, `lost` loses the
 * device, and the self-test's does its sum.
 * STANDIN_TILES makes the GPUs tiles of one card, and STANDIN_INTEGRATED part of the CPU. */
#include <level_zero/ze_ddi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define OK ZE_RESULT_SUCCESS
#define NEVER UINT64_MAX
#define DEVICE_EPOCH_NS UINT64_C(1000000000000000) /* so that unconverted times would show */
#define NEW(handle, ...)                                                                           \
    (*(handle) = malloc(sizeof **(handle)), **(handle) = (__typeof__(**(handle))){__VA_ARGS__}, OK)
#define GIVE(answer, value) (*(answer) = (value), OK)
#define WAIT_LIST uint32_t waits, ze_event_handle_t *wait_list

struct _ze_driver_handle_t {
    int unused;
} driver;
struct _ze_device_handle_t {
    int number;
} devices[2] = {{0}, {1}};
struct _ze_context_handle_t {
    int unused;
};
struct _ze_module_handle_t {
    int unused;
};
struct _ze_kernel_handle_t {
    char *name;
    uint32_t *argument;
    uint32_t group;
};
struct _ze_event_pool_handle_t {
    ze_context_handle_t context;
    ze_event_pool_flags_t flags;
};
struct _ze_event_handle_t {
    ze_event_pool_handle_t pool;
    _Atomic uint64_t start_ns, end_ns;
    bool untimed, destroyed;
};
struct _ze_command_queue_handle_t {
    _Atomic uint64_t busy_until_ns;
};
struct command {
    uint64_t length_ns;
    ze_event_handle_t event;
    bool untimed;
};
struct _ze_command_list_handle_t {
    ze_context_handle_t context;
    ze_device_handle_t device;
    bool immediate;
    struct _ze_command_queue_handle_t queue;
    int count;
    struct command commands[64];
};

static struct allocation {
    char *start;
    size_t size;
    ze_memory_type_t type;
    ze_device_handle_t device;
} allocations[1024];
static atomic_int allocation_count;

static uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static ze_result_t wait_until(uint64_t end_ns, uint64_t patience_ns) {
    for (uint64_t began_ns = now_ns(); now_ns() < end_ns;
         nanosleep(&(struct timespec){0, 1000}, NULL))
        if (now_ns() - began_ns >= patience_ns)
            return ZE_RESULT_NOT_READY;
    return OK;
}

static void run(ze_command_queue_handle_t queue, struct command command) {
    uint64_t soonest_ns = now_ns() + 1000, busy_ns = queue->busy_until_ns;
    uint64_t start_ns = busy_ns > soonest_ns ? busy_ns : soonest_ns;
    queue->busy_until_ns =
        start_ns == NEVER || command.length_ns == NEVER ? NEVER : start_ns + command.length_ns;
    if (command.event) {
        command.event->untimed = command.untimed;
        command.event->start_ns = start_ns;
        command.event->end_ns = queue->busy_until_ns;
    }
}

static ze_result_t append(ze_command_list_handle_t list, uint64_t length_ns,
                          ze_event_handle_t event, bool untimed) {
    if (list->immediate)
        run(&list->queue, (struct command){length_ns, event, untimed});
    else
        list->commands[list->count++] = (struct command){length_ns, event, untimed};
    return OK;
}

static ze_result_t succeed(void) { return OK; }
#define SUCCEED (void *)succeed

static ze_result_t get_driver(uint32_t *count, ze_driver_handle_t *found) {
    if (found)
        *found = &driver;
    return GIVE(count, 1);
}

static ze_result_t init_drivers(uint32_t *count, ze_driver_handle_t *found,
                                ze_init_driver_type_desc_t *wanted) {
    return get_driver(count, found);
}

static ze_result_t api_version(ze_driver_handle_t handle, ze_api_version_t *version) {
    return GIVE(version, ZE_API_VERSION_CURRENT);
}

static ze_result_t none(void *handle, uint32_t *count, void *found) { return GIVE(count, 0); }

static ze_result_t get_devices(ze_driver_handle_t handle, uint32_t *count,
                               ze_device_handle_t *found) {
    for (uint32_t at = 0; found && at < *count && at < 2; at++)
        found[at] = &devices[at];
    return GIVE(count, 2);
}

static uint32_t bus_of(ze_device_handle_t device) {
    return device->number && !getenv("STANDIN_TILES") ? 0x3a : 0x03;
}

static ze_result_t device_properties(ze_device_handle_t device, ze_device_properties_t *answer) {
    bool as_rate = answer->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
    uint8_t tile = getenv("STANDIN_TILES") ? device->number + 1 : 0;
    *answer = (ze_device_properties_t){
        answer->stype,
        answer->pNext,
        ZE_DEVICE_TYPE_GPU,
        0x8086,
        .flags = getenv("STANDIN_INTEGRATED") ? ZE_DEVICE_PROPERTY_FLAG_INTEGRATED : 0,
        .timerResolution = as_rate ? 1000000000 : 1,
        .timestampValidBits = 64,
        .kernelTimestampValidBits = 64,
        .uuid = {{0x86, 0x80, [8] = bus_of(device), [15] = tile}},
        .name = "Stand-in GPU"};
    return OK;
}

static ze_result_t pci_properties(ze_device_handle_t device, ze_pci_ext_properties_t *answer) {
    return GIVE(&answer->address, (ze_pci_address_ext_t){.bus = bus_of(device)});
}

static ze_result_t memory_properties(ze_device_handle_t device, uint32_t *count,
                                     ze_device_memory_properties_t *answer) {
    if (answer)
        answer->totalSize = UINT64_C(12) << 30;
    return GIVE(count, 1);
}

static ze_result_t queue_groups(ze_device_handle_t device, uint32_t *count,
                                ze_command_queue_group_properties_t *answer) {
    if (answer)
        answer->flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
    return GIVE(count, 1);
}

static ze_result_t timestamps(ze_device_handle_t device, uint64_t *host, uint64_t *own) {
    return GIVE(own, (*host = now_ns()) + DEVICE_EPOCH_NS);
}

static ze_result_t can_access(ze_device_handle_t device, ze_device_handle_t peer,
                              ze_bool_t *answer) {
    return GIVE(answer, true);
}

static ze_result_t new_context(ze_driver_handle_t handle, const ze_context_desc_t *description,
                               ze_context_handle_t *made) {
    return NEW(made, 0);
}

static ze_result_t new_queue(ze_context_handle_t context, ze_device_handle_t device,
                             const ze_command_queue_desc_t *description,
                             ze_command_queue_handle_t *made) {
    return NEW(made, 0);
}

static ze_result_t execute(ze_command_queue_handle_t queue, uint32_t count,
                           ze_command_list_handle_t *lists, ze_fence_handle_t fence) {
    for (uint32_t list = 0; list < count; list++)
        for (int at = 0; at < lists[list]->count; at++)
            run(queue, lists[list]->commands[at]);
    return OK;
}

static ze_result_t wait_for_queue(ze_command_queue_handle_t queue, uint64_t patience_ns) {
    return wait_until(queue->busy_until_ns, patience_ns);
}

static ze_result_t zero(void *handle, uint32_t *answer) { return GIVE(answer, 0); }

static ze_result_t new_list(ze_context_handle_t context, ze_device_handle_t device,
                            const ze_command_list_desc_t *description,
                            ze_command_list_handle_t *made) {
    return NEW(made, .context = context, .device = device);
}

static ze_result_t new_immediate(ze_context_handle_t context, ze_device_handle_t device,
                                 const ze_command_queue_desc_t *description,
                                 ze_command_list_handle_t *made) {
    return NEW(made, .context = context, .device = device, .immediate = true);
}

static ze_result_t wait_for_list(ze_command_list_handle_t list, uint64_t patience_ns) {
    return wait_for_queue(&list->queue, patience_ns);
}

static ze_result_t list_device(ze_command_list_handle_t list, ze_device_handle_t *answer) {
    return GIVE(answer, list->device);
}

static ze_result_t list_context(ze_command_list_handle_t list, ze_context_handle_t *answer) {
    return GIVE(answer, list->context);
}

static ze_result_t is_immediate(ze_command_list_handle_t list, ze_bool_t *answer) {
    return GIVE(answer, list->immediate);
}

static ze_result_t launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                          const ze_group_count_t *groups, ze_event_handle_t event, WAIT_LIST) {
    if (!strcmp(kernel->name, "refused") || !strcmp(kernel->name, "lost"))
        return *kernel->name == 'l' ? ZE_RESULT_ERROR_DEVICE_LOST
                                    : ZE_RESULT_ERROR_INVALID_ARGUMENT;
    if (!strcmp(kernel->name, "janus_self_test"))
        for (uint32_t at = 0; at < groups->groupCountX * kernel->group; at++)
            kernel->argument[at]++;
    return append(list, strcmp(kernel->name, "stuck") ? groups->groupCountX : NEVER, event,
                  !strcmp(kernel->name, "untimed"));
}

static ze_result_t copy(ze_command_list_handle_t list, void *to, const void *from, size_t size,
                        ze_event_handle_t event, WAIT_LIST) {
    memmove(to, from, size);
    return append(list, size, event, false);
}

static ze_result_t fill(ze_command_list_handle_t list, void *to, const void *pattern,
                        size_t pattern_size, size_t size, ze_event_handle_t event, WAIT_LIST) {
    return append(list, size, event, false);
}

static ze_result_t signal_event(ze_command_list_handle_t list, ze_event_handle_t event) {
    return append(list, 0, event, false);
}

static ze_result_t barrier(ze_command_list_handle_t list, ze_event_handle_t event, WAIT_LIST) {
    return signal_event(list, event);
}

static ze_result_t new_pool(ze_context_handle_t context, const ze_event_pool_desc_t *description,
                            uint32_t count, ze_device_handle_t *where,
                            ze_event_pool_handle_t *made) {
    return NEW(made, context, description->flags);
}

static ze_result_t pool_flags(ze_event_pool_handle_t pool, ze_event_pool_flags_t *answer) {
    return GIVE(answer, pool->flags);
}

static ze_result_t pool_context(ze_event_pool_handle_t pool, ze_context_handle_t *answer) {
    return GIVE(answer, pool->context);
}

static ze_result_t new_event(ze_event_pool_handle_t pool, const ze_event_desc_t *description,
                             ze_event_handle_t *made) {
    return NEW(made, .pool = pool, .end_ns = NEVER);
}

static ze_result_t event_pool(ze_event_handle_t event, ze_event_pool_handle_t *answer) {
    return GIVE(answer, event->pool);
}

static ze_result_t reset_event(ze_event_handle_t event) {
    event->end_ns = NEVER;
    return OK;
}

static ze_result_t wait_for_event(ze_event_handle_t event, uint64_t patience_ns) {
    return wait_until(event->end_ns, patience_ns);
}

static ze_result_t destroy_event(ze_event_handle_t event) { return GIVE(&event->destroyed, true); }

static ze_result_t event_status(ze_event_handle_t event) {
    if (event->destroyed) /* Intel's driver would read memory that it has freed. */
        abort();
    return now_ns() < event->end_ns ? ZE_RESULT_NOT_READY : OK;
}

static ze_result_t event_times(ze_event_handle_t event, ze_kernel_timestamp_result_t *answer) {
    ze_kernel_timestamp_data_t times = {event->start_ns + DEVICE_EPOCH_NS,
                                        event->end_ns + DEVICE_EPOCH_NS};
    if (event->untimed || event_status(event))
        return ZE_RESULT_NOT_READY;
    answer->global = answer->context = times;
    return OK;
}

static ze_result_t new_module(ze_context_handle_t context, ze_device_handle_t device,
                              const ze_module_desc_t *description, ze_module_handle_t *made,
                              ze_module_build_log_handle_t *log) {
    return NEW(made, 0);
}

static ze_result_t new_kernel(ze_module_handle_t module, const ze_kernel_desc_t *description,
                              ze_kernel_handle_t *made) {
    return NEW(made, .name = strdup(description->pKernelName));
}

static ze_result_t kernel_name(ze_kernel_handle_t kernel, size_t *size, char *name) {
    if (name)
        strcpy(name, kernel->name);
    return GIVE(size, strlen(kernel->name) + 1);
}

static ze_result_t set_group(ze_kernel_handle_t kernel, uint32_t x, uint32_t y, uint32_t z) {
    return GIVE(&kernel->group, x);
}

static ze_result_t set_argument(ze_kernel_handle_t kernel, uint32_t index, size_t size,
                                const void *value) {
    return GIVE(&kernel->argument, *(void *const *)value);
}

static ze_result_t allocate(size_t size, ze_memory_type_t type, ze_device_handle_t device,
                            void **made) {
    allocations[allocation_count++] =
        (struct allocation){ *made = calloc(1, size), size, type, device};
    return OK;
}

static ze_result_t on_device(ze_context_handle_t context,
                             const ze_device_mem_alloc_desc_t *description, size_t size,
                             size_t alignment, ze_device_handle_t device, void **made) {
    return allocate(size, ZE_MEMORY_TYPE_DEVICE, device, made);
}

static ze_result_t on_host(ze_context_handle_t context, const ze_host_mem_alloc_desc_t *description,
                           size_t size, size_t alignment, void **made) {
    return allocate(size, ZE_MEMORY_TYPE_HOST, NULL, made);
}

static ze_result_t shared(ze_context_handle_t context,
                          const ze_device_mem_alloc_desc_t *description,
                          const ze_host_mem_alloc_desc_t *other, size_t size, size_t alignment,
                          ze_device_handle_t device, void **made) {
    return allocate(size, ZE_MEMORY_TYPE_SHARED, device, made);
}

static ze_result_t describe(ze_context_handle_t context, const void *address,
                            ze_memory_allocation_properties_t *answer, ze_device_handle_t *device) {
    struct allocation found = {.type = ZE_MEMORY_TYPE_UNKNOWN};
    for (int at = 0; at < allocation_count; at++)
        if ((size_t)((const char *)address - allocations[at].start) < allocations[at].size)
            found = allocations[at];
    if (device)
        *device = found.device;
    return GIVE(&answer->type, found.type);
}

/* The loader's tables may be longer than the headers'. It answers "unsupported" for empty slots. */
#define TABLE(name, type, ...)                                                                     \
    ze_result_t zeGet##name##ProcAddrTable(ze_api_version_t version,                               \
                                           ze_##type##_dditable_t *table) {                        \
        *table = (ze_##type##_dditable_t){__VA_ARGS__};                                            \
        return OK;                                                                                 \
    }

TABLE(Global, global, .pfnInit = SUCCEED, .pfnInitDrivers = init_drivers)
TABLE(Driver, driver, .pfnGet = get_driver, .pfnGetApiVersion = api_version,
      .pfnGetProperties = SUCCEED, .pfnGetExtensionProperties = (void *)none)
TABLE(Device, device, .pfnGet = get_devices, .pfnGetSubDevices = (void *)none,
      .pfnGetProperties = device_properties, .pfnPciGetPropertiesExt = pci_properties,
      .pfnGetMemoryProperties = memory_properties,
      .pfnGetCommandQueueGroupProperties = queue_groups, .pfnGetGlobalTimestamps = timestamps,
      .pfnCanAccessPeer = can_access)
TABLE(Context, context, .pfnCreate = new_context, .pfnDestroy = SUCCEED)
TABLE(CommandQueue, command_queue, .pfnCreate = new_queue, .pfnExecuteCommandLists = execute,
      .pfnSynchronize = wait_for_queue, .pfnGetOrdinal = (void *)zero, .pfnGetIndex = (void *)zero)
TABLE(CommandList, command_list, .pfnCreate = new_list, .pfnCreateImmediate = new_immediate,
      .pfnClose = SUCCEED, .pfnDestroy = SUCCEED, .pfnHostSynchronize = wait_for_list,
      .pfnGetDeviceHandle = list_device, .pfnGetContextHandle = list_context,
      .pfnIsImmediate = is_immediate, .pfnGetOrdinal = (void *)zero,
      .pfnImmediateGetIndex = (void *)zero, .pfnAppendLaunchKernel = launch,
      .pfnAppendMemoryCopy = copy, .pfnAppendMemoryFill = fill,
      .pfnAppendSignalEvent = signal_event, .pfnAppendBarrier = barrier,
      .pfnAppendWaitOnEvents = SUCCEED)
TABLE(EventPool, event_pool, .pfnCreate = new_pool, .pfnDestroy = SUCCEED,
      .pfnGetFlags = pool_flags, .pfnGetContextHandle = pool_context)
TABLE(Event, event, .pfnCreate = new_event, .pfnDestroy = destroy_event,
      .pfnGetEventPool = event_pool, .pfnHostReset = reset_event,
      .pfnHostSynchronize = wait_for_event, .pfnQueryStatus = event_status,
      .pfnQueryKernelTimestamp = event_times)
TABLE(Module, module, .pfnCreate = new_module, .pfnDestroy = SUCCEED)
TABLE(Kernel, kernel, .pfnCreate = new_kernel, .pfnDestroy = SUCCEED, .pfnGetName = kernel_name,
      .pfnGetProperties = SUCCEED, .pfnSetGroupSize = set_group,
      .pfnSetArgumentValue = set_argument)
TABLE(Mem, mem, .pfnAllocDevice = on_device, .pfnAllocHost = on_host, .pfnAllocShared = shared,
      .pfnFree = SUCCEED, .pfnGetAllocProperties = describe)
