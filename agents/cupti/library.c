/* Finds the process's libcupti. A second copy would be a second CUPTI, and one that we load is
 * the one that the program gets when it later asks for the same soname: so its own comes first. */
#include "library.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OLDEST_VERSION 18 /* what CUPTI 12.0 calls itself */

struct library cupti;
void *libcuda;

struct search {
    int driver_major;
    char loaded[PATH_MAX], wheel[PATH_MAX];
};

const char *result_text(CUptiResult result) {
    const char *text = NULL;
    return !cupti.GetResultString(result, &text) && text ? text : "an unknown error";
}

/* `object` is a loaded library. If pip installed it, NVIDIA's wheels are in the same folder. */
static void look_for_wheel(const char *object, struct search *search) {
    static const struct {
        int major;
        const char *path;
    } wheels[] = {{13, "nvidia/cu13/lib/libcupti.so.13"},
                  {12, "nvidia/cuda_cupti/lib/libcupti.so.12"}};
    static const char packages[] = "-packages/";
    /* The agent's own libraries say where janusmon is installed, not where the program is. */
    const char *found = strstr(object, "-packages/janusmon/") ? NULL : strstr(object, packages);
    for (size_t at = 0; found && !*search->wheel && at < COUNT(wheels); at++) {
        int length = (int)(found - object + strlen(packages));
        snprintf(search->wheel, PATH_MAX, "%.*s%s", length, object, wheels[at].path);
        if (wheels[at].major > search->driver_major || access(search->wheel, R_OK))
            *search->wheel = 0;
    }
}

static int look_at(struct dl_phdr_info *object, UNUSED size_t size, void *data) {
    struct search *search = data;
    const char *name = basename(object->dlpi_name);
    /* A wheel that bundles it puts a hash in the name. */
    if (!strncmp(name, "libcupti.so", 11) || !strncmp(name, "libcupti-", 9))
        return snprintf(search->loaded, PATH_MAX, "%s", object->dlpi_name);
    look_for_wheel(object->dlpi_name, search);
    return 0;
}

static const char *variable(const char *name) {
    const char *value = janus_setting(name);
    return value && *value ? value : NULL;
}

static const char *choose(int driver_major) {
    static struct search search;
    if (variable("JANUS_CUPTI"))
        return variable("JANUS_CUPTI");
    search.driver_major = driver_major;
    if (dl_iterate_phdr(look_at, &search))
        return search.loaded;
    return *search.wheel ? search.wheel : variable("JANUS_CUPTI_FOUND");
}

static int driver_major(void) {
    libcuda = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    __typeof__(cuDriverGetVersion) *get = libcuda ? dlsym(libcuda, "cuDriverGetVersion") : NULL;
    int version;
    return get && !get(&version) ? version / 1000 : CUDA_VERSION / 1000;
}

bool library_load(void) {
    int major = driver_major();
    const char *path = choose(major);
    if (!path) {
        warn("No CUDA kernels: CUPTI was not found. To get it: pip install 'janusmon[cuda%d]'",
             major > 12 ? 13 : 12);
        return false;
    }
    void *handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!handle) {
        warn("No CUDA kernels: CUPTI does not load (%s). Set JANUS_CUPTI to the path of a "
             "libcupti.so that does.",
             dlerror());
        return false;
    }
    bool whole = true;
#define FIND(name) cupti.name = dlsym(handle, "cupti" #name);
#define NEED(name) FIND(name) whole &= cupti.name != NULL;
    CUPTI_FUNCTIONS(NEED, FIND)
    dlerror();
    if (!whole || (!cupti.GetVersion(&cupti.version) && cupti.version < OLDEST_VERSION)) {
        warn("No CUDA kernels: %s is not CUPTI 12 or later. Set JANUS_CUPTI to the path of a "
             "libcupti.so that is.",
             path);
        return false;
    }
    if (cupti.version == UNSOUND_VERSION)
        warn("%s is CUPTI 13.0.48, which can crash or deadlock the program while it is traced. "
             "To get the fix: pip install 'nvidia-cuda-cupti>=13.0.85,<13.1'. "
             "--no-cupti avoids it.",
             path);
    return (cupti.path = strdup(path)) != NULL;
}
