/* Finds the process's Level Zero loader and PTI. A second PTI would time everything a second time,
 * so the program's own comes first. */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "adapter.h"

#define ITT_VARIABLE "INTEL_LIBITTNOTIFY64"

struct level_zero ze;
struct pti pti;

static const char *const pti_names[] = {"libpti_view.so.1", "libpti_view.so.0"};

const char *problem(const char *format, ...) {
    static char text[PATH_MAX + 512];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    return text;
}

const char *load_level_zero(void) {
    void *handle = dlopen("libze_loader.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (!handle)
        return problem("the Level Zero loader does not load (%s)", dlerror());
    bool whole = true;
#define FIND_ZE(name, ...) whole &= (ze.name = dlsym(handle, "ze" #name)) != NULL;
    L0_FUNCTIONS(FIND_ZE)
    dlerror();
    return whole ? NULL : "the Level Zero loader is too old for PTI; install a newer libze1";
}

struct search {
    char loaded[PATH_MAX], beside_sycl[PATH_MAX];
};

static int look_at(struct dl_phdr_info *object, UNUSED size_t size, void *data) {
    struct search *search = data;
    const char *path = object->dlpi_name, *name = basename(path);
    if (!strncmp(name, "libpti_view.so", strlen("libpti_view.so")))
        return snprintf(search->loaded, PATH_MAX, "%s", path);
    if (strncmp(name, "libsycl.so", strlen("libsycl.so")))
        return 0;
    for (size_t at = 0; !*search->beside_sycl && at < COUNT(pti_names); at++) {
        snprintf(search->beside_sycl, PATH_MAX, "%.*s%s", (int)(name - path), path, pti_names[at]);
        if (access(search->beside_sycl, R_OK))
            *search->beside_sycl = 0;
    }
    return 0;
}

/* NULL leaves it to the library path. */
static const char *choose(void) {
    static struct search search;
    const char *named = getenv("JANUS_PTI");
    if (dl_iterate_phdr(look_at, &search))
        return search.loaded;
    return named && *named ? named : *search.beside_sycl ? search.beside_sycl : NULL;
}

/* As it loads, PTI makes itself the ITT collector of the program and its children. */
static void *open_pti(const char *path) {
    bool had_collector = getenv(ITT_VARIABLE);
    void *handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!had_collector)
        unsetenv(ITT_VARIABLE);
    return handle;
}

const char *load_pti(void) {
    const char *path = choose();
    void *handle = path ? open_pti(path) : NULL;
    if (path && !handle)
        return problem("PTI does not load (%s); its folder may need to be in LD_LIBRARY_PATH",
                       dlerror());
    for (size_t at = 0; !handle && at < COUNT(pti_names); at++)
        handle = open_pti(path = pti_names[at]);
    bool whole = handle;
#define FIND_PTI(name, ...) whole = whole && (pti.name = dlsym(handle, "pti" #name));
    PTI_FUNCTIONS(FIND_PTI)
    dlerror();
    if (!handle)
        return "PTI was not found; `pip install intel-pti` in the program's environment, or set "
               "JANUS_PTI to the path of a libpti_view.so";
    if (!whole)
        return problem("%s is not PTI 0.12 or later", path);
    const char *(*version)(void) = dlsym(handle, "ptiVersionString");
    unsigned major = 0, minor = 0;
    if (version)
        sscanf(version(), "%u.%u", &major, &minor);
    pti.is_early = !major;
    pti.is_fragile = !major && minor < 17;
    dlerror();
    pti.path = strdup(path);
    return pti.path ? NULL : "there is no memory";
}
