/* Starts and stops the adapters that need no Python, once the program has their library. */
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "attach.h"

struct adapter {
    const char *library, *file, *start, *stop; /* `start` is true once there is no more to try */
    void *handle;
    bool started;
};

static struct adapter cuda = {.library = "libcuda.so",
                              .file = "libjanus_cupti.so",
                              .start = "janus_cupti_start_if_in_use",
                              .stop = "janus_cupti_stop"},
                      names = {.library = "libtorch_cpu.so",
                               .file = "libjanus_pytorch.so",
                               .start = "janus_pytorch_start_names",
                               .stop = "janus_pytorch_stop_names"};

bool installed(const char *name, char path[PATH_MAX]) {
    Dl_info own;
    return dladdr((void *)installed, &own) &&
           snprintf(path, PATH_MAX, "%.*s%s", (int)(basename(own.dli_fname) - own.dli_fname),
                    own.dli_fname, name) < PATH_MAX;
}

static int is_named(struct dl_phdr_info *object, UNUSED size_t size, void *name) {
    return !strncmp(basename(object->dlpi_name), name, strlen(name));
}

static void start(struct adapter *adapter, void (*before_exit)(void)) {
    char path[PATH_MAX];
    if (adapter->started || !dl_iterate_phdr(is_named, (void *)adapter->library))
        return;
    /* This waits for a library that another thread is still loading. */
    if (!adapter->handle && installed(adapter->file, path) &&
        (adapter->handle = dlopen(path, RTLD_NOW)))
        atexit(before_exit);
    bool (*function)(void) = adapter->handle ? dlsym(adapter->handle, adapter->start) : NULL;
    const char *failure = function ? NULL : dlerror();
    if (failure) {
        snprintf(path, sizeof path, "A part of the agent does not load: %s", failure);
        janus_notice(true, path);
    }
    adapter->started = !function || function();
}

static void stop(const struct adapter *adapter) {
    void (*function)(void) = adapter->handle ? dlsym(adapter->handle, adapter->stop) : NULL;
    if (function)
        function();
}

void start_cuda(void (*before_exit)(void)) { start(&cuda, before_exit); }

void start_operator_names(void (*before_exit)(void)) { start(&names, before_exit); }

void stop_adapters(void) {
    stop(&names);
    stop(&cuda);
}

void forget_adapters(void) { cuda.started = names.started = false; }
