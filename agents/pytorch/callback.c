/* Records PyTorch's operators from a global RecordFunction callback, on every thread.
 *
 * hook/_janus_hook/callback.py calls the exported functions, one thread at a time. */
#include "operators.h"
#include "parts.h"

/* What can be recorded, a bit each. */
enum { RANGES = 1, OPERATORS = 2, LINKS = 4, SHAPES = 8, MEMORY = 16, MODULES = 32 };

static unsigned possible = MODULES;
static _Atomic unsigned recorded;

static bool records(unsigned what) {
    return atomic_load_explicit(&recorded, memory_order_relaxed) & what;
}

static int64_t field(const struct record *record, size_t offset) {
    return *(const int64_t *)((const char *)record + offset);
}

static void begin_operator(const struct record *record) {
    struct janus_operator op = operator_of(record);
    struct janus_event event = {0};
    if (records(LINKS) && field(record, offsets.sequence) >= 0) {
        op.kind = JANUS_OP; /* An autograd.Function's name does not show it. */
        event.value = field(record, offsets.sequence) + 1;
        event.aux = field(record, offsets.forward_thread);
    }
    if (records(SHAPES))
        event.attrs = describe_arguments(record, op.shaped_by_values);
    janus_begin_operator(record, op, &event);
}

static void begin_range(const struct record *record) {
    uint32_t attrs = records(SHAPES) ? describe_arguments(record, false) : 0;
    janus_begin_range(record, janus_operator_named(library.name(record)), attrs);
}

START_FUNCTION(start_operator, begin_operator)
START_FUNCTION(start_range, begin_range)

#define UNUSED __attribute__((unused))

/* A record keeps the callbacks that it began with, so its end comes even after their removal. */
static void end_operator(const struct record *record, UNUSED void *context) {
    janus_pop_operator(record);
}

static void end_range(const struct record *record, UNUSED void *context) {
    janus_end_range(record);
}

/* Returns NULL if the self-test may begin, or else why not. */
JANUS_EXPORT const char *janus_pytorch_open(bool is_tested_release) {
    if (!open_library())
        return "it lacks the functions that add a callback";
    if (!is_tested_release && !rehearse())
        return "a callback failed in a copy of the process";
    return NULL;
}

JANUS_EXPORT void janus_pytorch_begin_self_test(const char *base) { begin_trial(base); }

JANUS_EXPORT bool janus_pytorch_end_self_test(const struct specimens *tensors) {
    bool passed = end_trial(tensors);
    if (passed)
        possible |= RANGES | OPERATORS | MEMORY | (offsets.sequence ? LINKS : 0) |
                    (offsets.inputs ? SHAPES : 0);
    return passed;
}

static void switch_callback(bool ranges, unsigned before, unsigned now) {
    static uint64_t handles[2];
    unsigned own = ranges ? RANGES : OPERATORS;
    if (!((before ^ now) & (own | SHAPES)))
        return;
    if (before & own)
        library.remove(handles[ranges]);
    if (now & own) {
        struct callback callback = callback_for(ranges, now & SHAPES);
        callback.start = ranges ? start_range : start_operator;
        callback.end = ranges ? end_range : end_operator;
        handles[ranges] = library.add_global(callback);
    }
}

static pthread_mutex_t switching = PTHREAD_MUTEX_INITIALIZER;
static unsigned asked;
static bool pausing;

/* Allocations never pause, or what is freed meanwhile would seem to have leaked. */
static void apply(void) {
    unsigned now = pausing ? asked & (RANGES | SHAPES | MEMORY) : asked;
    unsigned before = atomic_exchange(&recorded, now);
    switch_callback(true, before, now);
    switch_callback(false, before, now);
    record_allocations(now & MEMORY);
}

static void set_tracing(bool tracing) {
    pthread_mutex_lock(&switching);
    pausing = !tracing;
    apply();
    pthread_mutex_unlock(&switching);
}

/* Record these from now on, and nothing else. Returns those that it can. Any thread may call this
 * while operators run, and without the GIL, but not while another forks. Operators that are off
 * cost nothing. */
JANUS_EXPORT unsigned janus_pytorch_record(unsigned wanted) {
    static bool intercepted;
    if (wanted & possible & MEMORY && !intercepted && !(intercepted = intercept_allocations()))
        possible &= ~(unsigned)MEMORY;
    if (wanted & possible & OPERATORS)
        janus_pausable(set_tracing);
    pthread_mutex_lock(&switching);
    asked = wanted & possible;
    pausing = !janus_tracing();
    apply();
    pthread_mutex_unlock(&switching);
    return wanted & possible;
}

/* Each name has a stack of its own, so that an end with no beginning ends no other module. */
static const void *stack_of(uint32_t name) { return (const void *)((uintptr_t)name << 1 | 1); }

/* `ids` has the module's name in its low half, and its attributes in the high one. */
JANUS_EXPORT void janus_pytorch_begin_module(uint64_t ids) {
    uint32_t name = (uint32_t)ids, attrs = (uint32_t)(ids >> 32);
    bool wanted = records(MODULES) && janus_metrics() & JANUS_METRIC_OPS;
    janus_push(stack_of(name), &(struct janus_event){.kind = wanted ? JANUS_RANGE : 0,
                                                     .name = name,
                                                     .attrs = attrs,
                                                     .start_ns = janus_now()});
}

JANUS_EXPORT void janus_pytorch_end_module(uint64_t ids) { janus_pop(stack_of((uint32_t)ids)); }

static bool names_started;

/* For agents/attach, in a program that has no Python or does not let go of the GIL. Names and times
 * need no self-test. The hook takes over if it comes. */
JANUS_EXPORT bool janus_pytorch_start_names(void) {
    const char *refusal = possible & OPERATORS ? NULL : janus_pytorch_open(false);
    if (refusal) {
        janus_notice(true, "There are no operators until the program's Python answers: a callback "
                           "could not be tried without it.");
    } else if (!recorded) {
        possible |= RANGES | OPERATORS;
        names_started = janus_pytorch_record(RANGES | OPERATORS);
    }
    return true;
}

JANUS_EXPORT void janus_pytorch_stop_names(void) {
    if (names_started)
        janus_pytorch_record(0);
    names_started = false;
}
