/* Roles go by name, so that they cover functions newer than this file. */
#include "functions.h"

#include <string.h>

struct function functions[MAX_FUNCTIONS];

/* The first that the name starts with, after "hip" and any of `prefixes`. */
static const struct {
    const char *start;
    enum role role;
    uint32_t metrics;
} roles[] = {
    {"LaunchHostFunc", TAKES_TIME, WORK},
    {"Launch", LAUNCHES_KERNEL, WORK},
    {"GraphLaunch", LAUNCHES_GRAPH, WORK},
    {"Memcpy", COPIES, WORK},
    {"Memset", SETS_MEMORY, WORK},
    {"CtxSynchronize", WAITS_FOR_DEVICE, WORK},
    {"DeviceSynchronize", WAITS_FOR_DEVICE, WORK},
    {"StreamSynchronize", WAITS_FOR_STREAM, WORK},
    {"EventSynchronize", WAITS_FOR_EVENT, WORK},
    {"EventRecord", RECORDS_EVENT, WORK},
    {"StreamWaitEvent", ORDERS_STREAM, WORK},
    {"StreamBeginCapture", BEGINS_CAPTURE, WORK},
    {"StreamEndCapture", ENDS_CAPTURE, WORK},
    {"GraphInstantiate", TAKES_TIME, WORK},
    {"MemPrefetch", TAKES_TIME, WORK},
    {"Malloc", TAKES_TIME, ANY},
    {"Free", TAKES_TIME, ANY},
    {"HostMalloc", TAKES_TIME, ANY},
    {"HostAlloc", TAKES_TIME, ANY},
    {"HostFree", TAKES_TIME, ANY},
    {"HostRegister", TAKES_TIME, ANY},
    {"MemAlloc", TAKES_TIME, ANY},
    {"MemCreate", TAKES_TIME, ANY},
    {"MemRelease", TAKES_TIME, ANY},
    {"MemMap", TAKES_TIME, ANY},
    {"MemUnmap", TAKES_TIME, ANY},
};

static const char *const prefixes[] = {"hip", "Drv", "Ext", "Hcc", "Module"};

static bool starts(const char *name, const char *start) {
    return !strncmp(name, start, strlen(start));
}

static enum role role_of(const char *name, uint32_t metrics) {
    for (size_t at = 0; at < COUNT(prefixes); at++)
        name += starts(name, prefixes[at]) ? strlen(prefixes[at]) : 0;
    for (size_t at = 0; at < COUNT(roles); at++)
        if (starts(name, roles[at].start))
            return roles[at].metrics & metrics ? roles[at].role : UNTRACED;
    return UNTRACED;
}

static struct function describe(const char *name, uint32_t metrics) {
    enum role role = role_of(name, metrics);
    if (role == UNTRACED)
        return (struct function){0};
    bool waits = !strstr(name, "Async"), within_gpus = strstr(name, "DtoD") || strstr(name, "Peer");
    return (struct function){
        .role = role,
        .kind = role <= SETS_MEMORY       ? JANUS_LAUNCH
                : role <= WAITS_FOR_EVENT ? JANUS_SYNC
                                          : JANUS_CALL,
        .name = janus_name(name),
        .per_thread = strstr(name, "_spt"),
        .synchronous = (role == COPIES || role == SETS_MEMORY) && waits && !strstr(name, "Stream"),
        .blocks = role == COPIES && waits && !within_gpus,
    };
}

size_t functions_describe(uint32_t metrics, int32_t chosen[MAX_FUNCTIONS]) {
    size_t count = 0;
    for (int32_t id = 0; id < MAX_FUNCTIONS; id++) {
        const char *name = NULL;
        uint64_t length;
        if (!sdk.query_callback_tracing_kind_operation_name(SDK_HIP_CALLS, id, &name, &length) &&
            name && (functions[id] = describe(name, metrics)).role)
            chosen[count++] = id;
    }
    return count;
}
