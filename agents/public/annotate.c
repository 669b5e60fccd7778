/* Turns a program's own annotations into events. */
#include <string.h>

#include "annotate.h"
#include "core.h"

static uint32_t label(const char *text) { return text ? janus_label(text, strlen(text)) : 0; }

static uint32_t stream_lane(const char *device, const char *stream) {
    int64_t identity[] = {label(device), janus_name(strcmp(device, "cpu") ? "custom" : "cpu")};
    uint32_t device_id = janus_fields(JANUS_DEVICE, janus_name("$name $api"), identity, 2);
    int64_t lane[] = {JANUS_LANE_STREAM, label(stream), device_id};
    return janus_fields(JANUS_LANE, janus_name("kind $ident device"), lane, 3);
}

bool janus_describe_range(struct janus_event *event, const char *name) {
    if (!(janus_metrics() & JANUS_METRIC_RANGES))
        return false;
    *event = (struct janus_event){.kind = JANUS_RANGE, .name = label(name)};
    return true;
}

bool janus_describe_work(struct janus_event *event, const struct janus_work *work) {
    static const char *const copies[] = {"copy",      "copy HtoD", "copy DtoH",
                                         "copy DtoD", "copy HtoH", "copy PtoP"};
    if (!(janus_metrics() & (work->name ? JANUS_METRIC_KERNELS : JANUS_METRIC_TRANSFERS)) ||
        !janus_tracing())
        return false;
    int direction = work->direction > 0 && work->direction <= JANUS_PTOP ? work->direction : 0;
    *event = (struct janus_event){
        .kind = work->name ? JANUS_KERNEL : JANUS_COPY,
        .name = label(work->name ? work->name : copies[direction]),
        .lane = stream_lane(work->device, work->stream),
        .flags = (uint8_t)direction,
        .value = work->bytes < 0 ? JANUS_UNKNOWN_BYTES : work->bytes,
    };
    if (work->flops >= 0)
        event->attrs = janus_fields(JANUS_ATTRS, janus_name("flops"), &work->flops, 1);
    if (!event->lane)
        janus_lose(JANUS_SKIPPED, 1, 0, 0);
    return event->lane;
}

void janus_record_work(const struct janus_work *work, int64_t start_ns, int64_t end_ns) {
    struct janus_event event;
    if (!janus_describe_work(&event, work))
        return;
    event.start_ns = start_ns;
    event.end_ns = end_ns;
    if (start_ns <= 0 || end_ns < start_ns)
        janus_lose(JANUS_UNTIMED, 1, 0, 0);
    else
        janus_emit(&event);
}

static void emit_instant(enum janus_kind kind, const char *name, int64_t value, int64_t time_ns) {
    struct janus_event event = {.kind = (uint8_t)kind, .name = label(name), .value = value};
    event.start_ns = event.end_ns = time_ns;
    janus_emit(&event);
}

void janus_mark(const char *name) {
    if (janus_metrics() & JANUS_METRIC_RANGES)
        emit_instant(JANUS_MARK, name, 0, janus_now());
}

void janus_counter(const char *name, double value) {
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (janus_metrics() & JANUS_METRIC_RANGES)
        emit_instant(JANUS_COUNTER, name, bits, janus_now());
}

/* Steps choose the window of every finding, so they are recorded whatever the metrics. */
void janus_step(bool inferred, int64_t time_ns) {
    static atomic_bool program_marks_steps;
    if (!janus_metrics() || (inferred && atomic_load(&program_marks_steps)))
        return;
    if (!inferred)
        atomic_store(&program_marks_steps, true);
    emit_instant(JANUS_STEP, inferred ? "optimizer step" : "step", 0, time_ns);
    end_of_step(time_ns);
}
