/* Prints a slot's turn and name at each release fence. x86-64 keeps stores in order, so there a
 * missing fence can be shown in no other way. */
#include <stdatomic.h>
#include <stdio.h>

static void at_fence(memory_order order);
#undef atomic_thread_fence
#define atomic_thread_fence at_fence
#include "open.c"

static struct janus_slot watched;

__attribute__((unused)) static void at_fence(memory_order order) {
    if (order == memory_order_release)
        printf("%d %u\n", (int)watched.turn, watched.event.name);
}

int main(void) {
    fill(&watched, 0, &(struct janus_event){.name = 7}, 1);
    clear(&watched, 2);
    fill(&watched, 2, &(struct janus_event){.name = 8}, 1);
}
