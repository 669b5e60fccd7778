/* Whether CUDA is being traced, and the adapter's own threads. */
#include "state.h"

#include <sys/syscall.h>
#include <unistd.h>

atomic_bool tracing, subscribed, device_failed;
_Atomic uint32_t period;
_Atomic int64_t period_began_ns;

static _Atomic uint32_t flusher_id;

void become_flusher(void) { atomic_store(&flusher_id, (uint32_t)syscall(SYS_gettid)); }

bool is_flusher(uint32_t thread_id) {
    return thread_id == atomic_load_explicit(&flusher_id, RELAXED);
}
