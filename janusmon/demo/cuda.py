"""An image pipeline on three CUDA streams: edges on one, contrast on another, copies on a third."""

from typing import Any

import cupy
import cupyx
import numpy as np

import janusmon
from janusmon.demo.frames import HEIGHT, WIDTH, decoded_frames
from janusmon.warp import RawModule

_BLOCK = (32, 8)
_GRID = (WIDTH // _BLOCK[0], HEIGHT // _BLOCK[1])
_BLUR_PASSES = 4
_SECTIONS_PER_S = 100_000
SOURCE = (
    f"#define W {WIDTH}\n#define H {HEIGHT}\n"
    + """
#include <janus_warp.cuh>

#define KERNEL(name) extern "C" __global__ void name(const float *in, float *out)
#define PIXEL const int x = blockIdx.x * blockDim.x + threadIdx.x, \\
                        y = blockIdx.y * blockDim.y + threadIdx.y
#define AT(dx, dy) in[min(max(y + dy, 0), H - 1) * W + min(max(x + dx, 0), W - 1)]

KERNEL(gaussian_blur) {
    PIXEL;
    out[y * W + x] = (4 * AT(0, 0) + 2 * (AT(-1, 0) + AT(1, 0) + AT(0, -1) + AT(0, 1))
                      + AT(-1, -1) + AT(1, -1) + AT(-1, 1) + AT(1, 1)) / 16;
}

KERNEL(sobel_edges) {
    PIXEL;
    float across = AT(1, -1) + 2 * AT(1, 0) + AT(1, 1) - AT(-1, -1) - 2 * AT(-1, 0) - AT(-1, 1);
    float down = AT(-1, 1) + 2 * AT(0, 1) + AT(1, 1) - AT(-1, -1) - 2 * AT(0, -1) - AT(1, -1);
    out[y * W + x] = sqrtf(across * across + down * down);
}

KERNEL(local_contrast) {
    PIXEL;
    float low = 255, high = 0;
    janus::warp::Section scan("scan");
    scan.start();
    for (int dy = -15; dy <= 15; dy++)
        for (int dx = -15; dx <= 15; dx++) {
            low = fminf(low, AT(dx, dy));
            high = fmaxf(high, AT(dx, dy));
        }
    scan.end();
    JANUS_SECTION("stretch");
    out[y * W + x] = (AT(0, 0) - low) / (high - low + 1);
}

KERNEL(blend) {
    PIXEL;
    out[y * W + x] = 0.5f * out[y * W + x] + 128 * AT(0, 0);
}
"""
)


class _Pipeline:
    def __init__(self) -> None:
        self._module = RawModule(code=SOURCE, budget=_SECTIONS_PER_S)
        self._copies, self._edges, self._contrast = (
            cupy.cuda.Stream(non_blocking=True) for _ in range(3)
        )
        self._buffers = [cupy.empty((HEIGHT, WIDTH), np.float32) for _ in range(4)]
        self.result = cupyx.empty_pinned((HEIGHT, WIDTH), np.float32)

    def _launch(self, name: str, stream: Any, source: Any, target: Any) -> None:
        with stream:
            self._module.get_function(name)(_GRID, _BLOCK, (source, target))

    def process(self, frame: np.typing.NDArray[np.float32]) -> None:
        original, front, back, stretched = self._buffers
        with janusmon.scope("upload"):
            original.set(frame, stream=self._copies)
            uploaded = self._copies.record()
        with janusmon.scope("filter"):
            self._contrast.wait_event(uploaded)
            self._launch("local_contrast", self._contrast, original, stretched)
            self._edges.wait_event(uploaded)
            self._launch("gaussian_blur", self._edges, original, front)
            for _ in range(_BLUR_PASSES - 1):
                self._launch("gaussian_blur", self._edges, front, back)
                front, back = back, front
            self._launch("sobel_edges", self._edges, front, back)
            self._edges.wait_event(self._contrast.record())
            self._launch("blend", self._edges, stretched, back)
        with janusmon.scope("download"):
            self._copies.wait_event(self._edges.record())
            back.get(stream=self._copies, out=self.result)
            self._copies.synchronize()


def probe() -> str:
    """A flat frame has no edges and no contrast."""
    pipeline = _Pipeline()
    pipeline.result.fill(1)
    pipeline.process(np.full((HEIGHT, WIDTH), 64, np.float32))
    if not np.allclose(pipeline.result, 0, atol=1e-3):
        raise RuntimeError("the GPU gave the wrong answer to the test kernels")
    name: bytes = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"]
    return name.decode(errors="replace")


def run(seconds: float) -> None:
    pipeline = _Pipeline()
    for frame in decoded_frames(seconds):
        pipeline.process(frame)
