/* The little of Level Zero's ABI that the adapter needs. A test holds it to Intel's headers. */
#ifndef JANUS_XPU_LEVEL_ZERO_H
#define JANUS_XPU_LEVEL_ZERO_H

#include <stdint.h>

#define L0_CONSTANTS(X)                                                                            \
    X(RESULT_NOT_READY, 1)                                                                         \
    X(RESULT_ERROR_DEVICE_LOST, 0x70000001)                                                        \
    X(INIT_FLAG_GPU_ONLY, 1)                                                                       \
    X(DEVICE_TYPE_GPU, 1)                                                                          \
    X(DEVICE_PROPERTY_FLAG_INTEGRATED, 1)                                                          \
    X(STRUCTURE_TYPE_DEVICE_PROPERTIES, 0x3)                                                       \
    X(STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES, 0x7)                                                \
    X(STRUCTURE_TYPE_CONTEXT_DESC, 0xd)                                                            \
    X(STRUCTURE_TYPE_COMMAND_QUEUE_DESC, 0xe)                                                      \
    X(STRUCTURE_TYPE_PCI_EXT_PROPERTIES, 0x10008)

#define L0_CONSTANT(name, value) L0_##name = value,
enum { L0_CONSTANTS(L0_CONSTANT) };

#define UUID_BYTES 16

struct l0_header {
    uint32_t type;
    void *next;
};

struct l0_device_properties {
    struct l0_header header;
    uint32_t type, vendor, model, flags;
    uint8_t unread[64];
    uint8_t uuid[UUID_BYTES];
    char name[256];
};

struct l0_pci_properties {
    struct l0_header header;
    uint32_t domain, bus, device, function;
    uint8_t unread[16];
};

struct l0_memory_properties {
    struct l0_header header;
    uint8_t unread[16];
    uint64_t bytes;
    char name[256];
};

/* Of a context or a command queue. Zeros ask for the defaults of both. */
struct l0_description {
    struct l0_header header;
    uint32_t settings[5];
};

/* Each returns 0 or an error. Handles are `void *`. */
#define L0_FUNCTIONS(X)                                                                            \
    X(Init, uint32_t)                                                                              \
    X(DriverGet, uint32_t *, void **)                                                              \
    X(DriverGetApiVersion, void *, uint32_t *)                                                     \
    X(DeviceGet, void *, uint32_t *, void **)                                                      \
    X(DeviceGetSubDevices, void *, uint32_t *, void **)                                            \
    X(DeviceGetProperties, void *, struct l0_device_properties *)                                  \
    X(DeviceGetMemoryProperties, void *, uint32_t *, struct l0_memory_properties *)                \
    X(DevicePciGetPropertiesExt, void *, struct l0_pci_properties *)                               \
    X(ContextCreate, void *, const struct l0_description *, void **)                               \
    X(CommandListCreateImmediate, void *, void *, const struct l0_description *, void **)          \
    X(CommandListHostSynchronize, void *, uint64_t)

#endif
