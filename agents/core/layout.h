/* The memory that a program shares with its collector. janusmon/capture/shared_memory/layout.py is
 * the other side, and a test holds the two together. */
#ifndef JANUS_LAYOUT_H
#define JANUS_LAYOUT_H

#include <stdatomic.h>
#include <stdint.h>

#define JANUS_LAYOUT_VERSION 2

/* The largest size of a page. The parts of a region start at multiples of it. */
#define JANUS_GRAIN 65536

enum janus_kind {
    JANUS_KERNEL = 1,
    JANUS_COPY,
    JANUS_MEMSET,
    JANUS_WAIT,
    JANUS_ANNOTATION,
    JANUS_LAUNCH,
    JANUS_SYNC,
    JANUS_CALL,
    JANUS_RANGE,
    JANUS_OP,
    JANUS_FRAME,
    JANUS_MARK,
    JANUS_STEP,
    JANUS_COUNTER,
    JANUS_MEMORY,
    JANUS_WARP,
    JANUS_OVERHEAD,
    JANUS_GAUGE,
    JANUS_TENSOR,
    JANUS_COLLECTIVE,
    JANUS_UNTRACED,
    JANUS_STACK,
};

/* The kinds that are device work, a bit each. */
#define JANUS_WORK (1u << JANUS_KERNEL | 1u << JANUS_COPY | 1u << JANUS_MEMSET)

enum janus_flag {
    JANUS_HTOD = 1,
    JANUS_DTOH,
    JANUS_DTOD,
    JANUS_HTOH,
    JANUS_PTOP,
    JANUS_PAGEABLE = 0x08,
    JANUS_PINNED = 0x10,
    JANUS_BLOCKING = 0x20,
    JANUS_UNFINISHED = 0x40,
};

enum janus_metric {
    JANUS_METRIC_KERNELS = 1 << 0,
    JANUS_METRIC_TRANSFERS = 1 << 1,
    JANUS_METRIC_DEVICE_UTIL = 1 << 2,
    JANUS_METRIC_MEMORY = 1 << 3,
    JANUS_METRIC_HOST = 1 << 4,
    JANUS_METRIC_RANGES = 1 << 5,
    JANUS_METRIC_OPS = 1 << 6,
    JANUS_METRIC_WARPS = 1 << 7,
};

enum janus_lane { JANUS_LANE_THREAD, JANUS_LANE_STREAM, JANUS_LANE_SM, JANUS_LANE_SAMPLES };

enum janus_loss { JANUS_DROPPED, JANUS_UNTIMED, JANUS_SKIPPED, JANUS_SAMPLED, JANUS_LOSS_REASONS };

enum janus_entry {
    JANUS_TEXT = 1,
    JANUS_SYMBOL,
    JANUS_ATTRS,
    JANUS_LANE,
    JANUS_DEVICE,
    JANUS_NOTICE,
    JANUS_WARNING,
};

#define JANUS_ABSENT INT64_MIN
#define JANUS_UNKNOWN_BYTES (-1)
#define JANUS_TEXT_MAX 65536

/* Entries are numbered from 1. The first is the text of every name that did not fit. */
#define JANUS_OVERFLOW 1
#define JANUS_ENTRY_BYTES (64u << 20)

/* Ring 0 is shared. The first threads get large rings too, and the rest small ones. */
#define JANUS_RINGS 256
#define JANUS_LARGE_RINGS 8
#define JANUS_LARGE_RING_EVENTS (1u << 17)
#define JANUS_SMALL_RING_EVENTS (1u << 14)
#define JANUS_RING_EVENTS                                                                          \
    (JANUS_LARGE_RINGS * JANUS_LARGE_RING_EVENTS +                                                 \
     (JANUS_RINGS - JANUS_LARGE_RINGS) * JANUS_SMALL_RING_EVENTS)

/* When a ring is this fraction full, the agent connects again and sends the one byte of a knock.
 * The collector then watches the rings for longer than the agent waits to knock again. */
#define JANUS_KNOCK_FRACTION 16
#define JANUS_KNOCK_PAUSE_NS 500000000
#define JANUS_KNOCK '!'

#define JANUS_THREAD_SLOTS 64
#define JANUS_SHARED_SLOTS 16384

/* docs/recording-format.md says what the fields mean for each kind. */
struct janus_event {
    int64_t start_ns, end_ns, corr, value, aux;
    uint32_t lane, name, attrs;
    uint8_t kind, flags;
};

/* An open event. `turn` is odd while the slot holds one, and grows with each change. */
struct janus_slot {
    _Atomic uint64_t turn;
    struct janus_event event;
};

/* The collector zeroes `from_ns` once it has read it. */
struct janus_lost {
    _Atomic uint64_t count;
    _Atomic int64_t from_ns, to_ns;
};

/* `head` and `tail` count events and never wrap. They are a cache line apart. Event n is at
 * n - base, modulo the capacity. `base` moves up whenever the ring is empty, so that a ring that
 * is drained in time touches only its first few pages. */
struct janus_ring {
    _Alignas(64) _Atomic uint64_t head;
    _Atomic uint64_t base;
    struct janus_lost dropped;
    _Alignas(64) _Atomic uint64_t tail;
};

/* An entry is this header, then `length` bytes, padded to a multiple of 8. The bytes of a set of
 * fields are the id of its keys and then its values, 8 bytes each. */
struct janus_entry_header {
    uint32_t length, type;
};

struct janus_region {
    _Atomic uint64_t entry_bytes;
    _Atomic uint64_t rings_used, shared_slots_used;
    _Atomic uint64_t overflowed; /* names and attributes that did not fit */
    _Atomic uint64_t exited;     /* the process ran its exit handlers */
    _Atomic int64_t complete_until_ns;
    struct janus_lost lost[JANUS_LOSS_REASONS];
    struct janus_ring rings[JANUS_RINGS];
    unsigned char to_next_grain[32576];
    struct janus_slot thread_slots[JANUS_RINGS][JANUS_THREAD_SLOTS];
    struct janus_slot shared_slots[JANUS_SHARED_SLOTS];
    unsigned char entries[JANUS_ENTRY_BYTES];
    struct janus_event events[JANUS_RING_EVENTS];
};

/* Sent once, with the region's descriptor. */
struct janus_hello {
    int64_t version, pid, rank; /* rank is -1 if no launcher has set one */
    char name[40];
};

#endif
