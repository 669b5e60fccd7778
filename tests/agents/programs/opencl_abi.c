/* Compiles only if the layer's constants, slots and signatures are Khronos's. Prints how many. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <stdio.h>

#include "api.h"
#include "usm.h"

#define CHECK_CONSTANT(name, value)                                                                \
    _Static_assert(CL_##name == (value), #name);                                                   \
    checked++;
#define CHECK_FUNCTION(slot, result, name, ...)                                                    \
    _Static_assert(offsetof(cl_icd_dispatch, cl##name) == (slot) * sizeof(void *), #name);         \
    _Static_assert(__builtin_types_compatible_p(name##_fn, cl_api_cl##name), #name);               \
    checked++;
#define ENQUEUE(slot, name, is_blocking, work, parameters, arguments)                              \
    DECLARE_FUNCTION(slot, cl_int, name, cl_command_queue, UNPACK parameters, WAIT_LIST)           \
    CHECK_FUNCTION(slot, cl_int, name)
#define CHECK_EXTENSION(result, name, ...)                                                         \
    _Static_assert(__builtin_types_compatible_p(name##_fn, __typeof__(&cl##name)), #name);         \
    checked++;

_Static_assert(CL_MEM_TYPE_HOST_INTEL - CL_MEM_TYPE_UNKNOWN_INTEL == USM_HOST, "host");
_Static_assert(CL_MEM_TYPE_DEVICE_INTEL - CL_MEM_TYPE_UNKNOWN_INTEL == USM_DEVICE, "device");
_Static_assert(CL_MEM_TYPE_SHARED_INTEL - CL_MEM_TYPE_UNKNOWN_INTEL == USM_SHARED, "shared");

int main(void) {
    int checked = 0;
    CONSTANTS(CHECK_CONSTANT)
    FUNCTIONS(CHECK_FUNCTION)
    USM_FUNCTIONS(CHECK_EXTENSION)
#include "enqueues.h"
    printf("%d\n", checked);
}
