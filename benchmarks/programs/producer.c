/* producer COUNT RATE [TALLY]: commits COUNT events to the agent, RATE a second (0: flat out).
 *
 * They are shaped like a training job's: an operator, its launch and its kernel in turn, with 200
 * names, four streams and noisy durations. An event's `aux` is its number. With TALLY, the count
 * of committed events is kept in that file, and the program prints without pause.
 * If PRODUCER_STEP_EVENTS is set, a step is marked after each so many events.
 * At the end it prints its seconds, its nanoseconds of CPU an event, and its peak kB. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "janus.h"

#define NAMES 200
#define STREAMS 4

static uint32_t names[NAMES], streams[STREAMS];
static int64_t step_events;

static void define(void) {
    char text[64];
    for (int at = 0; at < NAMES; at++) {
        snprintf(text, sizeof text, "kernel_%d", at);
        names[at] = janus_name(text);
    }
    int64_t device[] = {0, janus_name("Producer")};
    uint32_t id = janus_fields(JANUS_DEVICE, janus_name("index $name"), device, 2);
    for (int at = 0; at < STREAMS; at++) {
        int64_t lane[] = {JANUS_LANE_STREAM, at, id};
        streams[at] = janus_fields(JANUS_LANE, janus_name("kind ident device"), lane, 3);
    }
}

static void emit(int64_t number, int64_t now_ns, int64_t step_ns) {
    static const uint8_t kinds[] = {JANUS_OP, JANUS_LAUNCH, JANUS_KERNEL};
    static uint64_t noise = 88172645463325252u;
    noise ^= noise << 13, noise ^= noise >> 7, noise ^= noise << 17;
    int64_t triple = number / 3, name = triple * 7 % NAMES;
    uint8_t kind = kinds[number % 3];
    int64_t usual_ns = step_ns * (1 + name % 8) / 4;
    struct janus_event event = {.kind = kind,
                                .name = names[kind == JANUS_LAUNCH ? 0 : name],
                                .end_ns = now_ns - (int64_t)((noise >> 32) % (step_ns / 8 + 1)),
                                .corr = kind == JANUS_OP ? 0 : triple + 1,
                                .aux = number};
    event.start_ns = event.end_ns - usual_ns - (int64_t)(noise % (usual_ns / 8 + 1));
    if (kind == JANUS_KERNEL) {
        event.lane = streams[name % STREAMS];
        event.value = JANUS_UNKNOWN_BYTES;
    }
    janus_emit(&event);
    if (step_events && (number + 1) % step_events == 0)
        janus_emit(&(struct janus_event){.kind = JANUS_STEP, .start_ns = now_ns, .end_ns = now_ns});
}

/* getrusage would report the peak of the process that started this one. */
static long peak_kb(void) {
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    long kb = 0;
    while (fgets(line, sizeof line, status) && sscanf(line, "VmHWM: %ld", &kb) != 1) {
    }
    fclose(status);
    return kb;
}

int main(int argc, char **argv) {
    int64_t count = atoll(argv[1]), rate = atoll(argv[2]), unshared = 0;
    volatile int64_t *tally = &unshared;
    if (argc > 3)
        tally = mmap(NULL, sizeof *tally, PROT_WRITE, MAP_SHARED, open(argv[3], O_RDWR), 0);
    const char *marked = getenv("PRODUCER_STEP_EVENTS");
    step_events = marked ? atoll(marked) : 0;
    define();
    int64_t began_ns = janus_now(), step_ns = rate ? 1000000000 / rate : 20;
    int64_t burst = rate ? rate / 1000 + 1 : count;
    for (int64_t number = 0; number < count;) {
        int64_t early_ns = began_ns + (number + burst) * step_ns - janus_now();
        if (rate && early_ns > 0)
            usleep((useconds_t)(early_ns / 1000));
        for (int64_t left = burst; left-- && number < count; *tally = ++number)
            emit(number, rate ? began_ns + number * step_ns : janus_now(), step_ns);
        if (argc > 3 && (printf("committed %ld\n", number) < 0 || fflush(stdout)))
            return 1;
    }
    printf("%f %f %ld\n", (janus_now() - began_ns) / 1e9, 1e9 * clock() / CLOCKS_PER_SEC / count,
           peak_kb());
}
