/* PyTorch's operators, from its RecordFunction callback, or as names through ITT or NVTX.
 * Private to janusmon. */
#ifndef JANUS_OPERATORS_H
#define JANUS_OPERATORS_H

#include "janus.h"

struct janus_operator {
    uint32_t name;
    uint8_t kind; /* JANUS_OP, or JANUS_RANGE for a record_function */
    bool backward : 1, optimizer : 1, layer : 1;
    bool shaped_by_values : 1; /* its work depends on its scalars, as a convolution's does */
};

/* Whether an NVTX message is one that torch.autograd.profiler.emit_nvtx made. */
JANUS_EXPORT bool janus_is_operator(const char *message);

/* What a name stands for. The numbers that emit_nvtx appends are left out of it. */
JANUS_EXPORT struct janus_operator janus_operator_named(const char *text);

/* janus_push and janus_pop, which also mark a step where an optimizer's ends. A stack that holds
 * operators may hold other events too, but all its pops must come here. An operator that the
 * callback has just begun is not recorded again. */
JANUS_EXPORT int janus_push_operator(const void *stack, struct janus_operator op);
JANUS_EXPORT int janus_pop_operator(const void *stack);

/* From the callback, with the event's `attrs`, `value` and `aux` filled in. `record` is the stack
 * to give janus_pop_operator, on the same thread. */
JANUS_EXPORT void janus_begin_operator(const void *record, struct janus_operator op,
                                       struct janus_event *event);

/* The same for a range, which any thread may end. */
JANUS_EXPORT void janus_begin_range(const void *record, struct janus_operator op, uint32_t attrs);
JANUS_EXPORT void janus_end_range(const void *record);

/* Under those: any event with its lane set, known by `key` until it is stopped and emitted. */
JANUS_EXPORT void janus_start_range(const void *key, const struct janus_event *event);
JANUS_EXPORT void janus_stop_range(const void *key);

/* One that has ended, from PyTorch's own profiler. Give them in the order that they began. */
JANUS_EXPORT void janus_record_operator(const char *text, uint32_t lane, uint32_t attrs,
                                        int64_t start_ns, int64_t end_ns);

#endif
