/* The self-test. It watches a few known operators, and finds where this PyTorch keeps each field
 * by looking for the values that it must have.
 *
 * All of PyTorch's memory is read through the kernel, so a wrong guess is an error, not a fault. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "parts.h"

#define WORD sizeof(int64_t)
#define WORDS 64 /* more than a record or a tensor has */

/* In the order that they run. */
enum { RANGE, SMALL_VIEW, LARGE_VIEW, DROPOUT, NODE, SIGHTS };
static const char *const names[SIGHTS] = {"janus self-test", "aten::as_strided", "aten::as_strided",
                                          "aten::dropout", "UnsqueezeBackward0"};
static const int64_t small_sizes[] = {3, 5, 7}, small_strides[] = {101, 13, 2}, small_offset = 11;
static const int64_t large_sizes_and_strides[] = {2, 3, 4, 2, 3, 4, 9, 8, 7, 6, 5, 1};
static const double dropout_probability = 0.25;

static struct trial {
    const char *base;
    int pipe[2], seen, starts, ends;
    uint64_t handles[2];
    int64_t records[SIGHTS][WORDS];
    const char *texts[SIGHTS]; /* where each name was */
    struct offsets found;
} trial;

static bool peek(const void *address, void *copy, size_t size) {
    ssize_t written = write(trial.pipe[1], address, size);
    return written > 0 && read(trial.pipe[0], copy, (size_t)written) == (ssize_t)size;
}

static bool holds(const void *address, const void *expected, size_t size) {
    char copy[128];
    return peek(address, copy, size) && !memcmp(copy, expected, size);
}

static void peek_words(const void *object, int64_t words[WORDS]) {
    memset(words, 0, WORDS * WORD);
    for (size_t at = 0; at < WORDS && peek((const char *)object + at * WORD, &words[at], WORD);)
        at++;
}

/* Where a list keeps the first and the end of these three integers, which have this tag. */
static size_t find_elements(const char *list, const int64_t *expected, uint32_t tag) {
    int64_t words[WORDS];
    peek_words(list, words);
    for (size_t at = 1; at < 8; at++) {
        struct value three[3];
        bool fits = (uint64_t)words[at + 1] - (uint64_t)words[at] == sizeof three &&
                    peek((void *)words[at], three, sizeof three);
        for (int each = 0; fits && each < 3; each++)
            fits = three[each].integer == expected[each] && three[each].tag == tag;
        if (fits)
            return at * WORD;
    }
    return 0;
}

/* Those of as_strided(base, sizes, strides, offset). */
static void find_inputs(const int64_t *record) {
    struct offsets *found = &trial.found;
    for (size_t at = 1; at + 1 < WORDS && !found->inputs; at++) {
        struct value given[4];
        if (record[at + 1] != 4 || !peek((void *)record[at], given, sizeof given) ||
            given[0].object != trial.base || given[3].integer != small_offset ||
            given[1].tag != given[2].tag)
            continue;
        found->inputs = at * WORD;
        found->tags.tensor = given[0].tag;
        found->tags.list = given[1].tag;
        found->tags.integer = given[3].tag;
        found->elements = find_elements(given[1].object, small_sizes, given[3].tag);
        if (found->elements != find_elements(given[2].object, small_strides, given[3].tag))
            found->elements = 0;
    }
}

/* From dropout(base, probability, false), which also shows that the inputs' place was no chance. */
static void find_other_tags(const int64_t *record) {
    struct offsets *found = &trial.found;
    const int64_t *inputs = &record[found->inputs / WORD];
    struct value given[3];
    if (inputs[1] == 3 && peek((void *)inputs[0], given, sizeof given) &&
        given[0].object == trial.base && given[0].tag == found->tags.tensor &&
        given[1].real == dropout_probability && !given[2].boolean) {
        found->tags.real = given[1].tag;
        found->tags.boolean = given[2].tag;
    } else
        found->inputs = 0;
}

static void sight(const struct record *record, bool is_range) {
    int next = trial.seen;
    trial.starts++;
    if (next == SIGHTS || is_range != (next == RANGE) ||
        !holds(library.name(record), names[next], strlen(names[next]) + 1))
        return;
    trial.texts[next] = library.name(record);
    peek_words(record, trial.records[trial.seen++]);
    if (next == SMALL_VIEW && library.input_count(record) == 4)
        find_inputs(trial.records[next]);
    if (next == DROPOUT)
        find_other_tags(trial.records[next]);
}

static void sight_range(const struct record *record) { sight(record, true); }
static void sight_operator(const struct record *record) { sight(record, false); }
START_FUNCTION(start_tried_range, sight_range)
START_FUNCTION(start_tried_operator, sight_operator)

static void end_tried(const struct record *record, void *context) {
    trial.ends += record && !context;
}

void begin_trial(const char *base) {
    trial = (struct trial){.base = base};
    if (pipe2(trial.pipe, O_CLOEXEC | O_NONBLOCK)) {
        trial.base = NULL;
        return;
    }
    for (int ranges = 0; ranges < 2; ranges++) {
        struct callback callback = callback_for(ranges, true);
        callback.start = ranges ? start_tried_range : start_tried_operator;
        callback.end = end_tried;
        trial.handles[ranges] = library.add_on_thread(callback);
    }
}

/* Each of the three views makes a node with the next number, and the last node is run. */
static void find_links(struct offsets *found) {
    int64_t(*seen)[WORDS] = trial.records;
    size_t at = 1;
    while (at < WORDS && !(seen[RANGE][at] == -1 && seen[SMALL_VIEW][at] >= 0 &&
                           (uint64_t)seen[LARGE_VIEW][at] == (uint64_t)seen[SMALL_VIEW][at] + 1 &&
                           (uint64_t)seen[NODE][at] == (uint64_t)seen[SMALL_VIEW][at] + 2))
        at++;
    for (size_t later = at + 1; later < WORDS && !found->sequence; later++)
        if (seen[NODE][later] == (int64_t)library.thread_id() && !seen[RANGE][later] &&
            !seen[SMALL_VIEW][later] && !seen[LARGE_VIEW][later] && !seen[DROPOUT][later]) {
            found->sequence = at * WORD;
            found->forward_thread = later * WORD;
        }
}

/* One field holds either a string or a reference to a schema, which begins with its name. */
static size_t find_schema(void) {
    for (size_t at = 1; at < WORDS; at++) {
        bool fits = true;
        for (int each = 0; fits && each < SIGHTS; each++) {
            const char *word = (const char *)trial.records[each][at];
            fits = each == RANGE || each == NODE ? word == trial.texts[each]
                                                 : holds(word, &trial.texts[each], WORD);
        }
        if (fits && trial.records[SMALL_VIEW][at] == trial.records[LARGE_VIEW][at])
            return at * WORD;
    }
    return 0;
}

static size_t find_rank(const struct specimens *tensors) {
    int64_t small[WORDS], large[WORDS];
    peek_words(tensors->small, small);
    peek_words(tensors->large, large);
    for (size_t at = 1; at + 1 + 2 * INLINE_RANK <= WORDS; at++)
        if (small[at] == 3 && !memcmp(&small[at + 1], small_sizes, sizeof small_sizes) &&
            !memcmp(&small[at + 1 + INLINE_RANK], small_strides, sizeof small_strides) &&
            large[at] == INLINE_RANK + 1 &&
            holds((void *)large[at + 1], large_sizes_and_strides, sizeof large_sizes_and_strides))
            return at * WORD;
    return 0;
}

static size_t find_type(const struct specimens *tensors) {
    for (size_t at = WORD; at < WORDS * WORD / 2; at += sizeof(uint16_t))
        if (holds(tensors->small + at, &(uint16_t){6}, 2) &&
            holds(tensors->int64 + at, &(uint16_t){4}, 2) &&
            holds(tensors->bfloat16 + at, &(uint16_t){15}, 2))
            return at;
    return 0;
}

static bool tags_differ(const struct offsets *found) {
    uint32_t tags[] = {found->tags.tensor, found->tags.integer, found->tags.real,
                       found->tags.boolean, found->tags.list};
    uint64_t seen = 0;
    for (int at = 0; at < 5; at++)
        seen |= tags[at] < 64 ? UINT64_C(1) << tags[at] : 0;
    return __builtin_popcountll(seen) == 5;
}

bool end_trial(const struct specimens *tensors) {
    if (!trial.base)
        return false;
    library.remove(trial.handles[0]);
    library.remove(trial.handles[1]);
    bool works = trial.seen > LARGE_VIEW && trial.starts == trial.ends;
    struct offsets *found = &trial.found;
    if (trial.seen == SIGHTS) {
        find_links(found);
        found->schema = find_schema();
    }
    if (!(found->elements && tags_differ(found) && library.undefined_tensor &&
          (found->rank = find_rank(tensors)) && (found->type = find_type(tensors))))
        found->inputs = 0;
    if (works)
        offsets = *found;
    close(trial.pipe[0]);
    close(trial.pipe[1]);
    return works;
}
