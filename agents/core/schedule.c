/* Steps are traced in bursts. At each level, one burst is picked from each block of 2^level, and
 * it is one of the two that the level below picks there. So ranks need not talk: whatever one
 * traces, all that find tracing cheaper trace too. Which of the two follows no pattern, since a
 * fixed period could fall in step with a program's checkpoints. */
#include "schedule.h"

#include <stddef.h>

/* Shares of the budget. The rest pays for what untraced steps still cost. */
#define ALL_STEPS_SHARE 0.8
#define PICKED_SHARE 0.3      /* and half as much for bursts that are brought forward */
#define UNMEASURED_SHARE 0.25 /* so little is not worth pausing to measure */

#define MAX_LEVEL 20
#define MEASURING_LEVELS 5 /* the first 2^5 bursts are a run's first measurements */
#define FEWEST 3
#define ENOUGH 8
#define DOUBT_MADS 1.2 /* twice the standard error of the median of about ten */

#define STALL 1.5
#define LEAST_STALL_NS 1e6
#define SLOW 1.15
#define SLOW_STEPS 3

static void remember(struct recent *recent, double value) {
    recent->values[recent->count++ % REMEMBERED] = value;
}

static size_t held(const struct recent *recent) {
    return recent->count < REMEMBERED ? recent->count : REMEMBERED;
}

static double median(struct recent recent) {
    double *values = recent.values;
    for (size_t done = 1; done < held(&recent); done++)
        for (size_t at = done; at && values[at] < values[at - 1]; at--) {
            double larger = values[at - 1];
            values[at - 1] = values[at];
            values[at] = larger;
        }
    return (values[(held(&recent) - 1) / 2] + values[held(&recent) / 2]) / 2;
}

/* The mean of the last few. */
static double latest(const struct recent *recent, size_t most) {
    size_t count = held(recent) < most ? held(recent) : most;
    double sum = 0;
    for (size_t back = 1; back <= count; back++)
        sum += recent->values[(recent->count - back) % REMEMBERED];
    return sum / (double)count;
}

/* How far above their median the truth may be. */
static double doubt(struct recent recent) {
    double middle = median(recent);
    for (size_t at = 0; at < held(&recent); at++) {
        double off = recent.values[at] - middle;
        recent.values[at] = off < 0 ? -off : off;
    }
    return DOUBT_MADS * median(recent);
}

/* Step times are noisy, so the count stands unless they show that it is wrong. */
static double cost_share(const struct schedule *schedule) {
    double counted = schedule->counted_share;
    if (schedule->shares.count < FEWEST)
        return counted;
    double least = median(schedule->shares), most = least + doubt(schedule->shares);
    if (counted < least)
        return least;
    return counted > most && schedule->shares.count >= ENOUGH ? most : counted;
}

/* With no untraced step nothing more is measured, so one lucky median must not decide this. */
static bool all_steps_fit(const struct schedule *schedule) {
    double counted = schedule->counted_share, most = ALL_STEPS_SHARE * schedule->budget;
    if (schedule->timed)
        return counted <= most;
    if (schedule->shares.count < FEWEST)
        return counted <= UNMEASURED_SHARE * schedule->budget;
    return counted <= most && schedule->shares.count >= REMEMBERED &&
           median(schedule->shares) + doubt(schedule->shares) <= most;
}

static unsigned level_for(const struct schedule *schedule) {
    double cost = cost_share(schedule), budget = schedule->budget;
    if (all_steps_fit(schedule))
        return 0;
    unsigned level = 1;
    while (level < MAX_LEVEL && cost > PICKED_SHARE * budget * (1 << level))
        level++;
    return level;
}

static bool is_picked(uint64_t burst, unsigned level) {
    for (unsigned at = 1; at <= level; at++) {
        uint64_t mixed = (burst >> at) * (2 * at + 1) * 0x9E3779B97F4A7C15u;
        mixed = (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93u;
        if ((burst >> (at - 1) & 1) != mixed >> 63)
            return false;
    }
    return true;
}

static bool is_scheduled(const struct schedule *schedule) {
    uint64_t bursts = schedule->step / BURST_STEPS;
    unsigned level = schedule->level;
    while (level > 1 && !(bursts >> level) && !(bursts >> MEASURING_LEVELS))
        level--;
    return is_picked((schedule->step + schedule->offset) / BURST_STEPS, level);
}

static void add(struct stretch *stretch, double length_ns, double counted_ns) {
    stretch->steps++;
    stretch->length_ns += length_ns;
    stretch->counted_ns += counted_ns;
}

static void after_traced(struct schedule *schedule, double length_ns, double counted_ns) {
    if (!schedule->step) /* it holds start-up */
        return;
    add(&schedule->burst, length_ns, counted_ns);
    add(&schedule->lately, length_ns, counted_ns);
    if ((schedule->step + 1) % BURST_STEPS && schedule->lately.steps < BURST_STEPS)
        return;
    struct stretch lately = schedule->lately;
    double own_ns = lately.length_ns - lately.counted_ns, least_ns = lately.length_ns / 4;
    schedule->counted_share = lately.counted_ns / (own_ns > least_ns ? own_ns : least_ns);
    schedule->lately = (struct stretch){0};
    schedule->level = level_for(schedule);
}

/* The step after a burst pays for the end of it. One that was brought forward was slow anyway. */
static void after_burst(struct schedule *schedule, double length_ns) {
    struct stretch burst = schedule->burst;
    schedule->burst = (struct stretch){0};
    if (schedule->lengths_ns.count < FEWEST ||
        schedule->step - burst.steps < schedule->forward_until)
        return;
    /* Against as many steps, since a sum is longer than their median says. */
    double steps = (double)burst.steps, before_ns = latest(&schedule->lengths_ns, BURST_STEPS + 1);
    double added_ns = burst.length_ns + length_ns - (steps + 1) * before_ns;
    remember(&schedule->shares, added_ns / steps / median(schedule->lengths_ns));
    schedule->level = level_for(schedule);
}

static void after_untraced(struct schedule *schedule, double length_ns) {
    double usual_ns = schedule->usual_ns;
    schedule->slow_steps = length_ns > SLOW * usual_ns ? schedule->slow_steps + 1 : 0;
    bool stalled = length_ns > STALL * usual_ns && length_ns > usual_ns + LEAST_STALL_NS;
    if (usual_ns && (stalled || schedule->slow_steps == SLOW_STEPS) &&
        schedule->step >= schedule->next_forward) {
        schedule->forward_until = schedule->step + 1 + BURST_STEPS;
        schedule->next_forward = schedule->step + ((uint64_t)(2 * BURST_STEPS) << schedule->level);
    }
    remember(&schedule->lengths_ns, length_ns);
    if (schedule->lengths_ns.count % ENOUGH == 0)
        schedule->usual_ns = median(schedule->lengths_ns);
}

bool next_step(struct schedule *schedule, double length_ns, double counted_ns) {
    length_ns = length_ns < 1 ? 1 : length_ns;
    if (schedule->traced)
        after_traced(schedule, length_ns, counted_ns);
    else if (!schedule->timed && schedule->burst.steps)
        after_burst(schedule, length_ns);
    else if (!schedule->timed)
        after_untraced(schedule, length_ns);
    /* A burst is never cut short, nor begun in its middle, by a change of level. */
    if (++schedule->step % BURST_STEPS == 0)
        schedule->picked = is_scheduled(schedule);
    return schedule->traced = schedule->step < BURST_STEPS || schedule->picked ||
                              schedule->step < schedule->forward_until;
}
