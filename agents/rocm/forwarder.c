/* Stands between rocprofiler-register and the SDK.
 *
 * Once a tool is named, register aborts the program unless it can open librocprofiler-sdk.so.
 * Many installations have no SDK, and wheels have only its .so.1. So register is told to load this
 * instead, which passes the runtimes' call tables to the right SDK, or to nobody. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "loaded.h"

#define SDK "librocprofiler-sdk"

typedef int set_table(const char *name, uint64_t version, uint64_t instance, void **tables,
                      uint64_t count);

static void say(const char *problem, const char *detail) {
    char text[PATH_MAX + 512];
    snprintf(text, sizeof text,
             "No ROCm kernels: %s %s. janus needs the rocprofiler-sdk 1.x of the program's own "
             "ROCm, 7.0 or later.",
             problem, detail);
    janus_notice(true, text);
}

static bool has(const char *folder, const char *name, char path[PATH_MAX]) {
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX && !access(path, F_OK);
}

/* Only the one beside register: the SDK of another ROCm hangs the program. */
static void *load_beside(const void *caller) {
    char folder[PATH_MAX] = ".", path[PATH_MAX];
    Dl_info place;
    if (dladdr(caller, &place) && place.dli_fname && strchr(place.dli_fname, '/'))
        snprintf(folder, sizeof folder, "%.*s",
                 (int)(strrchr(place.dli_fname, '/') - place.dli_fname), place.dli_fname);
    else
        return NULL;
    if (!has(folder, SDK ".so.1", path)) {
        bool old = has(folder, SDK ".so.0", path);
        if (old || !has(folder, SDK ".so", path)) {
            say(old ? "rocprofiler-sdk is version 0 in" : "there is no rocprofiler-sdk in", folder);
            return NULL;
        }
    }
    void *sdk = dlopen(path, RTLD_LAZY | RTLD_GLOBAL); /* as register would */
    if (!sdk)
        say("rocprofiler-sdk does not load:", dlerror());
    return sdk;
}

/* Nothing is remembered, since the program may load an SDK of its own between two tables. */
JANUS_EXPORT int rocprofiler_set_api_table(const char *name, uint64_t version, uint64_t instance,
                                           void **tables, uint64_t count) {
    int saved = errno;
    void *sdk = loaded_library(SDK);
    /* A tool that is linked into the program gets the SDK that it would have had without us. */
    bool has_tool = dlsym(RTLD_DEFAULT, "rocprofiler_configure");
    if (!sdk && (has_tool || janus_metrics()))
        sdk = load_beside(__builtin_return_address(0));
    if (!sdk && has_tool)
        sdk = dlopen(SDK ".so", RTLD_LAZY | RTLD_GLOBAL);
    set_table *forward = sdk ? (set_table *)dlsym(sdk, "rocprofiler_set_api_table") : NULL;
    if (sdk && !forward)
        say("rocprofiler-sdk does not fit:", dlerror());
    dlerror();
    errno = saved;
    return forward ? forward(name, version, instance, tables, count) : 0;
}
