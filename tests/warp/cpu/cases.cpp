// cases NAME: short programs, each about one behaviour of the header or the drain.
#include <map>
#include <string>
#include <sys/wait.h>
#include <unistd.h>

#include <janus_warp.cuh>

extern "C" void stand_in_reset();
void kernel_in_another_file();

static void launch(machine::Word number, int inner) {
    machine::launch = number;
    JANUS_SECTION("outer");
    for (int at = 0; at < inner; at++) {
        JANUS_SECTION("inner");
    }
}

static void nest(int depth) {
    JANUS_SECTION("level");
    usleep(10);
    if (depth > 1)
        nest(depth - 1);
}

static void handles() {
    janus::warp::Section idle("never started"), lap("lap"), open("left open"),
        odd("g", "\xFF\xFFµ");
    lap.end();
    open.start();
    for (int at = 0; at < 3; at++)
        lap.start();
    lap.end();
    lap.end();
    odd.start();
    threadIdx.x = 1;
    JANUS_SECTION("not lane 0");
}

static void over_capacity() {
    janus::warp::attach(64, 1);
    launch(1, 39);
    launch(2, 39);
    launch(3, 39);
}

static void burst() {
    janus::warp::attach();
    for (machine::sm = 0; machine::sm < 148; machine::sm++)
        launch(1, 3999);
}

static void reset() {
    janus::warp::attach();
    launch(1, 2);
    janus::warp::attach(1, 1);
    launch(2, 2);
    stand_in_reset();
    janus_warp_v1 = {};
    janus::warp::attach();
    launch(1, 2);
}

static void forking() {
    janus::warp::attach();
    launch(1, 2);
    int status;
    if (!fork())
        exit(0);
    wait(&status);
    launch(2, 2);
    exit(status != 0);
}

static void timer_set_back() {
    janus::warp::attach();
    janus::warp::Section section("section");
    machine::set_ns = machine::host_ns();
    section.start();
    machine::set_ns -= 1000;
    section.end();
}

// A graph's node runs twice, and between the two its timer falls behind. Cycles are true starts.
static void replays() {
    janus::warp::attach();
    janus::warp::Section section("section");
    for (machine::Word lag_ns : {0, 400'000'000}) {
        usleep(lag_ns / 250);
        machine::Word now_ns = machine::host_ns();
        machine::set_ns = now_ns - lag_ns;
        machine::set_cycles = 0;
        section.start();
        machine::set_cycles = now_ns % (1ull << 44);
        section.end();
    }
    usleep(100'000);
}

// The test lets it end only once it has seen the sections in the recording.
static void live() {
    janus::warp::attach();
    launch(1, 2);
    getchar();
}

int main(int, char **arguments) {
    std::map<std::string, void (*)()> cases = {
        {"nested", [] { janus::warp::attach(), nest(100); }},
        {"handles", [] { janus::warp::attach(), handles(); }},
        {"two-files", [] { janus::warp::attach(), launch(1, 0), kernel_in_another_file(); }},
        {"over-capacity", over_capacity},
        {"burst", burst},
        {"reset", reset},
        {"fork", forking},
        {"timer-set-back", timer_set_back},
        {"replays", replays},
        {"live", live},
    };
    cases.at(arguments[1])();
}
