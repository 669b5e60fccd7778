// What janus_warp.cuh needs of CUDA, for g++. Included first, it makes the header's own device code
// run on CPU threads, each of which sets its own special registers.
#pragma once

#include <ctime>

#define __CUDACC__
#define __CUDA_ARCH__ 900
#define JANUS_WARP_OWN_MACHINE_
#define __host__
#define __device__
#define __global__
#define __constant__ static
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

inline thread_local dim3 threadIdx{0, 0, 0}, blockIdx{0, 0, 0}, blockDim, gridDim;

enum cudaError_t { cudaSuccess };

inline cudaError_t cudaGetLastError() { return cudaSuccess; }

template <class Symbol> cudaError_t cudaGetSymbolAddress(void **address, Symbol &symbol) {
    *address = &symbol;
    return cudaSuccess;
}

namespace machine {

using Word = unsigned long long;

// A GPU's timer is near the epoch's, and far from the host's monotonic clock.
constexpr Word TIMER_AHEAD_NS = 1'790'000'000'000'000'000;

inline thread_local unsigned sm;
inline thread_local Word launch;
inline thread_local Word set_ns, set_cycles; // unless set_ns is 0, what the clocks read

inline Word host_ns() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1'000'000'000ull + now.tv_nsec;
}

} // namespace machine

namespace janus::warp::detail {

using machine::Word;

inline unsigned lane_id() {
    return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32;
}

inline unsigned sm_id() { return machine::sm; }
inline Word launch_id() { return machine::launch; }
inline Word now_cycles() { return machine::set_ns ? machine::set_cycles : machine::host_ns(); }

inline Word now_ns() {
    return (machine::set_ns ? machine::set_ns : machine::host_ns()) + machine::TIMER_AHEAD_NS;
}

inline Word fetch_add(Word *place, Word amount) {
    return __atomic_fetch_add(place, amount, __ATOMIC_RELAXED);
}

inline Word load(const Word *place) { return __atomic_load_n(place, __ATOMIC_ACQUIRE); }
inline void store(Word *place, Word value) { __atomic_store_n(place, value, __ATOMIC_RELEASE); }

inline void store(Word *place, Word first, Word second) {
    store(place + 1, second);
    store(place, first);
}

} // namespace janus::warp::detail
