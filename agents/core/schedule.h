/* Chooses the steps to trace, so that tracing costs no more than a share of the time. */
#ifndef JANUS_SCHEDULE_H
#define JANUS_SCHEDULE_H

#include <stdbool.h>
#include <stdint.h>

#define BURST_STEPS 6
#define REMEMBERED 16

struct recent {
    uint64_t count; /* of all that there have been */
    double values[REMEMBERED];
};

/* Set the first three, and leave the rest zero. */
struct schedule {
    double budget;
    bool timed;  /* its steps are ticks of a clock, whose lengths say nothing */
    bool traced; /* the step under way is. The first always is */
    uint64_t step;
    uint64_t offset; /* what to add to `step` for the number that all ranks give it */
    unsigned level;  /* one burst is traced in every 2^level */
    bool picked;     /* the burst under way is such a one */

    struct recent lengths_ns; /* of untraced steps */
    double usual_ns;
    unsigned slow_steps;
    uint64_t forward_until, next_forward;

    double counted_share; /* what a traced step should cost, from what it recorded */
    struct recent shares; /* what each burst did cost */
    struct stretch {
        uint64_t steps;
        double length_ns, counted_ns;
    } burst, lately;
};

/* A step has ended, whose recording should have cost `counted_ns`. Whether to trace the next. */
bool next_step(struct schedule *schedule, double length_ns, double counted_ns);

#endif
