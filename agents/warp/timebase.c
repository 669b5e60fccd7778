/* The offset from the device's global timer to the host's clock.
 *
 * A record is seen after its section ended, so every sighting bounds the offset from above, and
 * the least bound is the estimate. Times can thus be late, by less than a poll, and not early. */
#include "warp.h"

#define DRIFT_DIVISOR 10000 /* two crystals differ by less than 100 parts in a million */
#define JUMP_NS 10000000

static int64_t clamp(int64_t value, int64_t reach) {
    return value < -reach ? -reach : value > reach ? reach : value;
}

void timebase_begin(struct timebase *timebase, int64_t now_ns) {
    timebase->poll++;
    timebase->newest_ns = 0;
    timebase->previous_ns = timebase->began_ns;
    timebase->began_ns = now_ns;
}

void timebase_observe(struct timebase *timebase, int64_t number, int64_t start_ns, int64_t end_ns) {
    struct launch *launch = launch_at(timebase, number);
    if (launch->number != number)
        *launch = (struct launch){.number = number};
    if (launch->poll != timebase->poll || start_ns < launch->earliest_ns)
        launch->earliest_ns = start_ns;
    launch->poll = timebase->poll;
    launch->settled = false;
    if (end_ns > timebase->newest_ns)
        timebase->newest_ns = end_ns;
}

void timebase_estimate(struct timebase *timebase, int64_t now_ns) {
    if (!timebase->newest_ns)
        return;
    int64_t bound_ns = now_ns - timebase->newest_ns;
    int64_t aged_ns = timebase->offset_ns + (now_ns - timebase->estimated_ns) / DRIFT_DIVISOR;
    /* A record that would have been there long before the last poll means the timer was set back.
     */
    bool jumped = timebase->newest_ns + aged_ns < timebase->previous_ns - JUMP_NS;
    bool afresh = !timebase->estimated_ns || jumped;
    timebase->offset_ns = afresh || bound_ns < aged_ns ? bound_ns : aged_ns;
    timebase->estimated_ns = now_ns;
}

/* A launch keeps its offset, or its sections would no longer nest. But all replays of a graph's
 * node have one number, so the offset may follow the estimate across a pause in its sections. */
int64_t timebase_place(struct timebase *timebase, int64_t number, int64_t start_ns,
                       int64_t end_ns) {
    struct launch *launch = launch_at(timebase, number);
    if (launch->number != number)
        return start_ns + timebase->offset_ns;
    if (!launch->known) {
        launch->offset_ns = timebase->offset_ns;
    } else if (!launch->settled && launch->earliest_ns > launch->latest_ns) {
        int64_t pause_ns = launch->earliest_ns - launch->latest_ns;
        launch->offset_ns += clamp(timebase->offset_ns - launch->offset_ns, pause_ns / 2);
    }
    launch->known = launch->settled = true;
    if (end_ns > launch->latest_ns)
        launch->latest_ns = end_ns;
    return start_ns + launch->offset_ns;
}
