// The last warp of each block has sixteen times the work, and the rest wait for it at a barrier.
// janusmon reports that as warp-imbalance.
//
//   nvcc -I"$(janus doctor --include-dir)" unequal_warps.cu -o unequal_warps
//   janus monitor ./unequal_warps [LAUNCHES]
#include <janus_warp.cuh>

constexpr int THREADS = 128;

__host__ __device__ unsigned scramble(unsigned thread) {
    const int rounds = thread % THREADS >= THREADS - 32 ? 32000 : 2000;
    unsigned value = thread;
    for (int round = 0; round < rounds; round++)
        value = (value ^ value >> 15) * 2654435761u + 1;
    return value;
}

__global__ void unequal_warps(unsigned *sums) {
    __shared__ unsigned values[THREADS];
    {
        JANUS_SECTION("work");
        values[threadIdx.x] = scramble(blockIdx.x * THREADS + threadIdx.x);
    }
    {
        JANUS_SECTION("sync");
        __syncthreads();
    }
    if (threadIdx.x == 0) {
        JANUS_SECTION("reduce");
        unsigned sum = 0;
        for (int at = 0; at < THREADS; at++)
            sum += values[at];
        sums[blockIdx.x] = sum;
    }
}

// The host's side.
#include <cstdio>
#include <cstdlib>
#include <unistd.h>

constexpr int BLOCKS = 64;

static void check(cudaError_t error) {
    if (error != cudaSuccess) {
        fprintf(stderr, "unequal_warps: %s\n", cudaGetErrorString(error));
        exit(1);
    }
}

int main(int count, char **arguments) {
    unsigned sums[BLOCKS] = {}, *on_device;
    check(cudaMalloc(&on_device, sizeof sums));

    janus::warp::attach();

    for (int left = count > 1 ? atoi(arguments[1]) : 300; left > 0; left--) {
        unequal_warps<<<BLOCKS, THREADS>>>(on_device);
        check(cudaGetLastError());
        check(cudaMemcpy(sums, on_device, sizeof sums, cudaMemcpyDeviceToHost));
        usleep(100000);
    }
    for (int thread = 0; thread < BLOCKS * THREADS; thread++)
        sums[thread / THREADS] -= scramble(thread);
    for (unsigned difference : sums)
        if (difference) {
            fputs("unequal_warps: a sum is wrong\n", stderr);
            return 1;
        }
    puts("the result is right");
}
