/* What a program says about itself, from Python or from C. Private to janusmon. */
#ifndef JANUS_ANNOTATE_H
#define JANUS_ANNOTATE_H

#include "janus.h"

/* A kernel, or with no name a copy, that the program times itself. A negative size is unknown. */
struct janus_work {
    const char *device, *stream, *name;
    int direction;
    int64_t bytes, flops;
};

/* These fill in all of an event but its times, and say whether the run wants it. */
JANUS_EXPORT bool janus_describe_range(struct janus_event *event, const char *name);
JANUS_EXPORT bool janus_describe_work(struct janus_event *event, const struct janus_work *work);

JANUS_EXPORT void janus_record_work(const struct janus_work *work, int64_t start_ns,
                                    int64_t end_ns);
JANUS_EXPORT void janus_mark(const char *name);
JANUS_EXPORT void janus_counter(const char *name, double value);

/* A step that we infer, as from an optimizer, is ignored once the program has marked its own. */
JANUS_EXPORT void janus_step(bool inferred, int64_t time_ns);

#endif
