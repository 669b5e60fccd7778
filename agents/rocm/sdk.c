/* The functions of the SDK that loaded us. No other may be called, and we link none. */
#include "sdk.h"

#include <dlfcn.h>

#include "loaded.h"

struct sdk sdk;
atomic_bool recording;

const char *sdk_find(const void *caller) {
    Dl_info place;
    void *library =
        dladdr(caller, &place) ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!library || !dlsym(library, "rocprofiler_create_context"))
        library = loaded_library("librocprofiler-sdk"); /* another tool passed the call on */
    const char *missing = NULL;
#define FIND(name, parameters)                                                                     \
    if (!(sdk.name = dlsym(library, "rocprofiler_" #name)))                                        \
        missing = "rocprofiler_" #name;
    SDK_FUNCTIONS(FIND)
    dlerror();
    return missing;
}
