/* Pauses tracing for the steps that the schedule leaves out, and records that time as untraced.
 *
 * Steps drive it. A thread takes their place with ticks of the clock while none is being marked. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "core.h"
#include "schedule.h"

#define MAX_SWITCHES 8
#define EVENT_NS 400 /* about what an operator costs to record */
#define TICK_NS INT64_C(100000000)
#define PATIENCE_NS (20 * TICK_NS)
#define PATIENCE_STEPS 10

atomic_bool paused;
_Atomic uint64_t pauses;

static atomic_bool forked;
static _Atomic int64_t charged_ns;
static _Atomic uint32_t limit_ppm;
static _Atomic uint32_t paced_run; /* the number of the run that all below is for, or 0 */

/* Guards the rest, and is held while the switches are called. It comes before the core's. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void (*switches[MAX_SWITCHES])(bool);
static _Atomic size_t switch_count;
static const char *obstacle;
static bool limit_chosen, ticking;
static struct schedule steps, ticks;
static uint32_t lane, name;
static int64_t marked_ns, last_step_ns, untraced_since_ns;
static double counted_so_far_ns;

static void tell_switches(void) {
    for (size_t at = 0; at < switch_count; at++)
        if (switches[at])
            switches[at](!paused);
}

/* What recording should have cost since the last call. */
static double counted_ns(void) {
    struct run *run = lock_run();
    if (!run)
        return 0;
    struct janus_region *head = head_of(&run->region);
    uint64_t events = 0;
    for (uint64_t ring = 1; ring < JANUS_RINGS && ring < atomic_load(&head->rings_used); ring++)
        events += atomic_load_explicit(&head->rings[ring].head, RELAXED);
    pthread_mutex_unlock(&core_lock);
    double before_ns = counted_so_far_ns;
    counted_so_far_ns = (double)events * EVENT_NS + (double)atomic_load(&charged_ns);
    return counted_so_far_ns - before_ns;
}

/* Each untraced step is recorded as it ends, so that no viewer takes it for idle meanwhile. */
static void trace_from(int64_t now_ns, bool traced) {
    struct janus_event untraced = {.kind = JANUS_UNTRACED, .lane = lane, .name = name};
    untraced.start_ns = untraced_since_ns;
    untraced.end_ns = untraced_since_ns = now_ns > untraced_since_ns ? now_ns : untraced_since_ns;
    if (paused)
        janus_emit_shared(&untraced, 1);
    if (traced != paused)
        return;
    if (traced) {
        counted_ns();
        await_work(&untraced);
    }
    if (!traced)
        janus_notice(false, "To keep within --max-overhead, only some of the time is traced. "
                            "Counts and totals are of that time, and the rest is missing.");
    pauses += !traced;
    paused = !traced;
    int64_t began_ns = janus_now();
    tell_switches();
    charged_ns += traced ? 2 * (janus_now() - began_ns) : 0; /* the way back will cost as much */
}

/* Brings all into line with the run and the limit. True if steps are to be chosen. */
static bool follow_run(void) {
    uint32_t run = limit_ppm && switch_count && !obstacle ? joined_number() : 0;
    if (run == paced_run)
        return run;
    if (paused && paced_run == joined_number()) {
        trace_from(janus_now(), true);
    } else if (paused) {
        paused = false;
        tell_switches();
    }
    if (!(paced_run = run))
        return false;
    steps = (struct schedule){.budget = limit_ppm / 1e6, .traced = true};
    ticks.timed = false;
    lane = janus_fields(JANUS_LANE, janus_name("kind"), &(int64_t){JANUS_LANE_SAMPLES}, 1);
    name = janus_name("untraced");
    marked_ns = janus_now();
    last_step_ns = 0;
    counted_ns();
    return true;
}

/* `number` is by the wall clock, so that ranks with no steps trace the same stretches. */
static void tick(uint64_t number) {
    int64_t now_ns = janus_now(), waited_ns = now_ns - marked_ns;
    bool traced = !paused;
    if (ticks.timed) {
        ticks.offset = number - ticks.step - 1;
        traced = next_step(&ticks, TICK_NS, counted_ns());
    } else if (waited_ns > PATIENCE_NS && waited_ns / PATIENCE_STEPS > last_step_ns &&
               number % BURST_STEPS == 0) {
        ticks = (struct schedule){.budget = steps.budget, .timed = true, .traced = traced = true};
    }
    if (paused || !traced)
        trace_from(now_ns, traced);
}

static void *keep_ticking(void *unused) {
    pthread_setname_np(pthread_self(), "janus-overhead");
    for (bool going = true; going;) {
        struct timespec wall;
        clock_gettime(CLOCK_REALTIME, &wall);
        int64_t wall_ns = (int64_t)wall.tv_sec * 1000000000 + wall.tv_nsec;
        nanosleep(&(struct timespec){.tv_nsec = TICK_NS - wall_ns % TICK_NS}, NULL);
        pthread_mutex_lock(&lock);
        if ((going = ticking = follow_run()))
            tick((uint64_t)(wall_ns / TICK_NS + 1));
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

static void take_lock(void) { pthread_mutex_lock(&lock); }

static void drop_lock(void) { pthread_mutex_unlock(&lock); }

/* The switches hear of it from janus_repeat_switches, since they may take locks. */
static void after_fork_in_child(void) {
    paused = ticking = false;
    paced_run = 0;
    forked = limit_ppm;
    drop_lock();
}

static void prepare_for_forks(void) { pthread_atfork(take_lock, drop_lock, after_fork_in_child); }

/* Returns errno, for `leave`. */
static int enter(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved = errno;
    pthread_once(&once, prepare_for_forks);
    take_lock();
    const char *asked = limit_chosen ? NULL : getenv("JANUS_MAX_OVERHEAD");
    if (asked)
        limit_ppm = (uint32_t)strtoul(asked, NULL, 10);
    limit_chosen = true;
    return saved;
}

static void leave(int saved) {
    pthread_t thread;
    if (follow_run() && !ticking && (ticking = !janus_start_thread(&thread, keep_ticking, NULL)))
        pthread_detach(thread);
    drop_lock();
    errno = saved;
}

static void say_obstacle(void) {
    char text[256];
    if (limit_ppm && obstacle &&
        snprintf(text, sizeof text, "--max-overhead has no effect: %s, so every step is traced.",
                 obstacle) > 0)
        janus_notice(true, text);
}

bool janus_pausable(void (*set_tracing)(bool)) {
    current_run();
    int saved = enter();
    size_t at = 0;
    while (at < switch_count && switches[at] != set_tracing)
        at++;
    if (at == switch_count && at < MAX_SWITCHES)
        switches[switch_count++] = set_tracing;
    leave(saved);
    return limit_ppm;
}

void janus_unpausable(const char *why) {
    current_run();
    int saved = enter();
    obstacle = why;
    say_obstacle();
    leave(saved);
}

void janus_limit_overhead(uint32_t parts_per_million) {
    int saved = enter();
    limit_ppm = parts_per_million;
    say_obstacle();
    leave(saved);
}

void janus_repeat_switches(void) {
    int saved = enter();
    tell_switches();
    leave(saved);
}

/* A forked child joins at its first event, and only then has a schedule to follow. */
RARE static void follow_in_child(void) {
    if (joined_number() && !pthread_mutex_trylock(&lock)) {
        forked = false;
        leave(errno);
    }
}

bool janus_tracing(void) {
    if (atomic_load_explicit(&forked, RELAXED))
        follow_in_child();
    return !atomic_load_explicit(&paused, RELAXED);
}

void janus_charge(int64_t cost_ns) {
    if (atomic_load_explicit(&paced_run, RELAXED))
        atomic_fetch_add_explicit(&charged_ns, cost_ns, RELAXED);
}

void end_of_step(int64_t time_ns) {
    if (!atomic_load_explicit(&limit_ppm, RELAXED))
        return;
    int saved = enter();
    if (follow_run()) {
        last_step_ns = time_ns - marked_ns;
        marked_ns = time_ns;
        ticks.timed = false;
        trace_from(time_ns, next_step(&steps, (double)last_step_ns, paused ? 0 : counted_ns()));
    }
    leave(saved);
}
