/* The account of launches, in orders and after times that a short run of PTI does not reach. */
#include <assert.h>

#include "records.c"

static void launch(uint32_t id, int64_t start_ns) {
    launch_delivered(
        &(struct janus_event){.corr = widen(id), .start_ns = start_ns, .end_ns = start_ns + 100}, 0,
        false);
}

static void finish(uint32_t id, uint64_t submit_ns) {
    work_delivered(widen(id), &(struct pti_work){.append_ns = submit_ns, .submit_ns = submit_ns});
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

    launch(6, 70 * SECOND); /* with the id of a later launch, whose work is still running */
    finish(5, 70 * SECOND);
    launch(6, 71 * SECOND);
    assert(launches_oldest_ns(now_ns) == 71 * SECOND);
    finish(6, 71 * SECOND);
    launch(999, 72 * SECOND); /* with nobody's */
    finish(7, 72 * SECOND);
    assert(launches_oldest_ns(now_ns) == now_ns);
    assert(!launches_forget());

    int64_t first = widen(5);
    for (int64_t calls = 0; calls < INT64_C(1) << 34; calls += 1 << 30) {
        assert(widen((uint32_t)(5 + calls)) == first + calls);
        assert(widen((uint32_t)(calls - 95)) == first + calls - 100);
    }
}
