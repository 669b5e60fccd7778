#ifndef JANUS_ROCM_SYMBOLS_H
#define JANUS_ROCM_SYMBOLS_H

#include "sdk.h"

struct symbol {
    uint32_t registers;
    char text[];
};

sdk_on_callback on_symbol;

/* Never NULL: a kernel that was not announced has a name that says so, and no registers. */
const struct symbol *symbol_of(uint64_t kernel);

#endif
