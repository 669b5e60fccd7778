/* Finds a library that the program has loaded. Wheels rename theirs, so a soname will not do. */
#ifndef JANUS_ROCM_LOADED_H
#define JANUS_ROCM_LOADED_H

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "janus.h"

struct search {
    const char *stem;
    char path[PATH_MAX];
};

/* After the stem comes ".so", or the hash that a wheel adds, but not a word such as "-roctx". */
static inline int match_library(struct dl_phdr_info *object, UNUSED size_t size, void *data) {
    struct search *search = data;
    const char *name = basename(object->dlpi_name);
    if (strncmp(name, search->stem, strlen(search->stem)))
        return 0;
    name += strlen(search->stem);
    if (*name == '-')
        name += 1 + strspn(name + 1, "0123456789abcdef");
    return !strncmp(name, ".so", 3) && snprintf(search->path, PATH_MAX, "%s", object->dlpi_name);
}

/* A handle that is never closed, or NULL. */
static inline void *loaded_library(const char *stem) {
    struct search search = {.stem = stem};
    return dl_iterate_phdr(match_library, &search) ? dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD)
                                                   : NULL;
}

#endif
