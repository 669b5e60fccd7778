/* The little of PTI's ABI that the adapter needs. Its wheels have no headers, so the tests check
 * this by what real releases write. From 0.12 to 1.2, records have only grown at their ends. */
#ifndef JANUS_XPU_PTI_H
#define JANUS_XPU_PTI_H

#include <stddef.h>

#include "level_zero.h"

enum { PTI_NOT_IMPLEMENTED = 2, PTI_NO_CALLBACKS_SET = 4 };

/* A record's first 32 bits. Each kind is a view, which is enabled on its own. */
enum pti_view {
    PTI_KERNEL = 1,
    PTI_CPU_KERNEL = 2,
    PTI_CALL = 3,
    PTI_COPY = 8,
    PTI_FILL = 9,
    PTI_PEER_COPY = 10,
};

#define PTI_LEVEL_ZERO 1 /* the group of its calls */

/* Work is appended to a command list. If that is immediate, it is submitted at the same time. */
struct pti_work {
    uint32_t correlation, thread;
    uint64_t append_ns, start_ns, end_ns, submit_ns;
};

struct pti_kernel {
    uint32_t view;
    void *queue, *context;
    const char *name, *file;
    uint64_t line, id;
    uint32_t correlation, thread;
    char pci[16];
    uint8_t uuid[UUID_BYTES];
    uint64_t append_ns, start_ns, end_ns, submit_ns;
};

/* `from` and `to` are types of USM. The UUID is zeros if neither is a device's memory. */
struct pti_copy {
    uint32_t view, route, from, to;
    void *queue, *context;
    const char *name;
    char pci[16];
    uint8_t uuid[UUID_BYTES];
    uint64_t id;
    struct pti_work work;
    uint64_t bytes;
};

struct pti_peer_copy {
    uint32_t view, route, from, to;
    void *queue, *context;
    const char *name;
    char from_pci[16], to_pci[16];
    uint8_t from_uuid[UUID_BYTES], to_uuid[UUID_BYTES];
    uint64_t id;
    struct pti_work work;
    uint64_t bytes;
};

struct pti_fill {
    uint32_t view, type;
    void *queue, *context;
    const char *name;
    char pci[16];
    uint8_t uuid[UUID_BYTES];
    uint64_t id;
    struct pti_work work;
    uint64_t bytes;
};

struct pti_call {
    uint32_t view;
    uint64_t start_ns, end_ns;
    uint32_t group, function, process, thread, correlation, result;
};

/* Each returns 0 or an error. */
#define PTI_FUNCTIONS(X)                                                                           \
    X(ViewSetCallbacks, void (*)(uint8_t **, size_t *), void (*)(uint8_t *, size_t, size_t))       \
    X(ViewSetTimestampCallback, uint64_t (*)(void))                                                \
    X(ViewGPULocalAvailable, void)                                                                 \
    X(ViewEnable, uint32_t)                                                                        \
    X(ViewDisable, uint32_t)                                                                       \
    X(ViewGetApiIdName, uint32_t, uint32_t, const char **)                                         \
    X(ViewEnableDriverApi, uint32_t, uint32_t, uint32_t)                                           \
    X(ViewGetNextRecord, uint8_t *, size_t, uint8_t **)                                            \
    X(FlushAllViews, void)

#endif
