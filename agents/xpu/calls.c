/* The calls of Level Zero that are recorded. They are known by name, as releases add to them. */
#include <string.h>

#include "adapter.h"

#define MAX_FUNCTIONS 1024

/* The first that a name starts with decides. */
static const struct {
    const char *start;
    uint8_t kind;
    bool replays;
} known[] = {
    {"zeCommandListAppendLaunchKernel", JANUS_LAUNCH, false},
    {"zeCommandListAppendLaunchCooperativeKernel", JANUS_LAUNCH, false},
    {"zeCommandListAppendMemoryCopy", JANUS_LAUNCH, false},
    {"zeCommandListAppendMemoryFill", JANUS_LAUNCH, false},
    {"zeCommandListAppendImageCopy", JANUS_LAUNCH, false},
    {"zeCommandQueueExecuteCommandLists", JANUS_LAUNCH, true},
    {"zeCommandListImmediateAppendCommandLists", JANUS_LAUNCH, true},
    {"zeCommandListAppendGraph", JANUS_LAUNCH, true},
    {"zeCommandListHostSynchronize", JANUS_SYNC, false},
    {"zeCommandQueueSynchronize", JANUS_SYNC, false},
    {"zeDeviceSynchronize", JANUS_SYNC, false},
    {"zeEventHostSynchronize", JANUS_SYNC, false},
    {"zeFenceHostSynchronize", JANUS_SYNC, false},
    {"zeMemAlloc", JANUS_CALL, false},
    {"zeMemFree", JANUS_CALL, false},
    {"zeModuleCreate", JANUS_CALL, false},
    {PING, 0, false},
};

static struct function functions[MAX_FUNCTIONS];

/* The first choice of one call turns off all the others. */
void calls_enable(void) {
    const char *name;
    for (uint32_t id = 0; id < MAX_FUNCTIONS; id++) {
        if (pti.ViewGetApiIdName(PTI_LEVEL_ZERO, id, &name))
            continue;
        size_t at = 0;
        while (at < COUNT(known) && strncmp(name, known[at].start, strlen(known[at].start)))
            at++;
        if (at == COUNT(known))
            continue;
        functions[id] = (struct function){janus_name(name), known[at].kind, known[at].replays};
        pti.ViewEnableDriverApi(true, PTI_LEVEL_ZERO, id);
    }
}

const struct function *function_of(uint32_t id) { return &functions[id < MAX_FUNCTIONS ? id : 0]; }
