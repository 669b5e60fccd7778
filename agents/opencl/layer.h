/* What the files of the OpenCL layer share. */
#ifndef JANUS_OPENCL_LAYER_H
#define JANUS_OPENCL_LAYER_H

#include "api.h"
#include "janus.h"

typedef void (*any_fn)(void);
/* The table that hooks call on through, and the one that they are entered in. */
extern any_fn next_layer[DISPATCH_SLOTS], our_layer[DISPATCH_SLOTS];

#define NEXT(name) ((name##_fn)next_layer[SLOT_##name])

/* The head of a function's hook, which is entered in our table when the layer is loaded. */
#define HOOK(result, name, ...)                                                                    \
    static result hook_##name(__VA_ARGS__);                                                        \
    __attribute__((constructor)) static void enter_##name(void) {                                  \
        our_layer[SLOT_##name] = (any_fn)(name##_fn){hook_##name};                                 \
    }                                                                                              \
    static result hook_##name(__VA_ARGS__)

/* Answer a query as OpenCL's Info functions do. */
cl_int give_info(const void *value, size_t needed, size_t room, void *answer, size_t *size);

struct device {
    struct device *next;
    cl_device_id id;
    uint32_t entry;
    _Atomic int64_t clock_offset_ns; /* added to the device's times */
};

struct queue {
    struct device *device;
    uint32_t lane, number;
};

/* NULL, and false, if there is no memory or the handle is not valid. */
struct device *find_device(cl_device_id id);
bool find_queue(cl_command_queue id, struct queue *found);

/* One enqueue call. Fill in `work` but for its times, call `submit`, make the call with `event`,
 * then call `submitted`. */
struct submission {
    struct janus_event work;
    const char *call;
    bool blocking;
    cl_event *event, own_event;
    struct command *command; /* NULL if the call is not being recorded */
    struct janus_event launch;
    uint64_t launch_token;
};

void submit(struct submission *submission, cl_command_queue queue);
cl_int submitted(struct submission *submission, cl_int status);

/* Whether a map moves any data is the driver's choice, so it has no direction. */
#define NO_DIRECTION 0

/* Declares `submission`, for the enqueue call that follows. */
#define SUBMIT(function, is_blocking, ...)                                                         \
    struct submission submission = {                                                               \
        .work = __VA_ARGS__, .call = "cl" #function, .blocking = is_blocking, .event = event};     \
    submit(&submission, queue)

static inline struct janus_event copy(const char *name, uint8_t direction, int64_t bytes) {
    return (struct janus_event){
        .kind = JANUS_COPY, .name = janus_name(name), .flags = direction, .value = bytes};
}

static inline struct janus_event fill(const char *name, int64_t bytes) {
    return (struct janus_event){.kind = JANUS_MEMSET, .name = janus_name(name), .value = bytes};
}

/* Around a call that enqueues nothing. `leave_call` returns what it is given. */
void enter_call(uint8_t kind, const char *name, uint32_t attrs);
cl_int leave_call(cl_int status);

/* The event for memory allocated now. With no device, it is counted on its context's first. */
struct janus_event allocation(const char *name, cl_context context, cl_device_id device,
                              const char *space, const void *address, size_t size);

#endif
