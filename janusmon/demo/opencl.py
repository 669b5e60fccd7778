"""An image pipeline on three OpenCL queues, for edges, contrast and copies."""

import warnings
from typing import Any

import numpy as np
import pyopencl as cl

import janusmon
from janusmon.demo.frames import HEIGHT, WIDTH, decoded_frames

_BLUR_PASSES = 4
_SOURCE = (
    f"#define W {WIDTH}\n#define H {HEIGHT}\n"
    + """
#define PIXEL const int x = get_global_id(0), y = get_global_id(1)
#define AT(dx, dy) in[clamp(y + dy, 0, H - 1) * W + clamp(x + dx, 0, W - 1)]

kernel void gaussian_blur(global const float *in, global float *out) {
    PIXEL;
    out[y * W + x] = (4 * AT(0, 0) + 2 * (AT(-1, 0) + AT(1, 0) + AT(0, -1) + AT(0, 1))
                      + AT(-1, -1) + AT(1, -1) + AT(-1, 1) + AT(1, 1)) / 16;
}

kernel void sobel_edges(global const float *in, global float *out) {
    PIXEL;
    float across = AT(1, -1) + 2 * AT(1, 0) + AT(1, 1) - AT(-1, -1) - 2 * AT(-1, 0) - AT(-1, 1);
    float down = AT(-1, 1) + 2 * AT(0, 1) + AT(1, 1) - AT(-1, -1) - 2 * AT(0, -1) - AT(1, -1);
    out[y * W + x] = sqrt(across * across + down * down);
}

kernel void local_contrast(global const float *in, global float *out) {
    PIXEL;
    float low = 255, high = 0;
    for (int d = -3; d <= 3; d++) {
        low = min(low, min(AT(d, 0), AT(0, d)));
        high = max(high, max(AT(d, 0), AT(0, d)));
    }
    out[y * W + x] = (AT(0, 0) - low) / (high - low + 1);
}

kernel void blend(global const float *in, global float *out) {
    PIXEL;
    out[y * W + x] = 0.5f * out[y * W + x] + 128 * AT(0, 0);
}
"""
)


class _Pipeline:
    def __init__(self, device: Any) -> None:
        self.name = str(device.name).strip()
        context = cl.Context([device])
        with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
            program = cl.Program(context, _SOURCE).build()
        self._kernels = {kernel.function_name: kernel for kernel in program.all_kernels()}
        self._copies, self._edges, self._contrast = (cl.CommandQueue(context) for _ in range(3))
        self.result = np.empty((HEIGHT, WIDTH), np.float32)
        self._buffers = [
            cl.Buffer(context, cl.mem_flags.READ_WRITE, self.result.nbytes) for _ in range(4)
        ]

    def _launch(self, name: str, queue: Any, source: Any, target: Any, after: Any) -> Any:
        return self._kernels[name](
            queue, (WIDTH, HEIGHT), (32, 8), source, target, wait_for=[after]
        )

    def process(self, frame: np.typing.NDArray[np.float32]) -> None:
        original, front, back, stretched = self._buffers
        with janusmon.scope("upload"):
            uploaded = cl.enqueue_copy(self._copies, original, frame, is_blocking=False)
        with janusmon.scope("filter"):
            contrast = self._launch("local_contrast", self._contrast, original, stretched, uploaded)
            done = self._launch("gaussian_blur", self._edges, original, front, uploaded)
            for _ in range(_BLUR_PASSES - 1):
                done = self._launch("gaussian_blur", self._edges, front, back, done)
                front, back = back, front
            self._launch("sobel_edges", self._edges, front, back, done)
            done = self._launch("blend", self._edges, stretched, back, contrast)
            for queue in (self._copies, self._contrast, self._edges):
                queue.flush()
        with janusmon.scope("download"):
            cl.enqueue_copy(self._copies, self.result, back, wait_for=[done])


def _working_pipeline() -> _Pipeline:
    """On the first device, GPUs first, that gives a flat frame no edges and no contrast."""
    devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    for device in sorted(devices, key=lambda each: not each.type & cl.device_type.GPU):
        try:
            pipeline = _Pipeline(device)
            pipeline.result.fill(1)
            pipeline.process(np.full((HEIGHT, WIDTH), 64, np.float32))
        except cl.Error:
            continue
        if np.allclose(pipeline.result, 0, atol=1e-3):
            return pipeline
    raise RuntimeError("no OpenCL device passed the test kernels")


def probe() -> str:
    return _working_pipeline().name


def run(seconds: float) -> None:
    frames = decoded_frames(seconds)
    pipeline = _working_pipeline()
    for frame in frames:
        pipeline.process(frame)
