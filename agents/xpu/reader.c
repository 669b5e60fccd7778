/* Switches PTI on and off, and between the two reads its records on a thread of our own. */
#include <stdlib.h>

#include "adapter.h"
#include "ticker.h"

#define PERIOD_NS (100 * MILLISECOND)
#define DRAIN_NS (2 * SECOND)
#define USUAL_LIMIT_MB 2000

static const uint32_t views[] = {PTI_KERNEL, PTI_COPY, PTI_PEER_COPY, PTI_FILL, PTI_CALL};

static struct janus_ticker ticker;
static atomic_bool leaving;
static int64_t began_ns, complete_ns;
static uint64_t limit_mb = USUAL_LIMIT_MB;

static uint64_t timestamp(void) { return (uint64_t)janus_now(); }

/* PTI's own clock, which its other clients count on. A registered clock cannot be removed. */
static uint64_t wall_timestamp(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)(now.tv_sec * SECOND + now.tv_nsec);
}

static void sleep_ns(long length_ns) { nanosleep(&(struct timespec){.tv_nsec = length_ns}, NULL); }

/* The next client may crash on a buffer of ours. A flush is safe once nothing writes records. */
static void leave_pti(void) {
    for (size_t at = 0; at < COUNT(views); at++)
        pti.ViewDisable(views[at]);
    sleep_ns(10 * MILLISECOND);
    pti.FlushAllViews();
    pti.ViewSetTimestampCallback(wall_timestamp);
}

/* False if the records now go to somebody else. `settled` is whether no work is expected. */
static bool read_once(bool *settled) {
    int64_t now_ns = janus_now();
    if (!buffers_are_ours())
        return false;
    if (anything_was_launched())
        collect_finished_work();
    buffers_read();
    int64_t oldest_ns = launches_oldest_ns(now_ns);
    *settled = oldest_ns == now_ns;
    complete_ns = oldest_ns > complete_ns ? oldest_ns : complete_ns;
    janus_complete_until(complete_ns);
    return true;
}

static bool drain(void) {
    bool settled = false;
    for (int64_t until_ns = janus_now() + DRAIN_NS; read_once(&settled); sleep_ns(2 * MILLISECOND))
        if (settled || janus_now() > until_ns)
            return true;
    return false;
}

bool reader_is_spent(void) {
    return (records_hoarded_bytes() + buffers_lent_bytes()) / 1000000 >= limit_mb;
}

static void miss_the_rest(void) {
    launches_forget();
    while (janus_ticker_wait(&ticker, SECOND)) {
    }
    janus_miss(complete_ns, janus_now());
}

/* The views stay on, as the other client may count on them. But it may be gone by the time that
 * SYCL makes its last calls. */
static void give_way(void) {
    janus_notice(true,
                 "XPU kernels are missing: another profiler in the program has taken over "
                 "PTI, which serves one at a time. Turn it off, or pass --no-pti. janus makes "
                 "way for torch.profiler by itself when `ops` is among the metrics.");
    buffers_forget();
    miss_the_rest();
    if (!leaving)
        pti.ViewDisable(PTI_CALL);
}

static void give_up(void) {
    leave_pti();
    buffers_read();
    janus_notice(true,
                 "XPU tracing has stopped, and the program runs on: PTI keeps some memory "
                 "for every launch, and has reached its limit. JANUS_PTI_LIMIT_MB sets that.");
    miss_the_rest();
}

static void finish(void) {
    if (leaving) {
        leave_pti();
        buffers_read();
    }
    int64_t now_ns = janus_now(), oldest_ns = launches_oldest_ns(now_ns);
    uint64_t unfinished = launches_forget();
    janus_lose(JANUS_UNTIMED, unfinished, 0, 0);
    if (unfinished && oldest_ns < now_ns)
        janus_miss(oldest_ns, now_ns);
    janus_complete_until(0);
}

/* The last calls to PTI are made here too: an exiting thread has already lost its thread-locals. */
static void *keep_reading(void *unused) {
    pthread_setname_np(pthread_self(), "janus-xpu");
    records_begin(began_ns);
    bool ours = true, settled;
    while (ours && !reader_is_spent() && janus_ticker_wait(&ticker, PERIOD_NS))
        ours = read_once(&settled);
    if (ours && reader_is_spent())
        give_up();
    else if (ours && drain())
        finish();
    else
        give_way();
    return unused;
}

static uint32_t enable(void) {
    uint32_t result = pti.ViewSetCallbacks(buffer_requested, buffer_returned);
    if (!result)
        result = pti.ViewSetTimestampCallback(timestamp);
    for (size_t at = 0; !result && at < COUNT(views); at++)
        result = pti.ViewEnable(views[at]);
    if (!result)
        calls_enable();
    return result;
}

const char *reader_start(void) {
    const char *limit = getenv("JANUS_PTI_LIMIT_MB");
    if (limit && atoll(limit) > 0)
        limit_mb = (uint64_t)atoll(limit);
    began_ns = complete_ns = janus_now();
    uint32_t result = enable();
    janus_complete_until(complete_ns);
    if (!result && janus_ticker_start(&ticker, keep_reading))
        return NULL;
    leave_pti();
    janus_complete_until(0);
    return result ? problem("PTI could not start (error %u from %s)", result, pti.path)
                  : "janus could not start a thread in the program";
}

bool reader_stop(bool leaving_pti) {
    leaving = leaving_pti;
    return janus_ticker_stop(&ticker);
}
