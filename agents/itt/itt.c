/* A collector for Intel's Instrumentation and Tracing Technology (ITT) API, which PyTorch, oneDNN
 * and ittapi call.
 *
 * A client loads the library that INTEL_LIBITTNOTIFY64 names. Because this one has
 * __itt_api_version and no __itt_api_init, the client looks up each function by name and does
 * without those that are missing. The structures are those of ittnotify.h. */
#include <stdlib.h>
#include <string.h>

#include "operators.h"

struct id {
    unsigned long long parts[3];
};

struct domain {
    volatile int enabled;
    const char *text;
    void *reserved[4];
    /* Ours from here on. */
    bool pytorch;
    uint32_t attrs;
};

struct string {
    const char *text;
    void *reserved[3];
    /* Ours from here on. */
    struct janus_operator op;
};

/* Handles are kept by the id of their text, since PyTorch asks again for every operator. */
#define MAX_IDS (1u << 17)
static _Atomic(void *) domains[MAX_IDS], strings[MAX_IDS];

static _Atomic(void *) *place_of(_Atomic(void *) *table, const char *text) {
    uint32_t id = janus_label(text, strlen(text));
    return &table[id < MAX_IDS ? id : JANUS_OVERFLOW];
}

/* Publishes a copy of a handle, with a copy of its text, unless another thread was first. */
static void *publish(_Atomic(void *) *place, const void *handle, size_t size, size_t text_offset,
                     const char *text) {
    char *made = malloc(size + strlen(text) + 1);
    void *first = NULL;
    if (!made)
        return NULL;
    memcpy(made, handle, size);
    text = strcpy(made + size, text);
    memcpy(made + text_offset, &text, sizeof text);
    if (atomic_compare_exchange_strong(place, &first, made))
        return made;
    free(made);
    return first;
}

JANUS_EXPORT const char *__itt_api_version(void) { return "janusmon"; }

JANUS_EXPORT struct domain *__itt_domain_create(const char *text) {
    text = text ? text : "";
    _Atomic(void *) *place = place_of(domains, text);
    if (*place)
        return *place;
    int64_t name = janus_label(text, strlen(text));
    struct domain domain = {
        .enabled = janus_metrics() != 0,
        .pytorch = !strcmp(text, "PyTorch"),
        .attrs = janus_fields(JANUS_ATTRS, janus_name("$domain"), &name, 1),
    };
    return publish(place, &domain, sizeof domain, offsetof(struct domain, text), text);
}

JANUS_EXPORT struct string *__itt_string_handle_create(const char *text) {
    text = text ? text : "";
    _Atomic(void *) *place = place_of(strings, text);
    if (*place)
        return *place;
    struct string string = {.op = janus_operator_named(text)};
    return publish(place, &string, sizeof string, offsetof(struct string, text), text);
}

static struct janus_event begin_now(enum janus_kind kind, const struct domain *domain,
                                    const struct string *name) {
    bool wanted = name && janus_metrics() & (JANUS_METRIC_RANGES | JANUS_METRIC_OPS);
    int64_t now_ns = janus_now();
    return (struct janus_event){.kind = wanted ? (uint8_t)kind : 0,
                                .name = name ? name->op.name : 0,
                                .attrs = domain->attrs,
                                .start_ns = now_ns,
                                .end_ns = now_ns};
}

#define UNUSED __attribute__((unused))

JANUS_EXPORT void __itt_task_begin(const struct domain *domain, UNUSED struct id task,
                                   UNUSED struct id parent, const struct string *name) {
    if (domain->pytorch && name) {
        janus_push_operator(domain, name->op);
        return;
    }
    struct janus_event event = begin_now(JANUS_RANGE, domain, name);
    janus_push(domain, &event);
}

/* It has no name to show, but its end must not end another task. */
JANUS_EXPORT void __itt_task_begin_fn(const struct domain *domain, struct id task, struct id parent,
                                      UNUSED void *function) {
    __itt_task_begin(domain, task, parent, NULL);
}

JANUS_EXPORT void __itt_task_end(const struct domain *domain) { janus_pop_operator(domain); }

/* An overlapped task is known by its id, so it gets a stack of its own. It must end on the thread
 * that began it. The odd number cannot be a domain's address. */
static const void *stack_of(struct id task) {
    uint64_t mixed = 0;
    for (int part = 0; part < 3; part++)
        mixed = (mixed ^ task.parts[part]) * 0x9E3779B97F4A7C15u;
    return (const void *)(uintptr_t)(mixed << 1 | 1);
}

JANUS_EXPORT void __itt_task_begin_overlapped(const struct domain *domain, struct id task,
                                              UNUSED struct id parent, const struct string *name) {
    struct janus_event event = begin_now(JANUS_RANGE, domain, name);
    janus_push(stack_of(task), &event);
}

JANUS_EXPORT void __itt_task_end_overlapped(UNUSED const struct domain *domain, struct id task) {
    janus_pop(stack_of(task));
}

JANUS_EXPORT void __itt_marker(const struct domain *domain, UNUSED struct id marker,
                               const struct string *name, UNUSED int scope) {
    struct janus_event event = begin_now(JANUS_MARK, domain, name);
    if (event.kind)
        janus_emit(&event);
}
