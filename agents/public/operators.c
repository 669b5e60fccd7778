/* Tells operators from ranges, and finds the steps of a training loop. */
#include "operators.h"

#include <string.h>

#include "addresses.h"
#include "annotate.h"
#include "causes.h"
#include "core.h"

#define STARTS_WITH(text, prefix) (!strncmp(text, prefix, sizeof prefix - 1))

#define MAX_OPTIMIZERS 3

/* Several optimizers may each take a step after one backward pass. The first ends the step. */
static _Atomic enum { NO_BACKWARD_YET, BACKWARD_RAN, STEP_MARKED } loop;

bool janus_is_operator(const char *message) { return strstr(message, ", op_id = "); }

static size_t name_length(const char *text) {
    const char *numbers = strstr(text, ", seq = ");
    numbers = numbers ? numbers : strstr(text, ", op_id = ");
    return numbers ? (size_t)(numbers - text) : strlen(text);
}

/* Such as AddmmBackward0, or MyFunctionBackward. */
static bool is_backward_node(const char *text, size_t length) {
    while (length && text[length - 1] >= '0' && text[length - 1] <= '9')
        length--;
    return length > 8 && !memcmp(text + length - 8, "Backward", 8);
}

#define HAS(word) memmem(text, length, word, sizeof word - 1)

RARE static struct janus_operator interpret(const char *text) {
    size_t length = name_length(text);
    return (struct janus_operator){
        .name = janus_label(text, length),
        .kind = HAS("::") || is_backward_node(text, length) ? JANUS_OP : JANUS_RANGE,
        .backward = STARTS_WITH(text, "autograd::engine::evaluate_function"),
        .optimizer = STARTS_WITH(text, "Optimizer.step#"),
        .layer = is_layer(text, length),
        .shaped_by_values = HAS("conv") || HAS("attention") || HAS("_scaled_mm"),
    };
}

/* Operators run long enough to empty the caches, so one word holds all that is known of a name:
 * its id, its traits, and what its place in this table does not say of its hash. */
#define NAMES 1024
#define TRAIT(number) ((uint64_t)MAX_ENTRIES << (number))
static _Atomic uint64_t names[NAMES];

struct janus_operator janus_operator_named(const char *text) {
    uint64_t hash = janus_hash(JANUS_TEXT, text, strlen(text));
    uint64_t known = atomic_load_explicit(&names[hash % NAMES], RELAXED);
    if (known / TRAIT(5) == hash / TRAIT(5))
        return (struct janus_operator){.name = known % MAX_ENTRIES,
                                       .kind = known & TRAIT(0) ? JANUS_OP : JANUS_RANGE,
                                       .backward = known & TRAIT(1),
                                       .optimizer = known & TRAIT(2),
                                       .layer = known & TRAIT(3),
                                       .shaped_by_values = known & TRAIT(4)};
    struct janus_operator op = interpret(text);
    known = hash / TRAIT(5) * TRAIT(5) | op.name | (op.kind == JANUS_OP) * TRAIT(0) |
            op.backward * TRAIT(1) | op.optimizer * TRAIT(2) | op.layer * TRAIT(3) |
            op.shaped_by_values * TRAIT(4);
    atomic_store_explicit(&names[hash % NAMES], known, RELAXED);
    return op;
}

static void start(struct janus_operator op, struct janus_event *event) {
    event->name = op.name;
    event->kind = janus_metrics() & JANUS_METRIC_OPS ? op.kind : 0;
    if (op.kind == JANUS_OP && !janus_tracing())
        event->kind = 0;
    if (op.backward)
        atomic_store_explicit(&loop, BACKWARD_RAN, RELAXED);
    event->start_ns = janus_now();
    follow_push(op, event->start_ns, locals()->optimizer_stack);
}

static int placed(struct janus_operator op, const void *stack, int depth) {
    if (op.optimizer && !locals()->optimizer_stack) {
        locals()->optimizer_stack = stack;
        locals()->optimizer_depth = depth;
    }
    return depth;
}

/* The program's own emit_itt or emit_nvtx is a thread's callback, and those follow global ones. */
int janus_push_operator(const void *stack, struct janus_operator op) {
    struct janus_event event = {0};
    bool is_echo = op.name == locals()->just_begun;
    locals()->just_begun = 0;
    if (!is_echo)
        start(op, &event);
    return placed(op, stack, janus_push(stack, &event));
}

IN_ONE_PIECE void janus_begin_operator(const void *record, struct janus_operator op,
                                       struct janus_event *event) {
    locals()->just_begun = op.name;
    start(op, event);
    janus_push(record, event);
}

/* No backward pass is seen during a pause, so a step then has as many optimizers as it last had.
 * If the very first was missed, the next few optimizers are taken to have shared it. */
RARE static void optimizer_ended(int64_t time_ns) {
    static _Atomic uint64_t since_mark, in_a_step = 1, pauses_at_mark;
    static atomic_bool paused_at_mark, marked, began_blind;
    bool blind = paused_at_mark || pauses != pauses_at_mark;
    uint64_t count = ++since_mark;
    bool ends_step = atomic_load(&loop) == NO_BACKWARD_YET
                         ? !began_blind || count > MAX_OPTIMIZERS
                         : atomic_exchange(&loop, STEP_MARKED) == BACKWARD_RAN;
    if (blind ? count < in_a_step : !ends_step)
        return;
    in_a_step = count;
    since_mark = 0;
    janus_step(true, time_ns);
    began_blind = blind && !marked;
    marked = true;
    pauses_at_mark = pauses;
    paused_at_mark = paused;
}

static int ended(const void *stack, int depth) {
    locals()->just_begun = 0;
    bool ends_optimizer = stack == locals()->optimizer_stack && depth <= locals()->optimizer_depth;
    follow_pop(ends_optimizer);
    if (ends_optimizer) {
        locals()->optimizer_stack = NULL;
        optimizer_ended(janus_now());
    }
    return depth;
}

IN_ONE_PIECE int janus_pop_operator(const void *stack) { return ended(stack, janus_pop(stack)); }

#define OPEN_RANGES 8192
static _Atomic uintptr_t range_records[OPEN_RANGES];
static struct {
    uint32_t run; /* the number of the one it began in, which a forked child has left */
    uint64_t token;
    struct janus_event event;
} ranges[OPEN_RANGES];

void janus_start_range(const void *key, const struct janus_event *event) {
    long at = janus_add_address(range_records, OPEN_RANGES, key);
    if (at < 0) {
        janus_lose(JANUS_SKIPPED, 1, 0, 0);
        return;
    }
    ranges[at].run = joined_number();
    ranges[at].token = janus_open_shared(event);
    ranges[at].event = *event;
}

void janus_stop_range(const void *key) {
    long at = janus_find_address(range_records, OPEN_RANGES, key);
    if (at < 0)
        return;
    if (ranges[at].run == joined_number()) {
        ranges[at].event.end_ns = janus_now();
        janus_emit(&ranges[at].event);
        janus_close(ranges[at].token);
    }
    atomic_store_explicit(&range_records[at], 0, RELEASE);
}

void janus_begin_range(const void *record, struct janus_operator op, uint32_t attrs) {
    struct janus_event event = {.attrs = attrs, .lane = janus_thread_lane()};
    locals()->just_begun = op.name;
    op.kind = JANUS_RANGE;
    start(op, &event);
    placed(op, record, 0);
    if (event.kind)
        janus_start_range(record, &event);
}

void janus_end_range(const void *record) {
    janus_stop_range(record);
    ended(record, 0);
}

void janus_record_operator(const char *text, uint32_t lane, uint32_t attrs, int64_t start_ns,
                           int64_t end_ns) {
    struct janus_operator op = janus_operator_named(text);
    struct janus_event event = {.kind = op.kind,
                                .name = op.name,
                                .lane = lane,
                                .attrs = attrs,
                                .start_ns = start_ns,
                                .end_ns = end_ns};
    janus_emit(&event);
    if (op.backward)
        atomic_store(&loop, BACKWARD_RAN);
    if (op.optimizer)
        optimizer_ended(end_ns);
}
