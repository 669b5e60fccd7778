/* janusmon.h: annotations for C99 and C++ programs. docs/python-api.md describes them.
 *
 * There is nothing to link (before glibc 2.34, add -ldl). Under janus the first call finds the
 * agent; otherwise every call does nothing. All are thread-safe, and names are UTF-8 and are
 * copied. Define JANUSMON_DISABLE to compile them out. */
#ifndef JANUSMON_H
#define JANUSMON_H

#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/auxv.h>

#define JANUSMON_UNKNOWN (-1) /* for bytes and flops */

enum janusmon_direction {
    JANUSMON_HTOD = 1,
    JANUSMON_DTOH,
    JANUSMON_DTOD,
    JANUSMON_HTOH,
    JANUSMON_PTOP
};

/* Every later janusmon exports this table unchanged. Call the functions below instead. */
struct janusmon_api_1 {
    void (*push)(const char *);
    void (*pop)(void);
    void (*mark)(const char *);
    void (*counter)(const char *, double);
    void (*step)(void);
    int64_t (*now_ns)(void);
    void (*kernel)(const char *, const char *, const char *, int64_t, int64_t, int64_t, int64_t);
    void (*transfer)(const char *, const char *, int, int64_t, int64_t, int64_t);
};

static inline const struct janusmon_api_1 *janusmon_find_(void) {
#ifdef JANUSMON_DISABLE
    return 0;
#else
    static const struct janusmon_api_1 *found;
    static int searched;
    if (!__atomic_load_n(&searched, __ATOMIC_ACQUIRE)) {
        int saved = errno;
        /* A set-uid program must not load a library that its caller names. */
        const char *path = getauxval(AT_SECURE) ? 0 : getenv("JANUS_CORE_LIBRARY");
        void *core = path && *path ? dlopen(path, RTLD_NOW) : 0;
        void *table = core ? dlsym(core, "janusmon_api_1_table") : 0;
        __atomic_store_n(&found, (const struct janusmon_api_1 *)table, __ATOMIC_RELAXED);
        __atomic_store_n(&searched, 1, __ATOMIC_RELEASE);
        errno = saved;
    }
    return __atomic_load_n(&found, __ATOMIC_RELAXED);
#endif
}

/* Begin a range on this thread, and end the latest one. */
static inline void janusmon_push(const char *name) {
    if (janusmon_find_())
        janusmon_find_()->push(name);
}

static inline void janusmon_pop(void) {
    if (janusmon_find_())
        janusmon_find_()->pop();
}

static inline void janusmon_end_scope_(int *unused) {
    (void)unused;
    janusmon_pop();
}

#define JANUSMON_JOIN_(a, b) a##b
#define JANUSMON_NAME_(number) JANUSMON_JOIN_(janusmon_scope_, number)

/* A range from here to the end of the block, however it is left. */
#define JANUSMON_SCOPE(name)                                                                       \
    int JANUSMON_NAME_(__COUNTER__) __attribute__((cleanup(janusmon_end_scope_), unused)) =        \
        (janusmon_push(name), 0)

static inline void janusmon_mark(const char *name) {
    if (janusmon_find_())
        janusmon_find_()->mark(name);
}

static inline void janusmon_counter(const char *name, double value) {
    if (janusmon_find_())
        janusmon_find_()->counter(name, value);
}

/* The boundary between two iterations. */
static inline void janusmon_step(void) {
    if (janusmon_find_())
        janusmon_find_()->step();
}

/* CLOCK_MONOTONIC, the clock of the two calls below; 0 when the program is not monitored. */
static inline int64_t janusmon_now_ns(void) {
    return janusmon_find_() ? janusmon_find_()->now_ns() : 0;
}

/* Work that has ended. A null device is "cpu", and a null stream is "default". */
static inline void janusmon_record_kernel(const char *device, const char *stream, const char *name,
                                          int64_t start_ns, int64_t end_ns, int64_t bytes,
                                          int64_t flops) {
    if (janusmon_find_())
        janusmon_find_()->kernel(device, stream, name, start_ns, end_ns, bytes, flops);
}

static inline void janusmon_record_transfer(const char *device, const char *stream,
                                            enum janusmon_direction direction, int64_t start_ns,
                                            int64_t end_ns, int64_t bytes) {
    if (janusmon_find_())
        janusmon_find_()->transfer(device, stream, (int)direction, start_ns, end_ns, bytes);
}

#endif
