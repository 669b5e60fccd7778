/* Intel's unified shared memory (USM), which OpenCL and Level Zero sort into the same four types.
 */
#ifndef JANUS_USM_H
#define JANUS_USM_H

#include "layout.h"

/* Plain memory is the program's own, which the driver did not allocate. */
enum usm_type { USM_PLAIN, USM_HOST, USM_DEVICE, USM_SHARED };

/* Shared memory is wherever the driver last put it, so a copy of it has no known direction. */
static inline uint8_t usm_copy_flags(uint32_t from, uint32_t to) {
    if (from >= USM_SHARED || to >= USM_SHARED)
        return 0;
    if (from == USM_DEVICE && to == USM_DEVICE)
        return JANUS_DTOD;
    uint8_t direction = from == USM_DEVICE ? JANUS_DTOH
                        : to == USM_DEVICE ? JANUS_HTOD
                                           : JANUS_HTOH;
    return direction | (from == USM_PLAIN || to == USM_PLAIN ? JANUS_PAGEABLE : JANUS_PINNED);
}

#endif
