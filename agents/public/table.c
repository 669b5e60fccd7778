/* What include/janusmon.h looks up. Programs built against it must keep working for ever. */
#include "annotate.h"
#include "include/janusmon.h"

static const char stack; /* only its address matters */

static void push(const char *name) {
    struct janus_event event = {0};
    janus_describe_range(&event, name);
    event.start_ns = janus_now();
    janus_push(&stack, &event);
}

static void pop(void) { janus_pop(&stack); }

static void step(void) { janus_step(false, janus_now()); }

static void record(struct janus_work work, int64_t start_ns, int64_t end_ns) {
    work.device = work.device ? work.device : "cpu";
    work.stream = work.stream ? work.stream : "default";
    janus_record_work(&work, start_ns, end_ns);
}

static void kernel(const char *device, const char *stream, const char *name, int64_t start_ns,
                   int64_t end_ns, int64_t bytes, int64_t flops) {
    record((struct janus_work){device, stream, name ? name : "", 0, bytes, flops}, start_ns,
           end_ns);
}

static void transfer(const char *device, const char *stream, int direction, int64_t start_ns,
                     int64_t end_ns, int64_t bytes) {
    record((struct janus_work){device, stream, NULL, direction, bytes, -1}, start_ns, end_ns);
}

JANUS_EXPORT const struct janusmon_api_1 janusmon_api_1_table = {
    push, pop, janus_mark, janus_counter, step, janus_now, kernel, transfer,
};
