/* What callback.c asks of the adapter's other files. */
#ifndef JANUS_PYTORCH_PARTS_H
#define JANUS_PYTORCH_PARTS_H

#include "library.h"
#include "operators.h"

/* rehearsal.c. Whether a copy of this process could use `library`, and lived. */
bool rehearse(void);

/* trial.c. Between the two, this thread must run `_exercise` of hook/_janus_hook/callback.py, which
 * makes these tensors. The second says whether callbacks work, and fills in `offsets`. */
struct specimens {
    const char *small, *large, *int64, *bfloat16;
};
void begin_trial(const char *base);
bool end_trial(const struct specimens *tensors);

/* schemas.c. What a record's name stands for. */
struct janus_operator operator_of(const struct record *record);

/* arguments.c. The attributes of a record that is starting, or 0. */
uint32_t describe_arguments(const struct record *record, bool with_values);

/* The size of its tensors, and their type; JANUS_UNKNOWN_BYTES if it has none, or an odd one. */
int64_t bytes_of_arguments(const struct record *record, const char **type);

/* allocations.c. The first says whether it can be done, and the second switches it. */
bool intercept_allocations(void);
void record_allocations(bool wanted);

/* redirect.c. Sends the allocators' calls of `symbol` to `function`, and says whether it did. */
bool redirect(const char *symbol, void *function);

#endif
