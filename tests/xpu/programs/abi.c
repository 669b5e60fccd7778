/* Compiles only if the adapter's declarations of Level Zero are Intel's. */
#include <level_zero/ze_api.h>
#include <stddef.h>

#include "level_zero.h"

#define CONSTANT(name, value) _Static_assert(ZE_##name == (value), #name);
L0_CONSTANTS(CONSTANT)

#define SAME(ours, field, theirs, their_field)                                                     \
    _Static_assert(offsetof(struct l0_##ours, field) == offsetof(ze_##theirs##_t, their_field) &&  \
                       sizeof(struct l0_##ours){0}.field ==                                        \
                           sizeof(ze_##theirs##_t){0}.their_field &&                               \
                       sizeof(struct l0_##ours) >= sizeof(ze_##theirs##_t),                        \
                   #field);

SAME(device_properties, header.type, device_properties, stype)
SAME(device_properties, header.next, device_properties, pNext)
SAME(device_properties, type, device_properties, type)
SAME(device_properties, flags, device_properties, flags)
SAME(device_properties, uuid, device_properties, uuid)
SAME(device_properties, name, device_properties, name)
SAME(pci_properties, domain, pci_ext_properties, address.domain)
SAME(pci_properties, bus, pci_ext_properties, address.bus)
SAME(pci_properties, device, pci_ext_properties, address.device)
SAME(pci_properties, function, pci_ext_properties, address.function)
SAME(memory_properties, bytes, device_memory_properties, totalSize)
SAME(description, header.type, context_desc, stype)
SAME(description, header.type, command_queue_desc, stype)
_Static_assert(sizeof(struct l0_memory_properties) == sizeof(ze_device_memory_properties_t),
               "they are passed as an array");
