/* Reading the rings that kernels write, and granting them room. janus_warp.cuh has the layout. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "warp.h"

#define CUTS_BYTES (JANUS_WARP_CUTS_V1 * sizeof(janus_warp_word))
#define MAPPING_ALIGNMENT 65536 /* the largest page, since CUDA registers whole ones */
#define POLLS_PER_COUNT 32

struct section {
    int64_t start_ns, end_ns, cycles, launch;
    uint32_t sm, block, warp;
};

/* The last text that was looked up. */
struct label {
    janus_warp_word text[4];
    uint32_t name, attrs;
};

static janus_warp_word load(const janus_warp_word *word) {
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

static void store(janus_warp_word *word, janus_warp_word value) {
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
}

static janus_warp_word *words_at(struct channel *channel, unsigned ring, uint64_t count) {
    size_t capacity = channel->control.capacity;
    return channel->records[ring * capacity + (count & (capacity - 1))].words;
}

static bool is_whole(const janus_warp_word *words) {
    for (int at = 0; at < 8; at++)
        if (!load(&words[at]))
            return false;
    return true;
}

/* The 48-bit fields are signed: a timer may be set back, and a launch made on the device has a
 * negative number. */
static struct section decode(const janus_warp_word *words) {
    janus_warp_word start = ~load(words), first = ~load(words + 1), second = ~load(words + 2),
                    third = ~load(words + 3);
    return (struct section){
        .start_ns = (int64_t)start,
        .end_ns = (int64_t)(start + (uint64_t)((int64_t)first >> 16)),
        .cycles = (int64_t)second >> 16,
        .launch = (int64_t)(second << 48 | third >> 32 << 16) >> 16,
        .sm = first >> 5 & (MAX_SMS - 1),
        .block = (uint32_t)third,
        .warp = first & 31,
    };
}

static uint32_t lane_of(struct channel *channel, uint32_t sm) {
    if (!channel->lanes[sm]) {
        int64_t values[] = {JANUS_LANE_SM, sm, channel->device};
        channel->lanes[sm] = janus_fields(JANUS_LANE, janus_name("kind ident device"), values, 3);
    }
    return channel->lanes[sm];
}

static void look_up(struct label *label, const janus_warp_word *words) {
    janus_warp_word text[5] = {0};
    for (int at = 0; at < 4; at++)
        text[at] = ~load(words + 4 + at);
    if (label->attrs && !memcmp(text, label->text, sizeof label->text))
        return;
    memcpy(label->text, text, sizeof label->text);
    const char *name = (const char *)text, *group = name + strlen(name) + 1;
    int64_t values[] = {*group ? janus_label(group, strlen(group)) : JANUS_ABSENT,
                        janus_name("global"), janus_name("ns")};
    label->name = janus_label(name, strlen(name));
    label->attrs = janus_fields(JANUS_ATTRS, janus_name("$group $clock $unit"), values, 3);
}

/* Find the records that have arrived, and put their starts on the host's clock, in place. */
static void receive(struct channel *channel) {
    struct timebase *timebase = &channel->timebase;
    timebase_begin(timebase, janus_now());
    for (unsigned at = 0; at < channel->control.rings; at++) {
        struct ring *ring = &channel->rings[at];
        for (; ring->whole < ring->allowed && is_whole(words_at(channel, at, ring->whole));
             ring->whole++) {
            struct section section = decode(words_at(channel, at, ring->whole));
            timebase_observe(timebase, section.launch, section.start_ns, section.end_ns);
        }
    }
    timebase_estimate(timebase, janus_now());
    for (unsigned at = 0; at < channel->control.rings; at++) {
        for (struct ring *ring = &channel->rings[at]; ring->placed < ring->whole; ring->placed++) {
            janus_warp_word *words = words_at(channel, at, ring->placed);
            struct section section = decode(words);
            store(words, ~(janus_warp_word)timebase_place(timebase, section.launch,
                                                          section.start_ns, section.end_ns));
            struct launch *launch = launch_at(timebase, section.launch);
            if (launch->number == section.launch)
                launch->unmarked = lane_of(channel, section.sm);
        }
    }
}

static void send_record(struct channel *channel, janus_warp_word *words, struct label *label) {
    struct section section = decode(words);
    look_up(label, words);
    for (int at = 0; at < 8; at++)
        store(&words[at], 0);
    if (section.end_ns < section.start_ns) {
        janus_lose(JANUS_UNTIMED, 1, 0, 0);
        return;
    }
    janus_emit(&(struct janus_event){
        .kind = JANUS_WARP,
        .start_ns = section.start_ns,
        .end_ns = section.end_ns,
        .lane = lane_of(channel, section.sm),
        .name = label->name,
        .attrs = label->attrs,
        .corr = section.launch,
        .value = section.cycles < 0 ? -1 : section.cycles,
        .aux = (int64_t)section.block << 8 | section.warp,
    });
}

/* Each ring gets an even share of the room, so a slow collector starves no SM. */
static uint64_t send_records(struct channel *channel, size_t room) {
    struct label label = {0};
    uint64_t waiting = 0;
    for (unsigned at = 0; at < channel->control.rings; at++) {
        struct ring *ring = &channel->rings[at];
        for (size_t share = room / channel->control.rings; share && ring->sent < ring->placed;
             share--)
            send_record(channel, words_at(channel, at, ring->sent++), &label);
        waiting += ring->placed - ring->sent;
    }
    return waiting;
}

/* Mark the launches that have records and also lost some. Returns the room that is left. */
static size_t mark_sampled(struct channel *channel, size_t room) {
    const janus_warp_word *cuts = (janus_warp_word *)(channel->mailboxes + channel->control.rings);
    for (unsigned at = 0; room && at < JANUS_WARP_CUTS_V1; at++) {
        struct launch *launch = &channel->timebase.launches[at];
        if (launch->unmarked && load(&cuts[at]) == ~(janus_warp_word)launch->number) {
            int64_t time_ns = launch->latest_ns + launch->offset_ns;
            janus_emit(&(struct janus_event){.kind = JANUS_MARK,
                                             .start_ns = time_ns,
                                             .end_ns = time_ns,
                                             .lane = launch->unmarked,
                                             .name = janus_name("sections left out"),
                                             .corr = launch->number});
            launch->unmarked = 0;
            room--;
        }
    }
    return room;
}

static void count_skipped(struct channel *channel) {
    uint64_t fresh = 0;
    for (unsigned at = 0; at < channel->control.rings; at++) {
        struct ring *ring = &channel->rings[at];
        for (int slot = 0; slot < 8; slot++) {
            uint64_t count = load(&channel->mailboxes[at].skipped[slot]);
            if (count > ring->skipped) {
                fresh += count - ring->skipped;
                ring->skipped = count;
            }
        }
    }
    if (fresh)
        janus_notice(false, "Warp sections are sampled: the kernels made more than the capacity or "
                            "the budget allows.");
    janus_lose(JANUS_SAMPLED, fresh, 0, 0);
}

/* All the free room is granted at once, when the budget covers it, or else none. A program over
 * its budget thus gets runs of whole launches with pauses between, not a thin slice of each. */
static void grant(struct channel *channel) {
    uint64_t capacity = channel->control.capacity, rings = channel->control.rings, cost = 0;
    int64_t now_ns = janus_now();
    channel->tokens += channel->budget * 1e-9 * (double)(now_ns - channel->polled_ns);
    channel->polled_ns = now_ns;
    if (channel->tokens > (double)(capacity * rings + channel->budget))
        channel->tokens = (double)(capacity * rings + channel->budget);
    for (unsigned at = 0; at < rings; at++)
        cost += channel->rings[at].sent + capacity - channel->rings[at].allowed;
    if (!cost || (double)cost > channel->tokens)
        return;
    channel->tokens -= (double)cost;
    for (unsigned at = 0; at < rings; at++) {
        channel->rings[at].allowed = channel->rings[at].sent + capacity;
        store(&channel->mailboxes[at].allowed, channel->rings[at].allowed);
    }
}

uint64_t channel_poll(struct channel *channel, size_t room) {
    receive(channel);
    if (channel->timebase.newest_ns || channel->timebase.poll % POLLS_PER_COUNT == 0 ||
        room == SIZE_MAX) {
        room = mark_sampled(channel, room);
        count_skipped(channel);
    }
    uint64_t waiting = send_records(channel, room);
    grant(channel);
    return waiting;
}

struct channel *channel_create(unsigned rings, unsigned capacity, unsigned budget) {
    size_t records_at = rings * sizeof(struct janus_warp_mailbox_v1) + CUTS_BYTES;
    size_t size = records_at + (size_t)rings * capacity * sizeof(struct janus_warp_record_v1);
    size += -size % MAPPING_ALIGNMENT;
    struct channel *channel = calloc(1, sizeof *channel + rings * sizeof *channel->rings);
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!channel || memory == MAP_FAILED) {
        free(channel);
        if (memory != MAP_FAILED)
            munmap(memory, size);
        return NULL;
    }
    /* After a fork, copy-on-write could leave the device and the drain with different pages. */
    madvise(memory, size, MADV_DONTFORK);
    memset(memory, 0, size);
    channel->mailboxes = (void *)memory;
    channel->records = (void *)(memory + records_at);
    channel->size_bytes = size;
    channel->control = (struct janus_warp_control_v1){.rings = rings, .capacity = capacity};
    channel->budget = budget;
    channel->tokens = (double)rings * capacity;
    channel->polled_ns = janus_now();
    grant(channel);
    return channel;
}

void channel_destroy(struct channel *channel) {
    munmap(channel->mailboxes, channel->size_bytes);
    free(channel);
}
