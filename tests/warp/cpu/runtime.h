// Enough of CUDA's runtime to run whole kernels on the CPU, one block at a time. Each of a block's
// threads is a coroutine, which gives way to the next at a barrier.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <ucontext.h>
#include <utility>
#include <vector>

#include "machine.h"

#define __shared__ static

using std::max, std::min;

enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };

inline const char *cudaGetErrorString(cudaError_t) { return "no error"; }

template <class Item> cudaError_t cudaMalloc(Item **memory, size_t size) {
    *memory = (Item *)malloc(size);
    return cudaSuccess;
}

inline cudaError_t cudaMemcpy(void *to, const void *from, size_t size, cudaMemcpyKind) {
    memcpy(to, from, size);
    return cudaSuccess;
}

namespace machine {

constexpr unsigned SMS = 64;

struct Thread {
    ucontext_t context;
    bool done;
    alignas(16) char stack[32768];
};

inline ucontext_t scheduler;
inline Thread *running;
inline std::function<void()> body;

inline void run_block(std::vector<Thread> &threads) {
    for (Thread &thread : threads) {
        getcontext(&thread.context);
        thread.context.uc_stack = {thread.stack, 0, sizeof thread.stack};
        thread.context.uc_link = &scheduler;
        thread.done = false;
        makecontext(
            &thread.context, [] { body(), running->done = true; }, 0);
    }
    while (std::any_of(threads.begin(), threads.end(), [](Thread &each) { return !each.done; }))
        for (unsigned at = 0; at < threads.size(); at++) {
            threadIdx = dim3(at % blockDim.x, at / blockDim.x, 0);
            if (running = &threads[at]; !running->done)
                swapcontext(&scheduler, &running->context);
        }
}

// kernel<<<grid, block>>>(...) becomes machine::launcher(kernel, grid, block)(...).
template <class Kernel> auto launcher(Kernel kernel, dim3 grid, dim3 block) {
    return [=](auto... arguments) {
        std::vector<Thread> threads(block.x * block.y);
        body = [=] { kernel(arguments...); };
        gridDim = grid, blockDim = block, launch++;
        for (unsigned at = 0; at < grid.x * grid.y; at++) {
            blockIdx = dim3(at % grid.x, at / grid.x, 0), sm = at % SMS;
            run_block(threads);
        }
    };
}

} // namespace machine

inline void __syncthreads() { swapcontext(&machine::running->context, &machine::scheduler); }
