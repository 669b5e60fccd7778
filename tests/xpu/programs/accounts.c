/* The account of launches, in orders and after times that a short run of PTI does not reach. */
#include <assert.h>

#include "records.c"

static void launch_from(uint32_t thread, uint32_t id, int64_t start_ns) {
    struct janus_event call = {
        .corr = widen(id, true), .start_ns = start_ns, .end_ns = start_ns + 100};
    launch_delivered(&call, thread, false);
}

static void finish_from(uint32_t thread, uint32_t id, uint64_t submit_ns) {
    work_delivered(
        widen(id, false),
        &(struct pti_work){.thread = thread, .append_ns = submit_ns, .submit_ns = submit_ns});
}

static void launch(uint32_t id, int64_t start_ns) { launch_from(1, id, start_ns); }

static void finish(uint32_t id, uint64_t submit_ns) { finish_from(1, id, submit_ns); }

/* Thread 1's call has the id of thread 2's. The four records come in the order of the digits, in
 * base 4, and a bit of `reads` ends a read after each. */
static void confuse(unsigned order, unsigned reads, uint32_t id, int64_t start_ns) {
    const int64_t other_ns = start_ns + 50, now_ns = start_ns + SECOND;
    unsigned come = 0;
    for (int turn = 0; turn < 4; turn++)
        come |= 1 << (order >> 2 * turn & 3);
    if (come != 15)
        return;
    come = 0;
    for (int turn = 0; turn < 4; turn++) {
        unsigned record = order >> 2 * turn & 3, thread = 1 + record / 2;
        if (record % 2)
            finish_from(thread, id + record / 2, thread == 1 ? start_ns : other_ns);
        else
            launch_from(thread, id + 1, thread == 1 ? start_ns : other_ns);
        come |= 1 << record;
        int64_t oldest_ns = come % 4 == 1 ? start_ns : come / 4 == 1 ? other_ns : now_ns;
        assert(!(reads >> turn & 1) || launches_oldest_ns(now_ns) == oldest_ns);
    }
    assert(launches_oldest_ns(now_ns) == now_ns);
    assert(!launches_forget());
}

int main(void) {
    const int64_t now_ns = 100 * SECOND;
    finish(1, SECOND); /* before its call's record */
    launch(1, SECOND);
    assert(launches_oldest_ns(now_ns) == now_ns);

    launch(2, 2 * SECOND); /* into a graph that never runs */
    launch(3, 3 * SECOND);
    finish(3, 3 * SECOND);
    assert(launches_oldest_ns(now_ns) == 2 * SECOND);
    launch(4, 60 * SECOND);
    finish(4, 60 * SECOND);
    assert(launches_oldest_ns(now_ns) == now_ns);
    assert(launches_forget() == 1);

    for (unsigned each = 0; each < 256 * 16; each++)
        confuse(each / 16, each % 16, 10 + 2 * each, 70 * SECOND + each * MILLISECOND);

    for (uint32_t id = 10000; id < 10100; id++) /* whose calls are yet to be read */
        finish_from(2, id, 80 * SECOND + id);
    launch(99999, 81 * SECOND); /* with nobody's id */
    finish(10100, 81 * SECOND);
    assert(launches_oldest_ns(now_ns) == now_ns);
    assert(!launches_forget());

    int64_t first = widen(5, false);
    widen(0x70000000, true); /* from freed memory */
    widen(0xE0000000, true);
    for (int64_t calls = 0; calls < INT64_C(1) << 34; calls += 1 << 30) {
        assert(widen((uint32_t)(5 + calls), false) == first + calls);
        assert(widen((uint32_t)(calls - 95), true) == first + calls - 100);
    }
}
