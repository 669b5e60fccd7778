/* A RecordFunction callback that does nothing: what PyTorch charges any tool that listens. */
#include "../../agents/pytorch/library.c"

static void nothing(UNUSED const struct record *record) {}
START_FUNCTION(start, nothing)
static void end(UNUSED const struct record *record, UNUSED void *context) {}

void listen_idly(bool wanted) {
    static uint64_t handles[2];
    if (!library.remove && !open_library())
        __builtin_trap();
    for (int ranges = 0; ranges < 2; ranges++) {
        struct callback callback = callback_for(ranges, false);
        callback.start = start;
        callback.end = end;
        if (handles[ranges])
            library.remove(handles[ranges]);
        handles[ranges] = wanted ? library.add_global(callback) : 0;
    }
}
