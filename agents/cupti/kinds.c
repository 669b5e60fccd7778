/* Which kinds of record CUPTI makes, and how it traces graphs. */
#include "kinds.h"

#include <string.h>

#include "library.h"

/* 12.4 can crash on whole graphs, and its update that cannot has the same version. */
#define WHOLE_GRAPHS_VERSION 23
#define DEVICE_GRAPHS_VERSION 26

/* Never KERNEL, which serialises kernels. Nor SYNCHRONIZATION: before 12.9 it brings CUDA_EVENT,
 * whose timestamps in 12.8 make streams wait for each other. calls.c sees the same waits. */
static const struct {
    CUpti_ActivityKind kind;
    uint32_t metrics;
    const char *what; /* NULL if nothing that the user asked for depends on it */
} kinds[] = {
    {CUPTI_ACTIVITY_KIND_DEVICE, ANY, NULL},
    {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, KERNELS, "kernels"},
    {CUPTI_ACTIVITY_KIND_MEMCPY, TRANSFERS, "copies"},
    {CUPTI_ACTIVITY_KIND_MEMCPY2, TRANSFERS, "copies between GPUs"},
    {CUPTI_ACTIVITY_KIND_MEMSET, TRANSFERS, "memsets"},
    {CUPTI_ACTIVITY_KIND_MEMORY2, JANUS_METRIC_MEMORY, "allocations"},
    {CUPTI_ACTIVITY_KIND_OVERHEAD, WORK, NULL},
};

static bool enabled[COUNT(kinds)];
static atomic_bool whole_graphs, device_graphs, started_late;

/* Once GRAPH_TRACE has been on, disabling it does not bring the nodes' records back. */
static void enable_whole_graphs(bool late) {
    const char *choice = janus_setting("JANUS_CUDA_GRAPHS");
    if (!whole_graphs && (!choice || strcmp(choice, "whole")))
        return;
    if (cupti.version < WHOLE_GRAPHS_VERSION) {
        warn("CUDA graphs are traced by node: --cuda-graphs=whole needs CUPTI 12.5 or later.");
        return;
    }
    /* This must come before CUDA has started, and never change. */
    if (!late && cupti.version >= DEVICE_GRAPHS_VERSION && cupti.ActivityEnableDeviceGraph)
        device_graphs = !cupti.ActivityEnableDeviceGraph(1);
    CUptiResult result = cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
    if (!result) {
        whole_graphs = true;
        return;
    }
    device_graphs = false;
    warn("CUPTI refuses to trace whole graphs (%s).", result_text(result));
}

uint32_t kinds_enable(uint32_t metrics, bool late) {
    uint32_t refused = 0;
    for (size_t at = 0; at < COUNT(kinds); at++) {
        if (!(kinds[at].metrics & metrics))
            continue;
        CUptiResult result = cupti.ActivityEnable(kinds[at].kind);
        enabled[at] = !result;
        if (!result || !kinds[at].what)
            continue;
        warn("No CUDA %s: CUPTI refuses to trace them (%s). `janus doctor` says what works here.",
             kinds[at].what, result_text(result));
        if (kinds[at].kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ||
            kinds[at].kind == CUPTI_ACTIVITY_KIND_MEMCPY)
            refused |= kinds[at].metrics;
    }
    started_late = late;
    if (metrics & ~refused & KERNELS)
        enable_whole_graphs(late);
    return metrics & ~refused;
}

void kinds_disable(void) {
    for (size_t at = 0; at < COUNT(kinds); at++) {
        bool can_deadlock = cupti.version == UNSOUND_VERSION &&
                            kinds[at].kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
        if (enabled[at] && !can_deadlock)
            cupti.ActivityDisable(kinds[at].kind);
        enabled[at] = false;
    }
    if (whole_graphs)
        cupti.ActivityDisable(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
}

/* Allocations never pause, or what is freed meanwhile would seem to have leaked. */
void kinds_switch(bool on) {
    __typeof__(cupti.ActivityEnable) change = on ? cupti.ActivityEnable : cupti.ActivityDisable;
    for (size_t at = 0; at < COUNT(kinds); at++)
        if (enabled[at] && !(kinds[at].metrics & JANUS_METRIC_MEMORY))
            change(kinds[at].kind);
    if (whole_graphs)
        change(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
    started_late = true;
}

void note_graph_launch(void) {
    if (!whole_graphs && atomic_load_explicit(&started_late, RELAXED) &&
        atomic_exchange(&started_late, false))
        janus_notice(false, "The program launches CUDA graphs, and tracing was off for a time. In "
                            "a graph made then, a while node shows only one turn, so the GPU may "
                            "look idle while it works.");
}

void note_graph_for_device(void) {
    if (!device_graphs)
        janus_notice(false, "The program made a CUDA graph that the GPU can launch. Such launches "
                            "are not recorded, so the GPU may look idle while it works. "
                            "--cuda-graphs=whole records them with CUPTI 12.8 or later.");
}
