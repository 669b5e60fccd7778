/* Libraries that the program may load at any time. They are sought again only after a load. */
#include "awaited.h"

/* Older C libraries leave the list of libraries locked in a child that is forked during a walk. */
static pthread_mutex_t looking = PTHREAD_MUTEX_INITIALIZER;
static void before_fork(void) { pthread_mutex_lock(&looking); }
static void after_fork(void) { pthread_mutex_unlock(&looking); }

__attribute__((constructor)) static void on_load(void) {
    pthread_atfork(before_fork, after_fork, after_fork);
}

static int count_loads(struct dl_phdr_info *object, UNUSED size_t size, void *loads) {
    *(unsigned long long *)loads = object->dlpi_adds;
    return 1;
}

bool has_arrived(struct awaited *library) {
    unsigned long long loads = 0;
    if (library->found || pthread_mutex_trylock(&looking))
        return library->found;
    dl_iterate_phdr(count_loads, &loads);
    if (!library->found && loads != library->loads_seen)
        library->found = dl_iterate_phdr(match_library, &library->search);
    library->loads_seen = loads;
    pthread_mutex_unlock(&looking);
    return library->found;
}

bool opencl_is_traced(void) {
    static struct awaited runtime = {.search.stem = "libamdocl64"};
    static struct awaited layer = {.search.stem = "libjanus_opencl"};
    return has_arrived(&runtime) && has_arrived(&layer);
}

bool only_opencl_allocates(void) {
    static struct awaited hip = {.search.stem = "libamdhip64"};
    return opencl_is_traced() && !has_arrived(&hip);
}
