/* HIP and hipRTC: a script's way in, and enough of both to run the self-test's workload. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "standin.h"

#define DO(...) (snprintf(line, sizeof line, __VA_ARGS__), standin_do(line), 0)

static struct table table;
static char line[256];
static int device;

/* The compiler's table is handed over as the library loads, and the others at the first call. */
__attribute__((constructor)) static void on_load(void) { standin_register("hip_compiler", &table); }

void standin_do(const char *text) {
    static int started;
    if (!started++) {
        if (getenv("STANDIN_KFD"))
            open(getenv("STANDIN_KFD"), O_RDONLY | O_CREAT, 0600);
        standin_register("hip", &table);
        standin_register("hsa", &table);
    }
    if (table.perform)
        table.perform(text);
}

int hipGetDeviceCount(int *count) { return *count = 1, DO("nothing"); }
int hipSetDevice(int ordinal) { return device = ordinal, DO("nothing"); }
int hipDeviceSynchronize(void) { return DO("call api=hipDeviceSynchronize stream=-1"); }
int hipModuleLoadData(void **module, const char *code) { return *module = strdup(code), 0; }

int hipDeviceGetName(char *name, int room, int ordinal) {
    return snprintf(name, room, "Stand-in %d", ordinal), 0;
}

int hipModuleGetFunction(char **kernel, const char *module, const char *name) {
    return *kernel = strdup(name), strstr(module, name) ? 0 : 500;
}

int hipMalloc(void **memory, size_t bytes) {
    *memory = malloc(bytes);
    return DO("allocate device=%d address=%ld bytes=%zu", device, (long)*memory, bytes);
}

int hipHostMalloc(void **memory, size_t bytes, unsigned flags) {
    return *memory = malloc(bytes), flags;
}

static int copy(const char *api, int way, void *to, const void *from, size_t bytes) {
    memcpy(to, from, bytes);
    if (getenv("STANDIN_BLITS"))
        return DO("kernel api=%s stream=-1 name=%s", api, getenv("STANDIN_BLITS"));
    return DO("copy api=%s stream=-1 device=%d way=%d bytes=%zu", api, device, way, bytes);
}

int hipMemcpyHtoD(void *to, void *from, size_t n) { return copy(__func__, 2, to, from, n); }
int hipMemcpyDtoH(void *to, void *from, size_t n) { return copy(__func__, 3, to, from, n); }

int hipModuleLaunchKernel(const char *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                          unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                          void *stream, unsigned ***arguments, void *extra) {
    unsigned items = grid_x * grid_y * grid_z * block_x * block_y * block_z;
    for (unsigned at = 0; at < items; at++)
        (*arguments[0])[at]++;
    return shared || stream || extra ||
           DO("kernel api=%s device=%d items=%u name=%s", __func__, device, items, kernel);
}

/* A program's code is its source. */
int hiprtcCreateProgram(char **program, const char *source) { return *program = strdup(source), 0; }
int hiprtcCompileProgram(char *program) { return !program; }
int hiprtcGetCodeSize(char *program, size_t *size) { return *size = strlen(program) + 1, 0; }
int hiprtcGetCode(char *program, char *code) { return strcpy(code, program), 0; }
