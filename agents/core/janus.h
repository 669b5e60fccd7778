/* What an adapter calls. One core serves all the adapters in a process. Private to janusmon.
 *
 * Every function is thread-safe, never waits for the collector, and leaves errno alone.
 * Ids stay valid for the life of the process, and in its forked children. */
#ifndef JANUS_H
#define JANUS_H

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#include "layout.h"

#define JANUS_EXPORT __attribute__((visibility("default")))
#define UNUSED __attribute__((unused))
#define RELAXED memory_order_relaxed
#define ACQUIRE memory_order_acquire
#define RELEASE memory_order_release

static inline int64_t janus_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* pthread_create, for a thread that blocks every signal, so that the program's own get them. */
static inline int janus_start_thread(pthread_t *thread, void *(*work)(void *), void *argument) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, work, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

/* The JANUS_METRIC_ bits that the run wants, or 0 when there is no run. The first call in a
 * process joins the run that JANUS_SOCKET names. Ask before recording anything. */
JANUS_EXPORT uint32_t janus_metrics(void);

/* Join the run whose collector listens at `path`, leaving any other; with NULL, just leave. */
JANUS_EXPORT bool janus_attach(const char *path);

/* Under --max-overhead only some steps are traced. In the others janus_tracing is false, and an
 * adapter records no operators, device work or calls. It still records ranges and allocations.
 * The core records that time as untraced, so an adapter needs no janus_miss for it. */
JANUS_EXPORT bool janus_tracing(void);

/* Say that this adapter follows janus_tracing. Unless it is NULL, `set_tracing` is called at each
 * change: on any thread, one at a time, and never during a fork. Call this and the next three
 * neither from `set_tracing`, nor with a lock that it takes. Returns whether there is a limit. */
JANUS_EXPORT bool janus_pausable(void (*set_tracing)(bool));

/* Say that this adapter cannot, so that nothing in the process pauses and the user is told.
 * `why` is kept, and is a clause such as "X cannot be paused". */
JANUS_EXPORT void janus_unpausable(const char *why);

/* The share of the time that tracing may take, or 0 for no limit. Until this is called it is
 * JANUS_MAX_OVERHEAD. Call it after janus_attach. */
JANUS_EXPORT void janus_limit_overhead(uint32_t parts_per_million);

/* Call every `set_tracing` again, as a child needs that was forked during a pause. */
JANUS_EXPORT void janus_repeat_switches(void);

/* Count a cost of tracing, beyond that of the events that janus_emit is given. */
JANUS_EXPORT void janus_charge(int64_t cost_ns);

/* Ids for text, which is UTF-8 and is cut at JANUS_TEXT_MAX bytes. Equal text has one id.
 * The program's own labels have a quota, so that endless distinct labels cannot crowd out kernel
 * names; past it they all become JANUS_OVERFLOW. A symbol is demangled by the collector. */
JANUS_EXPORT uint32_t janus_label(const char *text, size_t length);
JANUS_EXPORT uint32_t janus_name(const char *text);
JANUS_EXPORT uint32_t janus_symbol(const char *text);

/* An id for a set of named numbers. `keys` is the janus_name of words such as
 * "grid[3] registers $space ?pinned %mean", which take three numbers, one number, the id of a
 * text, a boolean and the bits of a double. A key with a JANUS_ABSENT value is left out.
 *
 *   JANUS_ATTRS   any keys; the id goes in an event's `attrs`
 *   JANUS_DEVICE  index $name $api, $uuid or $pci, and any of a device's properties
 *   JANUS_LANE    kind (a JANUS_LANE_), ident or $ident, device (the id of a JANUS_DEVICE), $name
 *
 * Devices are one, across processes and with the device that the gauges describe, if they have
 * the same `pci` on one host, or else the same `uuid`. `pci` is the card's address as the kernel
 * writes it, "%04x:%02x:%02x.%x" of domain, bus, device and function. A tile or a partition of a
 * card gives its number as `partition` too, which keeps it apart from the card's other parts.
 */
JANUS_EXPORT uint32_t janus_fields(enum janus_entry type, uint32_t keys, const int64_t *values,
                                   size_t count);

/* One line for the user. The same text is shown once. */
JANUS_EXPORT void janus_notice(bool warning, const char *text);

/* The lane of the calling thread. An event whose lane is 0 gets it. */
JANUS_EXPORT uint32_t janus_thread_lane(void);

/* Commit an event to the calling thread's ring. A full ring drops it and counts it. */
JANUS_EXPORT void janus_emit(const struct janus_event *event);

/* How many more events the calling thread's ring can take now; SIZE_MAX if there is no run. */
JANUS_EXPORT size_t janus_room(void);

/* Commit events, with their lanes set, to the large ring that any thread may use under a lock.
 * For a driver's own threads. */
JANUS_EXPORT void janus_emit_shared(const struct janus_event *events, size_t count);

/* Count events that cannot be recorded, and the time they fell in (0 and 0 if unknown). */
JANUS_EXPORT void janus_lose(enum janus_loss reason, uint64_t count, int64_t from_ns,
                             int64_t to_ns);

/* Say that nothing is known of the device in this time, nor how many events it had. */
JANUS_EXPORT void janus_miss(int64_t from_ns, int64_t to_ns);

/* Show the collector an event that has begun, until janus_close is given the token from the same
 * thread, in any order. Closing does not emit. Takes no lock. 0 if the thread has too many open. */
JANUS_EXPORT uint64_t janus_open(const struct janus_event *event);

/* The same for an event that any thread may close: submitted work, or a start/end range.
 * While device work is open, the time since its submission counts as undelivered, not idle. */
JANUS_EXPORT uint64_t janus_open_shared(const struct janus_event *event);

JANUS_EXPORT void janus_close(uint64_t token);

/* Stop showing the calls with CUPTI's correlation ids that any thread has open, for when their
 * returns will not be heard of. A thread may still close its own. */
JANUS_EXPORT void janus_close_calls(void);

/* Say that device work after `time_ns` may not have been emitted yet; 0 if all has been. */
JANUS_EXPORT void janus_complete_until(int64_t time_ns);

/* Nested events. Each thread has a stack for each `stack` value, such as a domain's address.
 * A push that has no kind takes its place in the stack and records nothing.
 * A pop emits the event, ending now. Both return the event's depth; an unbalanced pop gives -1. */
JANUS_EXPORT int janus_push(const void *stack, const struct janus_event *event);
JANUS_EXPORT int janus_pop(const void *stack);

/* For a run that janus brings to a running program, where setenv is not safe. The settings are
 * "NAME=value" strings, one after another and then an empty one, and they are not copied. They
 * name the run in JANUS_SOCKET, and stand in front of the environment until another is joined. */
JANUS_EXPORT bool janus_attach_with(const char *settings);

/* What adapters call in place of getenv. */
JANUS_EXPORT const char *janus_setting(const char *name);

/* Whether the process has joined a run whose collector is still there. */
JANUS_EXPORT bool janus_is_collected(void);

/* A correlation id that no other adapter uses. CUPTI's own are all smaller. */
JANUS_EXPORT int64_t janus_correlation(void);

#endif
