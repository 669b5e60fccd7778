/* ROCTx marks and ranges, from either of AMD's two libraries. Each has its own stack and ids. */
#include "roctx.h"

#include "awaited.h"
#include "operators.h"

enum library { NEWER, OLDER };

static const char stacks[2];

/* Without a kind if the run does not want it. */
static struct janus_event begin(const char *text, uint8_t kind) {
    struct janus_event event = {0};
    if (!(janus_metrics() & JANUS_METRIC_RANGES))
        return event;
    event.kind = kind;
    event.name = text && *text ? janus_label(text, strlen(text)) : janus_name("(unnamed)");
    event.start_ns = event.end_ns = janus_now();
    return event;
}

/* No address has its top bit set, so this is no other adapter's key. */
static const void *key_of(enum library library, uint64_t id) {
    return (const void *)(uintptr_t)(UINT64_C(1) << 63 | id << 1 | library);
}

static void perform(enum library library, uint32_t operation, const char *text, uint64_t id) {
    struct janus_event event;
    switch (operation) {
    case ROCTX_MARK:
        if ((event = begin(text, JANUS_MARK)).kind)
            janus_emit(&event);
        break;
    case ROCTX_PUSH:
        if (text && janus_is_operator(text)) { /* PyTorch's emit_nvtx comes this way on ROCm */
            janus_push_operator(&stacks[library], janus_operator_named(text));
            break;
        }
        event = begin(text, JANUS_RANGE);
        janus_push(&stacks[library], &event);
        break;
    case ROCTX_POP:
        janus_pop_operator(&stacks[library]);
        break;
    case ROCTX_START:
        event = begin(text, JANUS_RANGE);
        if (event.kind && (event.lane = janus_thread_lane()))
            janus_start_range(key_of(library, id), &event);
        break;
    case ROCTX_STOP:
        janus_stop_range(key_of(library, id));
        break;
    }
}

/* A range's id is known only as the call that starts it returns. */
void on_marker(struct sdk_callback record, UNUSED uint64_t *kept, UNUSED void *data) {
    const struct sdk_marker *marker = record.payload;
    bool starts = record.operation == ROCTX_START;
    if (record.phase == (starts ? SDK_EXIT : SDK_ENTER) && marker->size >= sizeof *marker)
        perform(NEWER, (uint32_t)record.operation, marker->message,
                starts ? marker->result : marker->id);
}

static int on_older(uint32_t domain, uint32_t operation, const struct roctx_data *data) {
    if (domain == ROCTX_DOMAIN && data)
        perform(OLDER, operation, data->message, data->id);
    return 0;
}

void roctx_look(void) {
    static struct awaited older = {.search.stem = "libroctx64"};
    if (older.found || !has_arrived(&older))
        return;
    void *library = dlopen(older.search.path, RTLD_LAZY | RTLD_NOLOAD);
    void (*listen)(__typeof__(on_older) *) =
        library ? dlsym(library, "roctxRegisterTracerCallback") : NULL;
    if (listen)
        listen(on_older);
    else
        dlerror();
}
