// writers THREADS SECTIONS CAPACITY BUDGET: each thread plays a warp, and they share SMs and rings.
// All fields of a section follow from its number and its start, so that a mix of two shows.
#include <cstdio>
#include <thread>
#include <vector>

#include <janus_warp.cuh>

using machine::Word;

static void pass(janus::warp::Section &section, unsigned number) {
    Word start_ns = machine::host_ns() - 1000;
    machine::set_ns = start_ns;
    machine::set_cycles = 5;
    section.start();
    machine::set_ns += (start_ns + number) % 1000;
    machine::set_cycles += start_ns % (1ull << 44);
    section.end();
}

static void play_warp(unsigned warp, unsigned sections) {
    janus::warp::Section load("load"), full("a name that fills all 32 bytes ."),
        grouped("producer", "wait for the empty slot");
    janus::warp::Section *kinds[] = {&load, &full, &grouped};
    machine::sm = warp / 2 * 4;
    blockDim = dim3(16, 4, 16);
    threadIdx = dim3(0, warp % 2 * 2, warp / 2);
    gridDim = dim3(100, 100, 1000);
    for (unsigned number = 0; number < sections; number++) {
        blockIdx = dim3(number % 100, number / 100 % 100, number / 10000);
        machine::launch = (1ull << 40) + number / 1000;
        pass(*kinds[number % 3], number);
        if (number % 1000 == 999) // kernels do other work too, which lets the drain have a core
            std::this_thread::sleep_for(std::chrono::microseconds(500));
    }
}

int main(int, char **arguments) {
    auto number = [&](int at) { return (unsigned)atoll(arguments[at]); };
    printf("attached: %d\n", janus::warp::attach(number(3), number(4)));
    std::vector<std::thread> warps;
    for (unsigned warp = 0; warp < number(1); warp++)
        warps.emplace_back(play_warp, warp, number(2));
    for (auto &warp : warps)
        warp.join();
}
