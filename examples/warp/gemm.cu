// A tiled matrix product, with a section for each phase.
//
//   nvcc -I"$(janus doctor --include-dir)" gemm.cu -o gemm && janus monitor ./gemm [LAUNCHES]
#include <janus_warp.cuh>

constexpr int N = 512, TILE = 32, ROWS = 4; // each thread works out ROWS elements

__global__ void gemm(const float *a, const float *b, float *c) {
    JANUS_SECTION("tile");
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    const int x = threadIdx.x, y = threadIdx.y * ROWS;
    const int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sums[ROWS] = {};
    for (int first = 0; first < N; first += TILE) {
        {
            JANUS_SECTION("load");
            for (int at = 0; at < ROWS; at++) {
                left[y + at][x] = a[(row + at) * N + first + x];
                right[y + at][x] = b[(first + y + at) * N + column];
            }
        }
        {
            JANUS_SECTION("sync");
            __syncthreads();
        }
        {
            JANUS_SECTION("mma");
            for (int k = 0; k < TILE; k++)
                for (int at = 0; at < ROWS; at++)
                    sums[at] += left[y + at][k] * right[k][x];
        }
        JANUS_SECTION("sync");
        __syncthreads();
    }
    JANUS_SECTION("store");
    for (int at = 0; at < ROWS; at++)
        c[(row + at) * N + column] = sums[at];
}

// The host's side.
#include <cstdio>
#include <cstdlib>
#include <unistd.h>

static void check(cudaError_t error) {
    if (error != cudaSuccess) {
        fprintf(stderr, "gemm: %s\n", cudaGetErrorString(error));
        exit(1);
    }
}

int main(int count, char **arguments) {
    static float a[N * N], b[N * N], c[N * N];
    for (int at = 0; at < N * N; at++) {
        a[at] = at % 7;
        b[at] = at % 5;
    }
    float *on_device;
    check(cudaMalloc(&on_device, 3 * sizeof a));
    check(cudaMemcpy(on_device, a, sizeof a, cudaMemcpyHostToDevice));
    check(cudaMemcpy(on_device + N * N, b, sizeof b, cudaMemcpyHostToDevice));

    janus::warp::attach();

    const dim3 grid(N / TILE, N / TILE), block(TILE, TILE / ROWS);
    for (int left = count > 1 ? atoi(arguments[1]) : 30; left > 0; left--) {
        gemm<<<grid, block>>>(on_device, on_device + N * N, on_device + 2 * N * N);
        check(cudaGetLastError());
        check(cudaMemcpy(c, on_device + 2 * N * N, sizeof c, cudaMemcpyDeviceToHost));
        sleep(left > 1);
    }
    for (int at = 0; at < N * N; at += 97) {
        float expected = 0;
        for (int k = 0; k < N; k++)
            expected += a[at / N * N + k] * b[k * N + at % N];
        if (c[at] != expected) {
            fprintf(stderr, "gemm: element %d is %g, not %g\n", at, c[at], expected);
            return 1;
        }
    }
    puts("the result is right");
}
