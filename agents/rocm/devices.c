/* Names and describes the GPUs, and the lanes on them. */
#include "devices.h"

#include <stdio.h>

#define MAX_GPUS 256
#define KEYS "index $name $api $pci partition sm_count warp_size memory_bytes"
#define FUNCTION_BITS 7u

static struct gpu gpus[MAX_GPUS];
static size_t gpu_count;

static bool is_gpu(const struct sdk_agent *agent) {
    return agent->size >= sizeof *agent && agent->type == SDK_GPU;
}

/* The kernel gives the parts of a card its address, with their number in place of the function. */
static bool is_partition(const struct sdk_agent *agent, const void **agents, size_t count) {
    for (size_t at = 0; at < count; at++) {
        const struct sdk_agent *other = agents[at];
        if (other != agent && is_gpu(other) && other->domain == agent->domain &&
            (other->location | FUNCTION_BITS) == (agent->location | FUNCTION_BITS))
            return true;
    }
    return false;
}

static void describe(struct gpu *gpu, const struct sdk_agent *agent, bool partition) {
    const char *name =
        agent->product_name && *agent->product_name ? agent->product_name : agent->name;
    uint32_t low = agent->location & FUNCTION_BITS;
    uint64_t bytes = 0;
    char pci[32];
    snprintf(pci, sizeof pci, "%04x:%02x:%02x.%x", agent->domain, agent->location >> 8 & 0xff,
             agent->location >> 3 & 0x1f, partition ? 0 : low);
    for (uint32_t at = 0; agent->banks && at < agent->bank_count; at++)
        bytes = agent->banks[at].bytes > bytes ? agent->banks[at].bytes : bytes;
    *gpu =
        (struct gpu){agent->id, agent->index,
                     .properties = {agent->index, unless_zero(janus_name(name)), janus_name("rocm"),
                                    agent->location ? janus_name(pci) : JANUS_ABSENT,
                                    partition && agent->location ? low : JANUS_ABSENT,
                                    unless_zero(agent->compute_units),
                                    unless_zero(agent->wave_size), unless_zero(bytes)}};
}

static int on_agents(UNUSED uint32_t version, const void **agents, size_t count,
                     UNUSED void *data) {
    for (size_t at = 0; at < count && gpu_count < MAX_GPUS; at++)
        if (is_gpu(agents[at]))
            describe(&gpus[gpu_count++], agents[at], is_partition(agents[at], agents, count));
    return 0;
}

size_t devices_list(void) {
    sdk.query_available_agents(SDK_AGENT_VERSION, on_agents, SDK_AGENT_BYTES, NULL);
    return gpu_count;
}

struct gpu *gpu_of(uint64_t agent) {
    for (size_t at = 0; at < gpu_count; at++)
        if (gpus[at].agent == agent)
            return &gpus[at];
    return NULL;
}

uint32_t device_entry(struct gpu *gpu) {
    if (!gpu->entry)
        gpu->entry =
            janus_fields(JANUS_DEVICE, janus_name(KEYS), gpu->properties, COUNT(gpu->properties));
    return gpu->entry;
}

uint32_t stream_lane(struct gpu *gpu, uint32_t stream, uint64_t queue) {
    int64_t lane[] = {JANUS_LANE_STREAM, stream, device_entry(gpu)};
    if (stream != NO_STREAM)
        return janus_fields(JANUS_LANE, janus_name("kind ident device"), lane, COUNT(lane));
    char name[32] = "DMA";
    if (queue)
        snprintf(name, sizeof name, "queue %llu", (unsigned long long)queue);
    lane[1] = janus_name(name);
    return janus_fields(JANUS_LANE, janus_name("kind $ident device"), lane, COUNT(lane));
}
