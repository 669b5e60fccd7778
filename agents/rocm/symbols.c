/* Kernels' names by id. The SDK gives each once, as its code is loaded, and frees it at unloading,
 * when its records may be yet to come. Most are never launched, so none is interned here. */
#include "symbols.h"

#include <stdlib.h>
#include <string.h>

#define PAGE 4096
#define PAGES 1024 /* ids count up from 1 */
#define SUFFIX ".kd"

/* Pages and symbols are set once and never freed, so nothing needs a lock. */
typedef _Atomic(struct symbol *) page[PAGE];
static _Atomic(page *) pages[PAGES];

static page *page_for(uint64_t kernel) {
    page *found = pages[kernel / PAGE], *fresh = found ? NULL : calloc(1, sizeof *fresh);
    if (fresh && atomic_compare_exchange_strong(&pages[kernel / PAGE], &found, fresh))
        return fresh;
    free(fresh);
    return found;
}

void on_symbol(struct sdk_callback record, UNUSED uint64_t *kept, UNUSED void *data) {
    const struct sdk_symbol *given = record.payload;
    if (record.phase != SDK_ENTER || record.operation != SDK_KERNEL_SYMBOL ||
        given->size < sizeof *given || !given->name || given->kernel >= PAGE * PAGES)
        return;
    /* With the suffix, a name demangles to "... [clone .kd]". */
    size_t length = strnlen(given->name, JANUS_TEXT_MAX), cut = strlen(SUFFIX);
    if (length > cut && !memcmp(given->name + length - cut, SUFFIX, cut))
        length -= cut;
    page *place = page_for(given->kernel);
    struct symbol *symbol = place ? calloc(1, sizeof *symbol + length + 1) : NULL, *none = NULL;
    if (!symbol)
        return;
    symbol->registers = given->vector_registers + given->accumulation_registers;
    memcpy(symbol->text, given->name, length);
    if (!atomic_compare_exchange_strong(&(*place)[given->kernel % PAGE], &none, symbol))
        free(symbol);
}

const struct symbol *symbol_of(uint64_t kernel) {
    static const struct symbol unnamed = {0, "(unnamed kernel)"};
    page *place = kernel < PAGE * PAGES ? pages[kernel / PAGE] : NULL;
    const struct symbol *symbol = place ? (*place)[kernel % PAGE] : NULL;
    return symbol ? symbol : &unnamed;
}
