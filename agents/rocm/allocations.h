#ifndef JANUS_ROCM_ALLOCATIONS_H
#define JANUS_ROCM_ALLOCATIONS_H

#include "sdk.h"

/* Fills in all but the times, and is false if there is no event. One thread at a time. */
bool read_allocation(const struct sdk_allocation_record *record, struct janus_event *event);

#endif
