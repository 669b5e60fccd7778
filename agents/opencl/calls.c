/* Calls that enqueue nothing: waiting, building, and allocating buffers. */
#include <stdlib.h>

#include "layer.h"

#define MAX_CONTEXT_DEVICES 64
#define WORK_METRICS (JANUS_METRIC_KERNELS | JANUS_METRIC_TRANSFERS)

static const char calls; /* its address names the stack */

void enter_call(uint8_t kind, const char *name, uint32_t attrs) {
    janus_push(&calls, &(struct janus_event){.kind = janus_metrics() & WORK_METRICS ? kind : 0,
                                             .name = janus_name(name),
                                             .attrs = attrs,
                                             .corr = janus_correlation(),
                                             .start_ns = janus_now()});
}

cl_int leave_call(cl_int status) {
    janus_pop(&calls);
    return status;
}

HOOK(cl_int, Finish, cl_command_queue id) {
    if (!janus_tracing())
        return NEXT(Finish)(id);
    struct queue queue;
    int64_t stream = find_queue(id, &queue) ? (int64_t)queue.number : JANUS_ABSENT;
    enter_call(JANUS_SYNC, "clFinish", janus_fields(JANUS_ATTRS, janus_name("stream"), &stream, 1));
    return leave_call(NEXT(Finish)(id));
}

HOOK(cl_int, WaitForEvents, cl_uint count, const cl_event *events) {
    if (!janus_tracing())
        return NEXT(WaitForEvents)(count, events);
    enter_call(JANUS_SYNC, "clWaitForEvents", 0);
    return leave_call(NEXT(WaitForEvents)(count, events));
}

HOOK(cl_int, BuildProgram, cl_program program, cl_uint count, const cl_device_id *devices,
     const char *options, void (*notify)(cl_program, void *), void *data) {
    enter_call(JANUS_CALL, "clBuildProgram", 0);
    return leave_call(NEXT(BuildProgram)(program, count, devices, options, notify, data));
}

static void on_free(UNUSED cl_mem buffer, void *data) {
    struct janus_event *event = data;
    event->start_ns = event->end_ns = janus_now();
    event->value = -event->value;
    janus_emit_shared(event, 1);
    free(event);
}

struct janus_event allocation(const char *name, cl_context context, cl_device_id id,
                              const char *space, const void *address, size_t size) {
    cl_device_id ids[MAX_CONTEXT_DEVICES];
    if (!id && !NEXT(GetContextInfo)(context, OCL_CONTEXT_DEVICES, sizeof ids, ids, NULL))
        id = ids[0];
    struct device *device = id ? find_device(id) : NULL;
    int64_t lane[] = {JANUS_LANE_SAMPLES, device ? (int64_t)device->entry : JANUS_ABSENT};
    int64_t now_ns = janus_now(), space_name = janus_name(space);
    return (struct janus_event){
        .kind = JANUS_MEMORY,
        .start_ns = now_ns,
        .end_ns = now_ns,
        .lane = janus_fields(JANUS_LANE, janus_name("kind device"), lane, 2),
        .name = janus_name(name),
        .attrs = janus_fields(JANUS_ATTRS, janus_name("$space"), &space_name, 1),
        .value = (int64_t)size,
        .aux = (intptr_t)address};
}

static cl_mem allocated(cl_mem buffer, cl_context context, cl_ulong flags, size_t size) {
    janus_pop(&calls);
    struct janus_event *event;
    if (!buffer || !(janus_metrics() & JANUS_METRIC_MEMORY) || !(event = malloc(sizeof *event)))
        return buffer;
    const char *space = flags & OCL_MEM_USE_HOST_PTR     ? "host"
                        : flags & OCL_MEM_ALLOC_HOST_PTR ? "pinned"
                                                         : "device";
    *event = allocation("Buffer", context, NULL, space, buffer, size);
    janus_emit(event);
    if (NEXT(SetMemObjectDestructorCallback)(buffer, on_free, event))
        free(event);
    return buffer;
}

HOOK(cl_mem, CreateBuffer, cl_context context, cl_ulong flags, size_t size, void *host,
     cl_int *status) {
    enter_call(JANUS_CALL, "clCreateBuffer", 0);
    return allocated(NEXT(CreateBuffer)(context, flags, size, host, status), context, flags, size);
}

HOOK(cl_mem, CreateBufferWithProperties, cl_context context, const cl_ulong *properties,
     cl_ulong flags, size_t size, void *host, cl_int *status) {
    enter_call(JANUS_CALL, "clCreateBufferWithProperties", 0);
    cl_mem buffer =
        NEXT(CreateBufferWithProperties)(context, properties, flags, size, host, status);
    return allocated(buffer, context, flags, size);
}
