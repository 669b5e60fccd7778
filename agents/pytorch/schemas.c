/* Knows PyTorch's own operators by the address of their schema. Reading a name means following
 * two pointers into memory that the last large operator has pushed out of the caches.
 *
 * Only schemas of aten:: are kept. Another library's may be freed, and its address used again. */
#include <string.h>

#include "hash.h"
#include "parts.h"

#define LINES 128
#define WAYS 4
#define BEING_WRITTEN 1

/* Each is written once. An operator that finds its line full is known by its name. */
static _Alignas(64) struct known {
    _Atomic uintptr_t schema;
    struct janus_operator op;
} table[LINES][WAYS];

static struct janus_operator learn(const struct record *record, uintptr_t schema,
                                   struct known *place) {
    const char *text = library.name(record);
    struct janus_operator op = janus_operator_named(text);
    if (place && schema != (uintptr_t)text && !strncmp(text, "aten::", 6) &&
        atomic_compare_exchange_strong(&place->schema, &(uintptr_t){0}, BEING_WRITTEN)) {
        place->op = op;
        atomic_store_explicit(&place->schema, schema, RELEASE);
    }
    return op;
}

struct janus_operator operator_of(const struct record *record) {
    if (!offsets.schema)
        return learn(record, 0, NULL);
    uintptr_t schema = *(const uintptr_t *)((const char *)record + offsets.schema);
    struct known *line = table[janus_mix(schema) % LINES];
    for (struct known *each = line; each < line + WAYS; each++) {
        uintptr_t held = atomic_load_explicit(&each->schema, ACQUIRE);
        if (!held)
            return learn(record, schema, each);
        if (held == schema)
            return each->op;
    }
    return learn(record, schema, NULL);
}
