/* The calls that put kernels, copies, fills and maps on a queue. */
#include <stdlib.h>

#include "layer.h"

#define WAIT_LIST cl_uint waits, const cl_event *wait_list, cl_event *event

/* Whether a map moves any data is the driver's choice, so it has no direction. */
#define NO_DIRECTION 0

/* Declares `submission`, for the enqueue call that follows. */
#define SUBMIT(function, is_blocking, ...)                                                         \
    struct submission submission = {                                                               \
        .work = __VA_ARGS__, .call = "cl" #function, .blocking = is_blocking, .event = event};     \
    submit(&submission, queue)

/* The whole body of a hook whose call ends with the wait list. */
#define ENQUEUE(function, is_blocking, work, ...)                                                  \
    SUBMIT(function, is_blocking, work);                                                           \
    return submitted(&submission,                                                                  \
                     NEXT(function)(queue, __VA_ARGS__, waits, wait_list, submission.event))

static struct janus_event copy(const char *name, uint8_t direction, int64_t bytes) {
    return (struct janus_event){
        .kind = JANUS_COPY, .name = janus_name(name), .flags = direction, .value = bytes};
}

static struct janus_event fill(const char *name, int64_t bytes) {
    return (struct janus_event){.kind = JANUS_MEMSET, .name = janus_name(name), .value = bytes};
}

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

static cl_int range_kernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                           SIZES offset, SIZES global, SIZES local, WAIT_LIST) {
    ENQUEUE(EnqueueNDRangeKernel, false, launch(kernel, dimensions, global, local), kernel,
            dimensions, offset, global, local);
}

static cl_int task(cl_command_queue queue, cl_kernel kernel, WAIT_LIST) {
    ENQUEUE(EnqueueTask, false, launch(kernel, 1, NULL, &(size_t){1}), kernel);
}

static cl_int read_buffer(cl_command_queue queue, cl_mem buffer, cl_uint blocking, size_t offset,
                          size_t size, void *host, WAIT_LIST) {
    ENQUEUE(EnqueueReadBuffer, blocking, copy("Read buffer", JANUS_DTOH, size), buffer, blocking,
            offset, size, host);
}

static cl_int write_buffer(cl_command_queue queue, cl_mem buffer, cl_uint blocking, size_t offset,
                           size_t size, const void *host, WAIT_LIST) {
    ENQUEUE(EnqueueWriteBuffer, blocking, copy("Write buffer", JANUS_HTOD, size), buffer, blocking,
            offset, size, host);
}

static cl_int copy_buffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset,
                          size_t to_offset, size_t size, WAIT_LIST) {
    ENQUEUE(EnqueueCopyBuffer, false, copy("Copy buffer", JANUS_DTOD, size), from, to, from_offset,
            to_offset, size);
}

static cl_int fill_buffer(cl_command_queue queue, cl_mem buffer, const void *pattern,
                          size_t pattern_size, size_t offset, size_t size, WAIT_LIST) {
    ENQUEUE(EnqueueFillBuffer, false, fill("Fill buffer", size), buffer, pattern, pattern_size,
            offset, size);
}

#define PITCHES size_t row, size_t slice, size_t other_row, size_t other_slice

static cl_int read_rect(cl_command_queue queue, cl_mem buffer, cl_uint blocking, SIZES origin,
                        SIZES host_origin, SIZES region, PITCHES, void *host, WAIT_LIST) {
    ENQUEUE(EnqueueReadBufferRect, blocking, copy("Read buffer", JANUS_DTOH, volume(region)),
            buffer, blocking, origin, host_origin, region, row, slice, other_row, other_slice,
            host);
}

static cl_int write_rect(cl_command_queue queue, cl_mem buffer, cl_uint blocking, SIZES origin,
                         SIZES host_origin, SIZES region, PITCHES, const void *host, WAIT_LIST) {
    ENQUEUE(EnqueueWriteBufferRect, blocking, copy("Write buffer", JANUS_HTOD, volume(region)),
            buffer, blocking, origin, host_origin, region, row, slice, other_row, other_slice,
            host);
}

static cl_int copy_rect(cl_command_queue queue, cl_mem from, cl_mem to, SIZES from_origin,
                        SIZES to_origin, SIZES region, PITCHES, WAIT_LIST) {
    ENQUEUE(EnqueueCopyBufferRect, false, copy("Copy buffer", JANUS_DTOD, volume(region)), from, to,
            from_origin, to_origin, region, row, slice, other_row, other_slice);
}

static cl_int read_image(cl_command_queue queue, cl_mem image, cl_uint blocking, SIZES origin,
                         SIZES region, size_t row, size_t slice, void *host, WAIT_LIST) {
    ENQUEUE(EnqueueReadImage, blocking, copy("Read image", JANUS_DTOH, image_bytes(image, region)),
            image, blocking, origin, region, row, slice, host);
}

static cl_int write_image(cl_command_queue queue, cl_mem image, cl_uint blocking, SIZES origin,
                          SIZES region, size_t row, size_t slice, const void *host, WAIT_LIST) {
    ENQUEUE(EnqueueWriteImage, blocking,
            copy("Write image", JANUS_HTOD, image_bytes(image, region)), image, blocking, origin,
            region, row, slice, host);
}

static cl_int copy_image(cl_command_queue queue, cl_mem from, cl_mem to, SIZES from_origin,
                         SIZES to_origin, SIZES region, WAIT_LIST) {
    ENQUEUE(EnqueueCopyImage, false, copy("Copy image", JANUS_DTOD, image_bytes(from, region)),
            from, to, from_origin, to_origin, region);
}

static cl_int image_to_buffer(cl_command_queue queue, cl_mem image, cl_mem buffer, SIZES origin,
                              SIZES region, size_t offset, WAIT_LIST) {
    ENQUEUE(EnqueueCopyImageToBuffer, false,
            copy("Copy image", JANUS_DTOD, image_bytes(image, region)), image, buffer, origin,
            region, offset);
}

static cl_int buffer_to_image(cl_command_queue queue, cl_mem buffer, cl_mem image, size_t offset,
                              SIZES origin, SIZES region, WAIT_LIST) {
    ENQUEUE(EnqueueCopyBufferToImage, false,
            copy("Copy image", JANUS_DTOD, image_bytes(image, region)), buffer, image, offset,
            origin, region);
}

static cl_int fill_image(cl_command_queue queue, cl_mem image, const void *colour, SIZES origin,
                         SIZES region, WAIT_LIST) {
    ENQUEUE(EnqueueFillImage, false, fill("Fill image", image_bytes(image, region)), image, colour,
            origin, region);
}

static void *map_buffer(cl_command_queue queue, cl_mem buffer, cl_uint blocking, cl_ulong flags,
                        size_t offset, size_t size, WAIT_LIST, cl_int *status) {
    cl_int own_status, *result = status ? status : &own_status;
    SUBMIT(EnqueueMapBuffer, blocking, copy("Map", NO_DIRECTION, size));
    void *host = NEXT(EnqueueMapBuffer)(queue, buffer, blocking, flags, offset, size, waits,
                                        wait_list, submission.event, result);
    submitted(&submission, *result);
    return host;
}

static void *map_image(cl_command_queue queue, cl_mem image, cl_uint blocking, cl_ulong flags,
                       SIZES origin, SIZES region, size_t *row, size_t *slice, WAIT_LIST,
                       cl_int *status) {
    cl_int own_status, *result = status ? status : &own_status;
    SUBMIT(EnqueueMapImage, blocking, copy("Map", NO_DIRECTION, image_bytes(image, region)));
    void *host = NEXT(EnqueueMapImage)(queue, image, blocking, flags, origin, region, row, slice,
                                       waits, wait_list, submission.event, result);
    submitted(&submission, *result);
    return host;
}

static cl_int unmap(cl_command_queue queue, cl_mem memory, void *host, WAIT_LIST) {
    ENQUEUE(EnqueueUnmapMemObject, false, copy("Unmap", NO_DIRECTION, JANUS_UNKNOWN_BYTES), memory,
            host);
}

static cl_int migrate(cl_command_queue queue, cl_uint count, const cl_mem *memories, cl_ulong flags,
                      WAIT_LIST) {
    ENQUEUE(EnqueueMigrateMemObjects, false, copy("Migrate", NO_DIRECTION, JANUS_UNKNOWN_BYTES),
            count, memories, flags);
}

static cl_int svm_copy(cl_command_queue queue, cl_uint blocking, void *to, const void *from,
                       size_t size, WAIT_LIST) {
    ENQUEUE(EnqueueSVMMemcpy, blocking, copy("Copy SVM", NO_DIRECTION, size), blocking, to, from,
            size);
}

static cl_int svm_fill(cl_command_queue queue, void *to, const void *pattern, size_t pattern_size,
                       size_t size, WAIT_LIST) {
    ENQUEUE(EnqueueSVMMemFill, false, fill("Fill SVM", size), to, pattern, pattern_size, size);
}

static cl_int svm_map(cl_command_queue queue, cl_uint blocking, cl_ulong flags, void *address,
                      size_t size, WAIT_LIST) {
    ENQUEUE(EnqueueSVMMap, blocking, copy("Map", NO_DIRECTION, size), blocking, flags, address,
            size);
}

static cl_int svm_unmap(cl_command_queue queue, void *address, WAIT_LIST) {
    ENQUEUE(EnqueueSVMUnmap, false, copy("Unmap", NO_DIRECTION, JANUS_UNKNOWN_BYTES), address);
}

void hook_enqueues(void) {
    HOOK(EnqueueNDRangeKernel, range_kernel);
    HOOK(EnqueueTask, task);
    HOOK(EnqueueReadBuffer, read_buffer);
    HOOK(EnqueueWriteBuffer, write_buffer);
    HOOK(EnqueueCopyBuffer, copy_buffer);
    HOOK(EnqueueFillBuffer, fill_buffer);
    HOOK(EnqueueReadBufferRect, read_rect);
    HOOK(EnqueueWriteBufferRect, write_rect);
    HOOK(EnqueueCopyBufferRect, copy_rect);
    HOOK(EnqueueReadImage, read_image);
    HOOK(EnqueueWriteImage, write_image);
    HOOK(EnqueueCopyImage, copy_image);
    HOOK(EnqueueCopyImageToBuffer, image_to_buffer);
    HOOK(EnqueueCopyBufferToImage, buffer_to_image);
    HOOK(EnqueueFillImage, fill_image);
    HOOK(EnqueueMapBuffer, map_buffer);
    HOOK(EnqueueMapImage, map_image);
    HOOK(EnqueueUnmapMemObject, unmap);
    HOOK(EnqueueMigrateMemObjects, migrate);
    HOOK(EnqueueSVMMemcpy, svm_copy);
    HOOK(EnqueueSVMMemFill, svm_fill);
    HOOK(EnqueueSVMMap, svm_map);
    HOOK(EnqueueSVMUnmap, svm_unmap);
}
