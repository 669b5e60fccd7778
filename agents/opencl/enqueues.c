/* The calls that put kernels, copies, fills and maps on a queue. */
#include <stdlib.h>

#include "layer.h"

static int64_t volume(const size_t *region) {
    return region ? (int64_t)(region[0] * region[1] * region[2]) : JANUS_UNKNOWN_BYTES;
}

static int64_t image_bytes(cl_mem image, const size_t *region) {
    size_t element;
    if (!region ||
        NEXT(GetImageInfo)(image, OCL_IMAGE_ELEMENT_SIZE, sizeof element, &element, NULL))
        return JANUS_UNKNOWN_BYTES;
    return volume(region) * (int64_t)element;
}

static uint32_t kernel_name(cl_kernel kernel) {
    char usual[256], *name = usual;
    size_t size = 0;
    if (NEXT(GetKernelInfo)(kernel, OCL_KERNEL_FUNCTION_NAME, 0, NULL, &size) ||
        (size > sizeof usual && !(name = malloc(size))))
        return 0;
    uint32_t id = NEXT(GetKernelInfo)(kernel, OCL_KERNEL_FUNCTION_NAME, size, name, NULL)
                      ? 0
                      : janus_symbol(name);
    if (name != usual)
        free(name);
    return id;
}

static struct janus_event launch(cl_kernel kernel, cl_uint dimensions, SIZES global, SIZES local) {
    int64_t sizes[9];
    for (cl_uint axis = 0; axis < 3; axis++) {
        int64_t items = global && axis < dimensions ? (int64_t)global[axis] : 1;
        int64_t group = local && axis < dimensions ? (int64_t)local[axis] : 1;
        bool chosen = local && group > 0; /* else the driver picks, and does not say what */
        sizes[axis] = items;
        sizes[3 + axis] = chosen ? group : JANUS_ABSENT;
        sizes[6 + axis] = chosen ? items / group + (items % group != 0) : JANUS_ABSENT;
    }
    uint32_t keys = janus_name("global_size[3] block[3] grid[3]");
    return (struct janus_event){.kind = JANUS_KERNEL,
                                .name = kernel_name(kernel),
                                .attrs = janus_fields(JANUS_ATTRS, keys, sizes, 9),
                                .value = JANUS_UNKNOWN_BYTES};
}

#define ENQUEUE(slot, name, is_blocking, work, parameters, arguments)                              \
    DECLARE_FUNCTION(slot, cl_int, name, cl_command_queue, UNPACK parameters, WAIT_LIST)           \
    HOOK(cl_int, name, cl_command_queue queue, UNPACK parameters, WAIT_LIST) {                     \
        if (!janus_tracing())                                                                      \
            return NEXT(name)(queue, UNPACK arguments, waits, wait_list, event);                   \
        SUBMIT(name, is_blocking, work);                                                           \
        return submitted(&submission,                                                              \
                         NEXT(name)(queue, UNPACK arguments, waits, wait_list, submission.event)); \
    }
#include "enqueues.h"

HOOK(void *, EnqueueMapBuffer, cl_command_queue queue, cl_mem buffer, cl_uint blocking,
     cl_ulong flags, size_t offset, size_t size, WAIT_LIST, cl_int *status) {
    cl_int own_status, *result = status ? status : &own_status;
    SUBMIT(EnqueueMapBuffer, blocking, copy("Map", NO_DIRECTION, size));
    void *host = NEXT(EnqueueMapBuffer)(queue, buffer, blocking, flags, offset, size, waits,
                                        wait_list, submission.event, result);
    submitted(&submission, *result);
    return host;
}

HOOK(void *, EnqueueMapImage, cl_command_queue queue, cl_mem image, cl_uint blocking,
     cl_ulong flags, SIZES origin, SIZES region, size_t *row, size_t *slice, WAIT_LIST,
     cl_int *status) {
    cl_int own_status, *result = status ? status : &own_status;
    SUBMIT(EnqueueMapImage, blocking, copy("Map", NO_DIRECTION, image_bytes(image, region)));
    void *host = NEXT(EnqueueMapImage)(queue, image, blocking, flags, origin, region, row, slice,
                                       waits, wait_list, submission.event, result);
    submitted(&submission, *result);
    return host;
}
