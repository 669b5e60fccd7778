/* The thread that asks CUPTI for its records, since by itself it returns only full buffers. */
#include "flusher.h"

#include "buffers.h"
#include "library.h"
#include "state.h"
#include "submissions.h"
#include "ticker.h"

#define PERIOD_NS (100 * MILLISECOND)
#define DRAIN_NS (3 * SECOND)
#define MAX_LENT_BUFFERS 8192
#define SILENT_PERIODS 10 /* after this many, the records are going to somebody else */
#define PERIODS_BETWEEN_RETRIES 50

static struct janus_ticker ticker;

static void say_displaced(void) {
    if (!device_failed)
        warn("CUDA kernels are missing: another profiler in the program has taken over CUPTI, "
             "which serves one at a time. Turn it off, or pass --no-cupti. janus makes way for "
             "torch.profiler by itself when `ops` is among the metrics.");
}

/* Reading the count resets it. The time of what was dropped is known only roughly. */
static void flush(uint32_t flags, int64_t previous_ns) {
    size_t dropped = 0;
    cupti.ActivityFlushAll(flags);
    if (atomic_load(&tracing) && !cupti.ActivityGetNumDroppedRecords(NULL, 0, &dropped))
        janus_lose(JANUS_DROPPED, dropped, previous_ns, janus_now());
}

/* A forced flush costs unfinished work its times, so it is only for a hang and to bound memory. */
static bool must_force(void) {
    return buffers_lent().count > MAX_LENT_BUFFERS || submissions_need_forcing();
}

static void *keep_flushing(void *unused) {
    pthread_setname_np(pthread_self(), "janus-cupti");
    become_flusher();
    int64_t flushed_ns = janus_now(), contact_ns = 0;
    for (uint64_t silent = 0; janus_ticker_wait(&ticker, PERIOD_NS) && atomic_load(&tracing);) {
        int64_t now_ns = janus_now();
        bool forced = false;
        /* Once displaced we would be flushing the other profiler's buffers, and using them up. */
        if (silent < SILENT_PERIODS || silent % PERIODS_BETWEEN_RETRIES == 0) {
            forced = must_force();
            flush(forced ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0, flushed_ns);
            flushed_ns = now_ns;
        }
        buffers_adapt();
        struct lending lending = buffers_lent();
        if (lending.contact_ns != contact_ns)
            silent = 0;
        contact_ns = lending.contact_ns;
        if (silent < SILENT_PERIODS && submissions_settle(now_ns, lending, forced))
            silent = 0;
        else if (++silent == SILENT_PERIODS) {
            say_displaced();
            submissions_withdraw();
        }
    }
    if (!atomic_load(&tracing))
        submissions_withdraw();
    return unused;
}

bool flusher_start(void) { return janus_ticker_start(&ticker, keep_flushing); }

bool flusher_stop(void) { return janus_ticker_stop(&ticker); }

void flusher_drain(void) {
    int64_t began_ns = janus_now();
    while (tracing) {
        int64_t now_ns = janus_now();
        flush(0, began_ns - PERIOD_NS);
        struct lending lending = buffers_lent();
        submissions_settle(now_ns, lending, false);
        if (lending.oldest_ns > began_ns || device_failed || now_ns - began_ns > DRAIN_NS)
            return;
        nanosleep(&(struct timespec){.tv_nsec = 2 * MILLISECOND}, NULL);
    }
}

void flusher_finish(bool ending) {
    int64_t now_ns = janus_now();
    flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED, now_ns - PERIOD_NS);
    tracing = false;
    if (!ending)
        submissions_withdraw();
    else if (!submissions_finish(now_ns, buffers_lent()))
        say_displaced();
}
