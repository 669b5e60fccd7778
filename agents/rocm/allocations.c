/* Memory that HSA hands out. The record of a free has only the address, so the rest is kept. */
#include "allocations.h"

#include "addresses.h"
#include "devices.h"

#define BLOCKS (1u << 16)

static _Atomic uintptr_t addresses[BLOCKS];
static struct block {
    int64_t bytes;
    uint32_t lane, attrs;
} blocks[BLOCKS];

/* What a CPU's agent gives is locked in place, for the GPUs to reach. */
static struct block describe(const struct sdk_allocation_record *record) {
    struct gpu *gpu = gpu_of(record->agent);
    int64_t lane[] = {JANUS_LANE_SAMPLES, gpu ? device_entry(gpu) : JANUS_ABSENT};
    int64_t space = janus_name(gpu ? "device" : "pinned");
    return (struct block){(int64_t)record->bytes,
                          janus_fields(JANUS_LANE, janus_name("kind device"), lane, COUNT(lane)),
                          janus_fields(JANUS_ATTRS, janus_name("$space"), &space, 1)};
}

bool read_allocation(const struct sdk_allocation_record *record, struct janus_event *event) {
    const void *address = (const void *)(uintptr_t)record->address;
    bool freed = record->operation == SDK_FREE || record->operation == SDK_FREE_VIRTUAL;
    if (!address || record->operation < SDK_ALLOCATE || record->operation > SDK_FREE_VIRTUAL)
        return false; /* one that fails has a record too */
    long at = janus_find_address(addresses, BLOCKS, address);
    if (at < 0 && !freed && (at = janus_add_address(addresses, BLOCKS, address)) < 0)
        janus_lose(JANUS_SKIPPED, 1, 0, 0);
    if (at < 0)
        return false;
    if (freed)
        addresses[at] = 0;
    else
        blocks[at] = describe(record);
    event->kind = JANUS_MEMORY;
    event->name = janus_name(freed ? "free" : "allocate");
    event->lane = blocks[at].lane;
    event->attrs = blocks[at].attrs;
    event->corr = (int64_t)record->corr;
    event->value = freed ? -blocks[at].bytes : blocks[at].bytes;
    event->aux = (int64_t)record->address;
    return true;
}
