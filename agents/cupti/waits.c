/* Pairs each stream wait with the call that last recorded its event. CUPTI's record of the wait
 * says neither which call that was nor which device waits. */
#include <string.h>

#include "adapter.h"

#define SETS 2048
#define WAYS 8

/* Remembers the newest keys: each set forgets its oldest. */
typedef struct entry {
    uint64_t key;
    struct wait wait;
} memo[SETS][WAYS];

static memo by_event, by_call;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct wait *recall(memo table, uint64_t key) {
    struct entry *set = table[scatter(key) % SETS];
    for (int at = 0; key && at < WAYS; at++)
        if (set[at].key == key)
            return &set[at].wait;
    return NULL;
}

static void note(memo table, uint64_t key, struct wait wait) {
    struct entry *set = table[scatter(key) % SETS];
    int at = 0;
    while (at < WAYS - 1 && set[at].key != key)
        at++;
    memmove(set + 1, set, (size_t)at * sizeof *set);
    set[0] = (struct entry){key, wait};
}

void event_recorded(int64_t event, uint32_t corr) {
    pthread_mutex_lock(&lock);
    note(by_event, (uint64_t)event, (struct wait){.recorded_by = corr});
    pthread_mutex_unlock(&lock);
}

void event_awaited(int64_t event, uint32_t corr, const struct stream *stream) {
    pthread_mutex_lock(&lock);
    const struct wait *recorded = recall(by_event, (uint64_t)event);
    note(by_call, corr, (struct wait){stream, event, recorded ? recorded->recorded_by : 0});
    pthread_mutex_unlock(&lock);
}

bool wait_of_call(uint32_t corr, struct wait *wait) {
    pthread_mutex_lock(&lock);
    const struct wait *found = recall(by_call, corr);
    if (found)
        *wait = *found;
    pthread_mutex_unlock(&lock);
    return found != NULL;
}
