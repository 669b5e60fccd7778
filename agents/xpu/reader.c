/* Switches PTI on and off, and between the two reads its records, on a thread of our own.
 *
 * PTI counts the views that each thread has enabled, and goes on intercepting every call unless
 * the same thread disables them. So this thread does both, and the program's wait for it. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "adapter.h"
#include "ticker.h"

#define PERIOD_NS (100 * MILLISECOND)
#define DRAIN_NS (2 * SECOND)
#define USUAL_LIMIT_MB 2000

static const uint32_t views[] = {PTI_KERNEL, PTI_COPY, PTI_PEER_COPY, PTI_FILL, PTI_CALL};

static struct janus_ticker ticker;
static atomic_bool leaving;
static atomic_bool pause_wanted;
static _Atomic uint32_t asking_thread; /* it waits for a start, a pause or its end; 0 if none */
static _Atomic uint32_t start_error;
static bool pausing, dormant; /* in a pause, PTI's views are off if it is `dormant` */
static int64_t began_ns, complete_ns;
static uint64_t limit_mb = USUAL_LIMIT_MB;

static void sleep_ns(long length_ns) { nanosleep(&(struct timespec){.tv_nsec = length_ns}, NULL); }

static uint32_t enable_views(void) {
    uint32_t result = 0;
    for (size_t at = 0; !result && at < COUNT(views); at++)
        result = pti.ViewEnable(views[at]);
    if (!result)
        calls_enable();
    return result;
}

static void disable_views(void) {
    for (size_t at = 0; at < COUNT(views); at++)
        pti.ViewDisable(views[at]);
}

/* When it is on again, PTI asks after the program's own events for any work that it still awaits.
 * It must see them destroyed meanwhile, so a thread that then ends enables a view for good. */
static void *keep_intercepting(void *unused) {
    pti.ViewEnable(PTI_KERNEL);
    return unused;
}

/* The next client may crash on a buffer of ours. A flush is safe once nothing writes records. */
static void leave_pti(void) {
    disable_views();
    sleep_ns(10 * MILLISECOND);
    pti.FlushAllViews();
    pti.ViewSetTimestampCallback(wall_timestamp);
}

/* False if the records now go to somebody else. `settled` is whether no work is expected.
 *
 * A fragile PTI writes to a launch's command as the call returns, even if another thread has
 * collected and freed it. So we collect for it only while `draining`, when the program waits. */
static bool read_once(bool draining, bool *settled) {
    int64_t now_ns = janus_now();
    if (!buffers_are_ours())
        return false;
    if (anything_was_launched() && (draining || !pti.is_fragile))
        collect_finished_work();
    buffers_read();
    int64_t oldest_ns = launches_oldest_ns(now_ns);
    *settled = oldest_ns == now_ns;
    complete_ns = oldest_ns > complete_ns ? oldest_ns : complete_ns;
    janus_complete_until(complete_ns);
    return true;
}

static bool drain(int64_t patience_ns, bool *settled) {
    for (int64_t until_ns = janus_now() + patience_ns; read_once(true, settled);
         sleep_ns(MILLISECOND))
        if (*settled || janus_now() > until_ns)
            return true;
    return false;
}

static void say_not_paused(const char *why) {
    char text[256];
    snprintf(text, sizeof text,
             "PTI stays on in some of the time that --max-overhead leaves untraced, so its cost "
             "is not limited there: %s.",
             why);
    janus_notice(false, text);
}

/* PTI is turned off only when it awaits no work, for the reason at `keep_intercepting`. That is
 * sure only while the thread that launches is the one that waits for us. */
static bool begin_pause(uint32_t thread) {
    static int64_t patience_ns = DRAIN_NS;
    bool settled;
    if (!read_once(false, &settled))
        return false;
    records_pause(true);
    bool held = !anything_was_launched() || thread_has_launched(thread);
    if (held && !settled && !lists_are_replayed() && !drain(patience_ns, &settled))
        return false;
    if (lists_are_replayed()) {
        say_not_paused("it would forget the program's graphs");
    } else if (!held) {
        say_not_paused("only a step that is marked by a thread that launches work can pause it");
    } else if (!settled) {
        say_not_paused("the GPU is too far behind the program to be waited for");
        patience_ns = 0;
    } else {
        disable_views();
        launches_note_gap();
        janus_complete_until(0);
        dormant = true;
    }
    return true;
}

/* Another client may have come, and even gone, in the pause. Its views are left as they are. */
static bool wake(void) {
    if (!dormant)
        return true;
    dormant = false;
    janus_complete_until(complete_ns = janus_now());
    if (!pti.ViewEnable(PTI_CALL) && buffers_are_ours() && !enable_views())
        return true;
    pti.ViewDisable(PTI_CALL);
    return false;
}

static bool end_pause(void) {
    records_pause(false);
    return wake();
}

/* False if the records now go to somebody else, as for all of the above. */
static bool take_turn(void) {
    bool settled;
    if (pause_wanted == pausing)
        return dormant || read_once(false, &settled);
    pausing = !pausing;
    bool ours = pausing ? begin_pause(asking_thread) : end_pause();
    asking_thread = 0;
    return ours;
}

bool reader_is_spent(void) {
    return (records_hoarded_bytes() + buffers_lent_bytes()) / 1000000 >= limit_mb;
}

static void miss_the_rest(void) {
    launches_forget();
    while (janus_ticker_wait(&ticker, SECOND))
        asking_thread = 0;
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

static void finish(bool settled) {
    pthread_t holder;
    if (leaving && !settled && !janus_start_thread(&holder, keep_intercepting, NULL))
        janus_join_within(holder, 1);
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
    bool failed = (start_error = enable_views());
    if (failed)
        leave_pti();
    asking_thread = 0;
    if (failed)
        return unused;
    bool ours = true, settled;
    while (ours && !reader_is_spent() && janus_ticker_wait(&ticker, PERIOD_NS))
        ours = take_turn();
    ours = ours && wake();
    if (ours && reader_is_spent())
        give_up();
    else if (ours && drain(DRAIN_NS, &settled))
        finish(settled);
    else
        give_way();
    return unused;
}

static uint32_t this_thread(void) { return (uint32_t)syscall(SYS_gettid); }

/* Not for ever, since the caller may hold a lock that PTI needs, such as the dynamic loader's. */
static void await_answer(int64_t patience_ns) {
    for (int64_t until_ns = janus_now() + patience_ns; asking_thread && janus_now() < until_ns;)
        sleep_ns(MILLISECOND / 50);
}

const char *reader_start(void) {
    const char *limit = getenv("JANUS_PTI_LIMIT_MB");
    if (limit && atoll(limit) > 0)
        limit_mb = (uint64_t)atoll(limit);
    janus_complete_until(began_ns = complete_ns = janus_now());
    pause_wanted = pausing = false;
    asking_thread = this_thread();
    if (!(start_error = pti.ViewSetCallbacks(buffer_requested, buffer_returned)))
        start_error = pti.ViewSetTimestampCallback(timestamp);
    if (!start_error && janus_ticker_start(&ticker, keep_reading)) {
        await_answer(DRAIN_NS);
        if (!start_error)
            return NULL;
        janus_ticker_stop(&ticker);
    } else {
        leave_pti();
    }
    janus_complete_until(0);
    return start_error ? problem("PTI could not start (error %u from %s)", start_error, pti.path)
                       : "janus could not start a thread in the program";
}

/* A thread that never answered the last time is stuck, and is not waited for again. */
void reader_pause(bool paused) {
    if (paused == pause_wanted)
        return;
    bool is_stuck = atomic_exchange(&asking_thread, this_thread());
    pause_wanted = paused;
    janus_ticker_hurry(&ticker);
    await_answer(is_stuck ? 0 : 2 * DRAIN_NS);
}

bool reader_stop(bool leaving_pti) {
    leaving = leaving_pti;
    return janus_ticker_stop(&ticker);
}
