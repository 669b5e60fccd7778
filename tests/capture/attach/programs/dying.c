/* Preloaded into the loader, which it kills at one of its calls of ptrace.
 *
 * DIE_AT counts those from the one that points a thread at the stub. */
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/types.h>

#define GETREGSET 0x4204

ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset);
long ptrace(int request, pid_t thread, void *address, void *data);

static int has_written, calls;

ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset) {
    __typeof__(pwrite) *real = dlsym(RTLD_NEXT, "pwrite");
    has_written = 1;
    return real(file, bytes, size, offset);
}

long ptrace(int request, pid_t thread, void *address, void *data) {
    __typeof__(ptrace) *real = dlsym(RTLD_NEXT, "ptrace");
    if (has_written && request != GETREGSET && calls++ == atoi(getenv("DIE_AT")))
        raise(SIGKILL);
    return real(request, thread, address, data);
}
