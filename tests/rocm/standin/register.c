/* rocprofiler-register, as version 0.5 behaves: once a tool is named, no SDK means an abort. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "standin.h"

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static void *load_sdk(const char *chosen) {
    char beside[4096];
    Dl_info self;
    void *library = dlopen(chosen ? chosen : "librocprofiler-sdk.so", RTLD_LAZY | RTLD_GLOBAL);
    dladdr(load_sdk, &self);
    snprintf(beside, sizeof beside, "%.*s/librocprofiler-sdk.so",
             (int)(strrchr(self.dli_fname, '/') - self.dli_fname), self.dli_fname);
    return library || chosen ? library : dlopen(beside, RTLD_LAZY | RTLD_GLOBAL);
}

void standin_register(const char *name, struct table *table) {
    static int (*set_table)(const char *, uint64_t, uint64_t, void **, uint64_t);
    const char *chosen = variable("ROCPROFILER_REGISTER_LIBRARY");
    if (!chosen && !variable("ROCP_TOOL_LIBRARIES") &&
        !dlsym(RTLD_DEFAULT, "rocprofiler_configure"))
        return;
    if (!set_table)
        set_table = dlsym(RTLD_DEFAULT, "rocprofiler_set_api_table");
    void *library = set_table ? NULL : load_sdk(chosen);
    if (library)
        set_table = dlsym(library, "rocprofiler_set_api_table");
    if (!set_table || set_table(name, 70000, 0, &(void *){table}, 1)) {
        fputs("rocprofiler_set_api_table not found\n", stderr);
        abort();
    }
}
