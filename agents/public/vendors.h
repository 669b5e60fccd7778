/* What the adapters of the GPU vendors' tracing libraries share. Private to janusmon. */
#ifndef JANUS_VENDORS_H
#define JANUS_VENDORS_H

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include "janus.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define MILLISECOND INT64_C(1000000)
#define SECOND (1000 * MILLISECOND)

static inline int64_t unless_zero(uint64_t value) { return value ? (int64_t)value : JANUS_ABSENT; }

__attribute__((format(printf, 1, 2))) static inline void warn(const char *format, ...) {
    char text[PATH_MAX + 512];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    janus_notice(true, text);
}

static inline uint32_t memcpy_name(uint8_t direction) {
    static const char *const names[] = {"Memcpy",      "Memcpy HtoD", "Memcpy DtoH",
                                        "Memcpy DtoD", "Memcpy HtoH", "Memcpy PtoP"};
    return janus_name(names[direction]);
}

static inline uint64_t timestamp(void) { return (uint64_t)janus_now(); }

/* CUPTI's and PTI's own clock, which their other clients count on, an early Kineto among them.
 * A registered clock cannot be removed. */
static inline uint64_t wall_timestamp(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)(now.tv_sec * SECOND + now.tv_nsec);
}

#endif
