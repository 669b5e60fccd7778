/* Launches whose work PTI has not delivered. They hold the watermark back, so that their time is
 * not taken for idle time.
 *
 * A call's record does not say what it appended to. So this may be work that is running, or a part
 * of a graph that will run later or never, and none of it is shown as open. */
#include "adapter.h"

#define MAX_AWAITED (1u << 16)
#define RECENT_IDS (1u << 20)
#define RECENT_REPLAYS 1024
#define MAX_COMPARISONS (16 * MAX_AWAITED) /* of orphans with launches, in one read */
#define THREAD_BITS 22                     /* in the largest id that Linux gives */
#define APPEND_SLACK_NS 2000               /* between PTI's two conversions of one time */

/* Once work that was submitted this much later has finished, a launch is no longer waited for. */
#define OVERTAKEN_NS (10 * SECOND)
/* PTI takes the time of submission just before it takes the time of the call. */
#define SUBMISSION_SLACK_NS (100 * MILLISECOND)

/* The stamps of the last call and the last work with each id. Either record may come first.
 *
 * If a thread collects work before the call that launched it has returned, PTI takes the call's id
 * from memory that it has freed. That may by then hold the id of another thread's launch, so a call
 * and its work must have one thread too. */
static struct seen { uint32_t call, work; } seen[RECENT_IDS];

static struct launch {
    int64_t corr, start_ns, end_ns;
    uint32_t thread;
    bool replays;
} awaited[MAX_AWAITED];
static uint32_t awaited_count;

/* Work whose call has not come, or has come with a wrong id. */
static struct orphan {
    int64_t corr, append_ns;
    uint32_t thread;
} orphans[MAX_AWAITED];
static uint32_t orphan_count;

static struct launch replays[RECENT_REPLAYS];
static uint64_t replay_count;

static int64_t latest_submit_ns; /* of the work that has been delivered */
static bool launched, replayed;
static atomic_bool had_gap;

static struct seen *seen_of(int64_t corr) { return &seen[(uint64_t)corr % RECENT_IDS]; }

/* Tells a launch from the others that have had its place in `seen`. */
static uint32_t stamp(int64_t corr, uint32_t thread) {
    return (uint32_t)((uint64_t)corr / RECENT_IDS << THREAD_BITS) | thread;
}

static bool has_work(const struct launch *launch) {
    return seen_of(launch->corr)->work == stamp(launch->corr, launch->thread);
}

static void note_empty_replay(void) {
    if (!had_gap)
        return;
    replayed = true;
    janus_notice(true, "The kernels of XPU graphs may be missing: PTI may not know a graph that "
                       "was built before tracing last started. Use `janus run`, without "
                       "--max-overhead.");
}

/* A replay may have no work at all, so any later work ends the wait for it. */
static void drop_settled(void) {
    uint32_t kept = 0;
    for (const struct launch *launch = awaited; launch < awaited + awaited_count; launch++) {
        if (has_work(launch))
            continue;
        if (launch->replays && latest_submit_ns > launch->start_ns)
            note_empty_replay();
        else
            awaited[kept++] = *launch;
    }
    awaited_count = kept;
}

/* A call with a wrong id is known by its thread and its time. */
static bool adopt(const struct orphan *orphan) {
    struct launch *launch = awaited, *end = awaited + awaited_count;
    while (launch < end && (launch->thread != orphan->thread || launch->end_ns < orphan->append_ns))
        launch++;
    if (launch == end || launch->start_ns > orphan->append_ns + APPEND_SLACK_NS)
        return false;
    launch->corr = orphan->corr;
    return true;
}

/* Those that there is no time for are tried at the next read. */
static void match_orphans(void) {
    uint64_t kept = 0, compared = 0;
    for (const struct orphan *orphan = orphans; orphan < orphans + orphan_count; orphan++)
        if (seen_of(orphan->corr)->call != stamp(orphan->corr, orphan->thread) &&
            ((compared += awaited_count) > MAX_COMPARISONS || !adopt(orphan)) &&
            latest_submit_ns - orphan->append_ns < OVERTAKEN_NS)
            orphans[kept++] = *orphan;
    orphan_count = (uint32_t)kept;
    drop_settled();
}

void launch_delivered(const struct janus_event *call, uint32_t thread, bool is_replay) {
    struct launch launch = {call->corr, call->start_ns, call->end_ns, thread, is_replay};
    launched = true;
    seen_of(call->corr)->call = stamp(call->corr, thread);
    if (is_replay)
        replays[replay_count++ % RECENT_REPLAYS] = launch;
    if (has_work(&launch))
        return;
    if (awaited_count == MAX_AWAITED)
        drop_settled();
    if (awaited_count == MAX_AWAITED) /* the older half goes on holding the watermark */
        awaited_count = MAX_AWAITED / 2;
    awaited[awaited_count++] = launch;
}

static const struct launch *replay_at(int64_t submit_ns) {
    const struct launch *found = NULL;
    for (uint64_t back = 1; back <= replay_count && back <= RECENT_REPLAYS; back++) {
        const struct launch *replay = &replays[(replay_count - back) % RECENT_REPLAYS];
        if (replay->end_ns < submit_ns)
            break;
        found = replay;
    }
    return found && found->start_ns - submit_ns < SUBMISSION_SLACK_NS ? found : NULL;
}

/* Work keeps the id of the call that appended it, however often its list is run. That suits the
 * first run, as SYCL also batches ordinary launches in lists. Later ones belong to their replays.
 */
int64_t work_delivered(int64_t corr, const struct pti_work *work) {
    struct seen *with_id = seen_of(corr);
    uint32_t own = stamp(corr, work->thread);
    bool called = with_id->call == own, first = called && with_id->work != own;
    bool immediate = work->submit_ns == work->append_ns;
    int64_t submit_ns = (int64_t)work->submit_ns;
    latest_submit_ns = submit_ns > latest_submit_ns ? submit_ns : latest_submit_ns;
    with_id->work = own;
    if (immediate && !called && orphan_count < MAX_AWAITED)
        orphans[orphan_count++] = (struct orphan){corr, (int64_t)work->append_ns, work->thread};
    const struct launch *replay = immediate ? NULL : replay_at(submit_ns);
    if (!replay)
        return corr;
    seen_of(replay->corr)->work = stamp(replay->corr, replay->thread);
    replayed |= !first;
    return first ? corr : replay->corr;
}

int64_t launches_oldest_ns(int64_t otherwise_ns) {
    drop_settled();
    match_orphans();
    for (const struct launch *launch = awaited; launch < awaited + awaited_count; launch++)
        if (launch->start_ns < otherwise_ns && latest_submit_ns - launch->start_ns < OVERTAKEN_NS)
            otherwise_ns = launch->start_ns;
    return otherwise_ns;
}

uint64_t launches_forget(void) {
    uint64_t lost = 0;
    for (drop_settled(); awaited_count; awaited_count--)
        if (awaited[awaited_count - 1].replays)
            note_empty_replay();
        else
            lost++;
    return lost;
}

bool anything_was_launched(void) { return launched; }

void launches_note_gap(void) { had_gap = true; }

bool lists_are_replayed(void) { return replayed; }
