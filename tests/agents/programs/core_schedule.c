/* The schedule alone, as a library. */
#include "../../../agents/core/schedule.c"

#include <stdlib.h>

struct schedule *new_schedule(double budget) {
    struct schedule *made = malloc(sizeof *made);
    *made = (struct schedule){.budget = budget, .traced = true};
    return made;
}
