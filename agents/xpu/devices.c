/* The GPUs, their queues, and the adapter's own calls to Level Zero. */
#include <stdio.h>
#include <string.h>

#include "adapter.h"
#include "hash.h"

#define MAX_DRIVERS 8
#define MAX_DEVICES 128
#define MAX_MEMORIES 8
#define MAX_STREAMS 4096
#define BUCKETS (2 * MAX_STREAMS)

static struct device {
    void *driver, *handle;
    uint32_t index;
    struct l0_device_properties properties;
    char pci[32];
    int64_t memory_bytes;
} devices[MAX_DEVICES];
static uint32_t device_count;

static struct stream {
    const void *queue;
    const struct device *device;
    uint32_t lane;
} streams[BUCKETS];
static uint32_t stream_count;

static int64_t memory_bytes(void *handle) {
    struct l0_memory_properties memories[MAX_MEMORIES] = {0};
    uint32_t count = MAX_MEMORIES;
    int64_t total = 0;
    for (uint32_t at = 0; at < count; at++)
        memories[at].header.type = L0_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES;
    if (!ze.DeviceGetMemoryProperties(handle, &count, memories))
        for (uint32_t at = 0; at < count && at < MAX_MEMORIES; at++)
            total += (int64_t)memories[at].bytes;
    return total ? total : JANUS_ABSENT;
}

static bool add_device(void *driver, void *handle, uint32_t index) {
    struct device found = {driver, handle, index,
                           .properties.header.type = L0_STRUCTURE_TYPE_DEVICE_PROPERTIES};
    struct l0_pci_properties pci = {.header.type = L0_STRUCTURE_TYPE_PCI_EXT_PROPERTIES};
    if (device_count == MAX_DEVICES || ze.DeviceGetProperties(handle, &found.properties) ||
        found.properties.type != L0_DEVICE_TYPE_GPU)
        return false;
    found.properties.name[sizeof found.properties.name - 1] = 0;
    found.memory_bytes = memory_bytes(handle);
    if (!ze.DevicePciGetPropertiesExt(handle, &pci))
        snprintf(found.pci, sizeof found.pci, "%04x:%02x:%02x.%x", pci.domain, pci.bus, pci.device,
                 pci.function);
    devices[device_count++] = found;
    return true;
}

/* A card's tiles are devices of their own, or parts of one, as ZE_FLAT_DEVICE_HIERARCHY says. */
static void add_devices_of(void *driver, uint32_t *index) {
    void *handles[MAX_DEVICES], *tiles[MAX_DEVICES];
    uint32_t count = MAX_DEVICES;
    if (ze.DeviceGet(driver, &count, handles))
        return;
    for (uint32_t at = 0; at < count && at < MAX_DEVICES; at++) {
        uint32_t tile_count = MAX_DEVICES;
        if (!add_device(driver, handles[at], *index))
            continue;
        if (!ze.DeviceGetSubDevices(handles[at], &tile_count, tiles))
            for (uint32_t tile = 0; tile < tile_count && tile < MAX_DEVICES; tile++)
                add_device(driver, tiles[tile], *index);
        ++*index;
    }
}

/* The loader wants to be asked for the count first. */
bool devices_find(void) {
    void *drivers[MAX_DRIVERS];
    uint32_t count = 0, index = 0;
    if (device_count || ze.Init(L0_INIT_FLAG_GPU_ONLY) || ze.DriverGet(&count, NULL) || !count)
        return device_count;
    count = count < MAX_DRIVERS ? count : MAX_DRIVERS;
    if (!ze.DriverGet(&count, drivers))
        for (uint32_t at = 0; at < count; at++)
            add_devices_of(drivers[at], &index);
    return device_count;
}

static bool has_uuid(const struct device *device, const uint8_t *uuid) {
    return !memcmp(device->properties.uuid, uuid, UUID_BYTES);
}

static const struct device *device_with(const uint8_t *uuid) {
    for (uint32_t at = 0; at < device_count; at++)
        if (has_uuid(&devices[at], uuid))
            return &devices[at];
    return NULL;
}

int64_t device_index(const uint8_t *uuid) {
    const struct device *device = device_with(uuid);
    return device ? (int64_t)device->index : JANUS_ABSENT;
}

/* Intel's driver ends a tile's UUID with its number plus 1, and a whole card's with 0. Nothing else
 * tells which tile a process has when ZE_AFFINITY_MASK shows it only one. */
static uint32_t describe(const struct device *device) {
    const uint8_t *uuid = device->properties.uuid, tile = uuid[UUID_BYTES - 1];
    char text[2 * UUID_BYTES + 1];
    for (int at = 0; at < UUID_BYTES; at++)
        sprintf(text + 2 * at, "%02x", uuid[at]);
    int64_t values[] = {device->index,
                        janus_name(device->properties.name),
                        janus_name("xpu"),
                        janus_name(text),
                        *device->pci ? (int64_t)janus_name(device->pci) : JANUS_ABSENT,
                        tile ? tile - 1 : JANUS_ABSENT,
                        device->memory_bytes,
                        device->properties.flags & L0_DEVICE_PROPERTY_FLAG_INTEGRATED};
    uint32_t keys =
        janus_name("index $name $api $uuid $pci partition memory_bytes ?unified_memory");
    return janus_fields(JANUS_DEVICE, keys, values, COUNT(values));
}

static uint32_t add_stream(struct stream *stream, const void *queue, const struct device *device) {
    if (stream_count == MAX_STREAMS) {
        janus_notice(false, "The program has made thousands of XPU queues; the later ones share "
                            "one lane, called other.");
        int64_t lane[] = {JANUS_LANE_STREAM, janus_name("other"), describe(device)};
        return janus_fields(JANUS_LANE, janus_name("kind $ident device"), lane, COUNT(lane));
    }
    int64_t lane[] = {JANUS_LANE_STREAM, ++stream_count, describe(device)};
    *stream = (struct stream){
        queue, device,
        janus_fields(JANUS_LANE, janus_name("kind ident device"), lane, COUNT(lane))};
    return stream->lane;
}

/* A new queue may have an old one's address, on another device. A copy within the host's memory
 * names no device, so it goes to its queue's last. */
uint32_t stream_lane(const void *queue, const uint8_t *uuid) {
    uint64_t at = janus_mix((uintptr_t)queue);
    uint32_t last_lane = 0;
    for (const struct stream *stream; (stream = &streams[at % BUCKETS])->device; at++) {
        if (stream->queue == queue && has_uuid(stream->device, uuid))
            return stream->lane;
        last_lane = stream->queue == queue ? stream->lane : last_lane;
    }
    const struct device *device = device_with(uuid);
    if (!device && !last_lane && device_count == 1)
        device = devices;
    return device ? add_stream(&streams[at % BUCKETS], queue, device) : last_lane;
}

void ping(void) { ze.DriverGetApiVersion(devices->driver, &(uint32_t){0}); }

/* PTI looks for finished work only when a thread has synchronised, whatever with. A list that is
 * always empty never makes us wait. It is kept, as the driver may be gone by the time we are. */
void collect_finished_work(void) {
    static void *context, *list;
    static bool tried;
    struct l0_description of_context = {.header.type = L0_STRUCTURE_TYPE_CONTEXT_DESC},
                          of_queue = {.header.type = L0_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};
    if (!tried && (ze.ContextCreate(devices->driver, &of_context, &context) ||
                   ze.CommandListCreateImmediate(context, devices->handle, &of_queue, &list))) {
        list = NULL;
        janus_notice(true, "XPU kernels will arrive only when the program waits for them: janus "
                           "could not make a command list of its own.");
    }
    tried = true;
    if (list)
        ze.CommandListHostSynchronize(list, 0);
}
