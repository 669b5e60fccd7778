"""Nested sections, a handle and two groups, in a kernel that normalises each row of a matrix.

janus monitor python nested.py [LAUNCHES]
"""

import sys
import time

import cupy
import numpy as np

from janusmon.warp import RawModule

SOURCE = r"""
#include <janus_warp.cuh>

constexpr int THREADS = 128, COLUMNS = 1024;

// A section in a function nests inside those of its callers.
__device__ float block_sum(float value) {
    JANUS_SECTION("reduce");
    __shared__ float parts[THREADS];
    janus::warp::Section sync("sync");
    parts[threadIdx.x] = value;
    for (int half = THREADS / 2; half > 0; half /= 2) {
        sync.start();
        __syncthreads();
        sync.end();
        if (threadIdx.x < (unsigned)half)
            parts[threadIdx.x] += parts[threadIdx.x + half];
    }
    __syncthreads();
    float sum = parts[0];
    __syncthreads();
    return sum;
}

extern "C" __global__ void normalise(const float *in, float *out) {
    JANUS_SECTION("row");
    in += blockIdx.x * COLUMNS;
    out += blockIdx.x * COLUMNS;

    // A group has a line of its own, so its sections need not nest with the others.
    janus::warp::Section reading("memory", "read"), writing("memory", "write");
    float sum = 0, squares = 0;
    reading.start();
    {
        JANUS_SECTION("mean");
        for (int at = threadIdx.x; at < COLUMNS; at += THREADS)
            sum += in[at];
        reading.end();
        sum = block_sum(sum);
    }
    const float mean = sum / COLUMNS;
    {
        JANUS_SECTION("variance");
        for (int at = threadIdx.x; at < COLUMNS; at += THREADS)
            squares += (in[at] - mean) * (in[at] - mean);
        squares = block_sum(squares);
    }
    writing.start();
    for (int at = threadIdx.x; at < COLUMNS; at += THREADS)
        out[at] = (in[at] - mean) / sqrtf(squares / COLUMNS);
}
"""
ROWS, COLUMNS, THREADS = 256, 1024, 128


def main(launches: int) -> None:
    normalise = RawModule(code=SOURCE).get_function("normalise")
    matrix = np.random.default_rng(0).normal(3, 2, (ROWS, COLUMNS)).astype(np.float32)
    source = cupy.asarray(matrix)
    result = cupy.empty_like(source)
    for _ in range(launches):
        normalise((ROWS,), (THREADS,), (source, result))
        time.sleep(0.2)
    expected = (matrix - matrix.mean(axis=1, keepdims=True)) / matrix.std(axis=1, keepdims=True)
    np.testing.assert_allclose(cupy.asnumpy(result), expected, atol=1e-4)
    print("the result is right")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 150)
