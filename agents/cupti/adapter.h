/* What the files of the CUPTI adapter share.
 *
 * The program's calls arrive through CUPTI's callbacks, as they happen (calls.c). Device work
 * arrives later, in buffers (buffers.c, records.c). submissions.c keeps account of the difference.
 * No lock of ours is ever held across a call into CUPTI: that can deadlock. */
#ifndef JANUS_CUPTI_ADAPTER_H
#define JANUS_CUPTI_ADAPTER_H

#include <cupti.h>
#include <pthread.h>

#include "janus.h"

#define RELAXED memory_order_relaxed
#define ACQUIRE memory_order_acquire
#define RELEASE memory_order_release

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define MILLISECOND INT64_C(1000000)
#define SECOND (1000 * MILLISECOND)

/* The metrics that CUPTI serves. */
#define KERNELS JANUS_METRIC_KERNELS
#define TRANSFERS JANUS_METRIC_TRANSFERS
#define WORK (KERNELS | TRANSFERS)
#define ANY (WORK | JANUS_METRIC_MEMORY)

static inline uint32_t scatter(uint64_t key) { return key * 0x9E3779B97F4A7C15u >> 32; }
static inline int64_t unless_zero(uint32_t id) { return id ? id : JANUS_ABSENT; }

/* library.c */

#define CUPTI_FUNCTIONS(REQUIRED, OPTIONAL)                                                        \
    REQUIRED(GetVersion)                                                                           \
    REQUIRED(GetResultString)                                                                      \
    REQUIRED(ComputeCapabilitySupported)                                                           \
    REQUIRED(Subscribe)                                                                            \
    REQUIRED(Unsubscribe)                                                                          \
    REQUIRED(GetCallbackName)                                                                      \
    REQUIRED(EnableCallback)                                                                       \
    REQUIRED(GetDeviceId)                                                                          \
    REQUIRED(GetStreamIdEx)                                                                        \
    REQUIRED(SetThreadIdType)                                                                      \
    REQUIRED(ActivityRegisterTimestampCallback)                                                    \
    REQUIRED(ActivityRegisterCallbacks)                                                            \
    REQUIRED(ActivityEnable)                                                                       \
    REQUIRED(ActivityFlushAll)                                                                     \
    REQUIRED(ActivityGetNextRecord)                                                                \
    REQUIRED(ActivityGetNumDroppedRecords)                                                         \
    OPTIONAL(ActivityEnableRuntimeApi)                                                             \
    OPTIONAL(ActivityEnableDriverApi)                                                              \
    OPTIONAL(ActivityEnableAllSyncRecords)

#define CUPTI_POINTER(name) __typeof__(cupti##name) *name;

extern struct library {
    CUPTI_FUNCTIONS(CUPTI_POINTER, CUPTI_POINTER)
    const char *path;
    uint32_t version; /* as in cupti_version.h */
} cupti;

extern void *libcuda;

/* Fills `cupti` and `libcuda`, or tells the user why not. */
bool library_load(void);
const char *result_text(CUptiResult result);
__attribute__((format(printf, 1, 2))) void warn(const char *format, ...);

/* tracing.c */

/* False before the start, in a forked child, and once CUPTI has been left or has failed. */
extern atomic_bool tracing;

/* Starts a thread that takes none of the program's signals. */
bool start_quiet_thread(pthread_t *thread, void *(*work)(void *), void *argument);
bool join_within(pthread_t thread, time_t seconds);

/* flusher.c */

bool flusher_start(void);
void flusher_finish(void);
bool is_flusher(uint32_t thread_id);

/* devices.c */

#define MAX_DEVICES 256

/* The JANUS_DEVICE of a CUDA ordinal below MAX_DEVICES. Needs the driver to have started. */
uint32_t device_entry(uint32_t ordinal);
void device_reported(const CUpti_ActivityDevice5 *record);

/* streams.c */

#define OTHER_STREAMS UINT32_MAX

struct stream {
    uint32_t device, id;
    uint32_t lane, attrs;
    /* Work that was submitted before this is known to have finished. */
    _Atomic int64_t drained_ns;
    /* The delivered work that started last. Work submitted after it cannot start before it. */
    _Atomic uint32_t reached_corr;
    _Atomic int64_t reached_ns;
};

/* The streams that one thread has used lately. */
struct handles {
    struct handle {
        CUcontext context;
        CUstream handle;
        uint32_t generation;
        struct stream *stream;
    } recent[8];
};

/* NULL if the device is not a valid one. OTHER_STREAMS also stands for the device as a whole. */
struct stream *stream_by_id(uint32_t device, uint32_t id);
struct stream *stream_by_handle(struct handles *remembered, CUcontext context, CUstream handle,
                                bool per_thread);
struct stream *stream_unknown(CUcontext context);
void streams_forget_handles(void);

/* symbols.c, shapes.c */

uint32_t symbol_id(const char *text);
uint32_t shape_id(const CUpti_ActivityKernel10 *kernel);

/* waits.c */

struct wait {
    const struct stream *stream;
    int64_t event;
    uint32_t recorded_by;
};

void event_recorded(int64_t event, uint32_t corr);
void event_awaited(int64_t event, uint32_t corr, const struct stream *stream);
bool wait_of_call(uint32_t corr, struct wait *wait);

/* calls.c */

void calls_enable(CUpti_SubscriberHandle subscriber, uint32_t metrics);
void on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData *data);
/* For when the return of this thread's call may never be heard of: it must not look stuck. */
void call_abandon(void);

/* records.c */

void records_prepare(void);
void say_migrations_are_unmeasured(void);
size_t records_decode(uint8_t *buffer, size_t length);

/* buffers.c */

struct lending {
    uint32_t count;     /* of the buffers that CUPTI holds */
    uint64_t room;      /* the most records that they can take */
    int64_t oldest_ns;  /* when it asked for the oldest of them; INT64_MAX if it holds none */
    int64_t contact_ns; /* when it last asked for one, or returned one */
};

void buffer_requested(uint8_t **data, size_t *size, size_t *max_records);
void buffer_completed(CUcontext, uint32_t, uint8_t *data, size_t size, size_t length);
struct lending buffers_lent(void);
/* Call once a flush period: sizes new buffers by what has come back since the last call. */
void buffers_adapt(void);

/* submissions.c */

struct submission;

/* NULL if too much is undelivered already. */
struct submission *submission_begin(const struct janus_event *launch, enum janus_kind kind,
                                    uint32_t name, bool graph, struct stream *stream);
void submission_returned(struct submission *, struct stream *, int64_t now_ns, bool succeeded);
void work_delivered(uint32_t corr);
void call_delivered(uint32_t corr);

/* Publishes what is overdue, and the watermark, after a flush that began at `flushed_ns`.
 * False if records that CUPTI has no reason to withhold have not come. */
bool submissions_settle(int64_t flushed_ns, struct lending lending);
/* After the last flush. False if the newest records never came. */
bool submissions_finish(int64_t flushed_ns, struct lending lending);
/* For when nothing more will be delivered: what is undelivered is then unknown, not stuck. */
void submissions_withdraw(void);

#endif
