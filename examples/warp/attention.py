"""Causal attention in tiles, with a running softmax. Later queries see more keys, so later blocks
run longer, as the map of SMs shows.

janus monitor python attention.py [LAUNCHES]
"""

import sys
import time

import cupy
import numpy as np

from janusmon.warp import RawKernel

SOURCE = r"""
#include <janus_warp.cuh>

constexpr int LENGTH = 1024, WIDTH = 32, QUERIES = 64, KEYS = 32;

// A thread has one query, and its block shares each tile of keys and values.
extern "C" __global__ void attention(const float *q, const float *k, const float *v, float *out) {
    JANUS_SECTION("queries");
    __shared__ float keys[KEYS * WIDTH], values[KEYS * WIDTH];
    const int head = blockIdx.y * LENGTH * WIDTH, row = blockIdx.x * QUERIES + threadIdx.x;
    const int seen = (blockIdx.x + 1) * QUERIES;
    float query[WIDTH], sums[WIDTH] = {}, largest = -1e30f, total = 0;
    for (int at = 0; at < WIDTH; at++)
        query[at] = q[head + row * WIDTH + at] / sqrtf(WIDTH);

    janus::warp::Section load("load"), sync("sync"), score("scores"), softmax("softmax");
    for (int first = 0; first < seen; first += KEYS) {
        load.start();
        for (int at = threadIdx.x; at < KEYS * WIDTH; at += QUERIES) {
            keys[at] = k[head + first * WIDTH + at];
            values[at] = v[head + first * WIDTH + at];
        }
        load.end();

        sync.start();
        __syncthreads();
        sync.end();

        score.start();
        float scores[KEYS], top = largest;
        for (int key = 0; key < KEYS; key++) {
            float dot = 0;
            for (int at = 0; at < WIDTH; at++)
                dot += query[at] * keys[key * WIDTH + at];
            scores[key] = first + key <= row ? dot : -1e30f;
            top = fmaxf(top, scores[key]);
        }
        score.end();

        softmax.start();
        const float shrink = expf(largest - top);
        largest = top;
        total *= shrink;
        for (int at = 0; at < WIDTH; at++)
            sums[at] *= shrink;
        for (int key = 0; key < KEYS; key++) {
            const float weight = expf(scores[key] - top);
            total += weight;
            for (int at = 0; at < WIDTH; at++)
                sums[at] += weight * values[key * WIDTH + at];
        }
        softmax.end();

        JANUS_SECTION("sync");
        __syncthreads();
    }
    JANUS_SECTION("store");
    for (int at = 0; at < WIDTH; at++)
        out[head + row * WIDTH + at] = sums[at] / total;
}
"""
HEADS, LENGTH, WIDTH, QUERIES = 8, 1024, 32, 64


def reference(q: np.ndarray, k: np.ndarray, v: np.ndarray) -> np.ndarray:
    scores = np.where(np.tri(LENGTH, dtype=bool), q @ k.mT / WIDTH**0.5, -np.inf)
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(weights @ v / weights.sum(axis=-1, keepdims=True))


def main(launches: int) -> None:
    attention = RawKernel(SOURCE, "attention")
    inputs = np.random.default_rng(0).standard_normal((3, HEADS, LENGTH, WIDTH), np.float32)
    q, k, v = map(cupy.asarray, inputs)
    result = cupy.empty_like(q)
    for _ in range(launches):
        attention((LENGTH // QUERIES, HEADS), (QUERIES,), (q, k, v, result))
        time.sleep(0.2)
    np.testing.assert_allclose(cupy.asnumpy(result), reference(*inputs), atol=1e-3)
    print("the result is right")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 150)
