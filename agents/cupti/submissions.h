#ifndef JANUS_CUPTI_SUBMISSIONS_H
#define JANUS_CUPTI_SUBMISSIONS_H

#include "streams.h"

#define MAX_SUSPECTS 5

struct submission;

/* What is submitted, by one call. */
struct work {
    enum janus_kind kind;
    uint32_t name;
    bool graph;
    bool collective; /* it may be waiting for other ranks */
};

/* The work that is not known to have finished. The names are those of the newest, in order. */
struct suspects {
    uint32_t count;
    const char *names[MAX_SUSPECTS];
};

/* NULL if too much is undelivered already. */
struct submission *submission_begin(const struct janus_event *launch, struct work,
                                    struct stream *stream);
void submission_returned(struct submission *, struct stream *, int64_t now_ns, bool succeeded);
/* Counts the threads that are in a sync call. */
void waiters_change(int change);
/* The returns of calls that began earlier will not be heard of, as callbacks have been off. */
void submissions_hear_from(int64_t time_ns);
void work_delivered(const struct janus_event *work, int64_t now_ns);
void work_delivered_with_no_end(uint32_t corr);
/* False if a record of this call has come before. */
bool call_delivered(uint32_t corr);

/* Forgets all, as tracing starts. */
void submissions_start(int64_t now_ns);
/* Publishes what is overdue, and the watermark, after a flush that began at `flushed_ns`.
 * False if records that CUPTI has no reason to withhold have not come. */
bool submissions_settle(int64_t flushed_ns, struct lending lending, bool forced);
/* Whether the last settling found a hang that only a forced flush can put a name to. */
bool submissions_need_forcing(void);
/* After the last flush. False if the newest records never came. */
bool submissions_finish(int64_t flushed_ns, struct lending lending);
/* For when nothing more will be delivered: what is undelivered is then unknown, not stuck. */
void submissions_withdraw(void);
/* The same, once `device_failed` is set. */
struct suspects submissions_fail(void);
/* The time until which all work has been delivered. */
int64_t submissions_watermark_ns(void);

#endif
