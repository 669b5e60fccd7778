/* What this adapter uses of libtorch_cpu.so and libc10.so, as ATen/record_function.h and
 * ATen/core/ivalue.h declare it. Nothing here may be called before rehearsal.c or a release's
 * number has vouched for it, and no offset is used until trial.c has found it. */
#ifndef JANUS_PYTORCH_LIBRARY_H
#define JANUS_PYTORCH_LIBRARY_H

#include "janus.h"

struct record; /* at::RecordFunction */

/* c10::IValue */
struct value {
    union {
        int64_t integer;
        double real;
        uint8_t boolean;
        const char *object;
    };
    uint32_t tag;
};

#define SCOPES 10

/* at::RecordFunctionCallback, which is passed by value. A later release may read on past its end.
 */
struct callback {
    void *(*start)(void *result, const struct record *record);
    void (*end)(const struct record *record, void *context);
    double probability;
    bool scopes[SCOPES], needs_inputs, zeros[93];
};

/* Defines `name`, a start function that calls `body(record)`. Its result is a null unique_ptr,
 * which C++ returns through a hidden pointer: the first argument, or on Arm register x8. */
#if defined(__aarch64__)
#define START_FUNCTION(name, body)                                                                 \
    __attribute__((used)) void name##_body(const struct record *record) { body(record); }          \
    __attribute__((visibility("hidden"))) void *name(void *, const struct record *);               \
    __asm__(".pushsection .text\n.balign 4\n.globl " #name "\n.hidden " #name "\n" #name ":\n"     \
            "hint 34\nstr xzr, [x8]\nb " #name "_body\n.popsection");
#else
#define START_FUNCTION(name, body)                                                                 \
    static void *name(void *result, const struct record *record) {                                 \
        body(record);                                                                              \
        *(void **)result = NULL;                                                                   \
        return result;                                                                             \
    }
#endif

extern struct library {
    uint64_t (*add_global)(struct callback callback);
    uint64_t (*add_on_thread)(struct callback callback);
    void (*remove)(uint64_t handle);
    const char *(*name)(const struct record *record);
    size_t (*input_count)(const struct record *record);
    uint64_t (*thread_id)(void);
    /* These may be missing. */
    const char *undefined_tensor;
    void *(*allocate)(size_t bytes);
    void (*free)(void *address);
} library;

#define ALLOCATE_SYMBOL "_ZN3c109alloc_cpuEm"
#define FREE_SYMBOL "_ZN3c108free_cpuEPv"

/* Offsets in bytes, or 0 where the trial found none. */
extern struct offsets {
    size_t sequence, forward_thread, inputs; /* in a record */
    size_t schema;                           /* in a record: its schema, or else its name's text */
    size_t elements;                         /* in a list: its first and its end */
    size_t rank, type;                       /* in a tensor */
    struct {
        uint32_t tensor, integer, real, boolean, list;
    } tags;
} offsets;

/* Sizes follow a tensor's rank, and then strides. With more than this, a pointer to both does. */
#define INLINE_RANK 5

/* Whether the program has the libraries, with all that a callback needs. */
bool open_library(void);
void *library_symbol(const char *name);

/* A callback for ranges, which any thread may end, or else for all other records. */
struct callback callback_for(bool ranges, bool needs_inputs);

#endif
