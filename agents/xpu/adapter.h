/* What the files of the XPU adapter share.
 *
 * PTI writes a record of each call as it returns, and of each piece of work once it is seen to have
 * finished, in buffers that it borrows (buffers.c). One thread of ours (reader.c) turns them into
 * events (records.c). Whatever has no lock belongs to that thread while it runs. */
#ifndef JANUS_XPU_ADAPTER_H
#define JANUS_XPU_ADAPTER_H

#include "pti.h"
#include "vendors.h"

/* library.c. A problem is a phrase for the user, which lasts until the next; NULL if none. */

#define POINTER(name, ...) uint32_t (*name)(__VA_ARGS__);
extern struct level_zero { L0_FUNCTIONS(POINTER) } ze;
extern struct pti {
    PTI_FUNCTIONS(POINTER)
    bool is_early;    /* it is older than 1.0 */
    bool is_fragile;  /* it is older than 0.17 */
    const char *path; /* NULL until it is loaded */
} pti;

const char *problem(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *load_level_zero(void);
const char *load_pti(void);

/* devices.c */

/* False if Level Zero has no GPU. */
bool devices_find(void);
/* The lane of a queue's work. 0 if its device cannot be told. */
uint32_t stream_lane(const void *queue, const uint8_t *uuid);
/* JANUS_ABSENT if it is not known. */
int64_t device_index(const uint8_t *uuid);
/* A call that does nothing, but of which PTI writes a record. */
#define PING "zeDriverGetApiVersion"
void ping(void);
/* Has PTI write the records of all the work that has finished. */
void collect_finished_work(void);

/* launches.c */

/* With `replays`, the call runs commands that earlier calls appended. */
void launch_delivered(const struct janus_event *call, uint32_t thread, bool replays);
/* Returns the correlation id of the call that the work is to be put down to. */
int64_t work_delivered(int64_t corr, const struct pti_work *work);
/* When the oldest launch began whose work is still expected; `otherwise_ns` if that is sooner. */
int64_t launches_oldest_ns(int64_t otherwise_ns);
/* Returns how many launches' work never came. */
uint64_t launches_forget(void);
bool anything_was_launched(void);
/* PTI has been off while the program ran, so it may not know the lists that were built before.
 * Any thread may call this. */
void launches_note_gap(void);
/* Whether the program has run a list that it keeps, such as a graph. */
bool lists_are_replayed(void);

/* calls.c */

struct function {
    uint32_t name;
    uint8_t kind; /* 0 if it is not recorded */
    bool replays;
};

/* Has PTI record the calls that are of interest, and no others. */
void calls_enable(void);
const struct function *function_of(uint32_t id);

/* records.c */

/* Work from before `since_ns` is another profiler's, or an earlier run's. */
void records_begin(int64_t since_ns);
/* Leaves out what is launched from now on, or stops doing so. */
void records_pause(bool paused);
bool thread_has_launched(uint32_t thread);
void record_read(const uint8_t *record);
void records_commit(void);
/* About how much memory PTI has taken for the records so far, and will never free. */
uint64_t records_hoarded_bytes(void);

/* buffers.c */

void buffer_requested(uint8_t **data, size_t *size);
void buffer_returned(uint8_t *data, size_t size, size_t length);
/* Whether PTI still writes our records, and asks us for its buffers. */
bool buffers_are_ours(void);
/* Reads every record that has been written since the last time. */
void buffers_read(void);
/* Lets go of those that another profiler was given, and may have freed. */
void buffers_forget(void);
size_t buffers_lent_bytes(void);

/* reader.c */

/* Whether PTI has taken all the memory that it may. */
bool reader_is_spent(void);
/* Returns a problem, or NULL. */
const char *reader_start(void);
/* Follows --max-overhead. A pause waits briefly for work in flight. */
void reader_pause(bool paused);
/* Waits briefly for work in flight, and reads the last records. With `leaving_pti`, makes it ready
 * for another client. False if the thread is stuck, so that PTI must not be called again. */
bool reader_stop(bool leaving_pti);

#endif
