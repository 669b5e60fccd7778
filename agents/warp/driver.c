/* Finding the CUDA driver's functions, and reporting their failures. */
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>

#include "warp.h"

#define TEXT(name) #name

struct driver driver;

void refuse(const char *format, ...) {
    char text[256];
    int used = snprintf(text, sizeof text, "Warp sections are not recorded: ");
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, sizeof text - (size_t)used, format, arguments);
    va_end(arguments);
    janus_notice(true, text);
}

static void *find(const char *name) {
    void *function = dlsym(driver.library, name);
    if (!function)
        refuse("the driver has no %s. They need a driver for CUDA 12 or later.", name);
    return function;
}

bool driver_load(void) {
    static bool loaded;
    if (loaded)
        return true;
    driver.library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (!driver.library) {
        refuse("the program has not loaded the CUDA driver.");
        return false;
    }
#define FIND(name)                                                                                 \
    if (!(driver.name = find(TEXT(name))))                                                         \
        return false;
    DRIVER_CALLS(FIND)
    return loaded = true;
}

bool driver_succeeded(const char *call, CUresult result) {
    const char *name = NULL;
    if (result != CUDA_SUCCESS) {
        driver.cuGetErrorName(result, &name);
        refuse("%s failed with %s (%d).", call, name ? name : "an unknown error", (int)result);
    }
    return result == CUDA_SUCCESS;
}
