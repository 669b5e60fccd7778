/* An adapter's own thread, which acts at intervals until it is stopped. */
#ifndef JANUS_TICKER_H
#define JANUS_TICKER_H

#include "janus.h"

struct janus_ticker {
    pthread_mutex_t lock;
    pthread_cond_t wake;
    pthread_t thread;
    bool started, stopping, hurried;
};

/* If it does not end in time, it is left to itself. */
static inline bool janus_join_within(pthread_t thread, time_t seconds) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += seconds;
    if (!pthread_timedjoin_np(thread, NULL, &deadline))
        return true;
    pthread_detach(thread);
    return false;
}

/* `work` should call janus_ticker_wait between its turns, and return once that is false. */
static inline bool janus_ticker_start(struct janus_ticker *ticker, void *(*work)(void *)) {
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&ticker->wake, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&ticker->lock, NULL);
    ticker->stopping = false;
    return ticker->started = !janus_start_thread(&ticker->thread, work, NULL);
}

static inline bool janus_ticker_wait(struct janus_ticker *ticker, int64_t period_ns) {
    int64_t until_ns = janus_now() + period_ns;
    struct timespec until = {until_ns / 1000000000, until_ns % 1000000000};
    pthread_mutex_lock(&ticker->lock);
    while (!ticker->stopping && !ticker->hurried &&
           !pthread_cond_timedwait(&ticker->wake, &ticker->lock, &until)) {
    }
    ticker->hurried = false;
    bool go_on = !ticker->stopping;
    pthread_mutex_unlock(&ticker->lock);
    return go_on;
}

/* Has the thread take its next turn at once. */
static inline void janus_ticker_hurry(struct janus_ticker *ticker) {
    pthread_mutex_lock(&ticker->lock);
    ticker->hurried = true;
    pthread_cond_signal(&ticker->wake);
    pthread_mutex_unlock(&ticker->lock);
}

/* False if the thread is stuck, most likely inside the vendor's library. */
static inline bool janus_ticker_stop(struct janus_ticker *ticker) {
    if (!ticker->started)
        return true;
    ticker->started = false;
    pthread_mutex_lock(&ticker->lock);
    ticker->stopping = true;
    pthread_cond_signal(&ticker->wake);
    pthread_mutex_unlock(&ticker->lock);
    return janus_join_within(ticker->thread, 5);
}

#endif
