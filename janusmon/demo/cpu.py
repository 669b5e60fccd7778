"""The demo's image pipeline in NumPy, on threads that are timed as streams."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias

import numpy as np

import janusmon
from janusmon.demo.frames import decoded_frames

_Image: TypeAlias = np.typing.NDArray[np.floating[Any]]

_BLUR_PASSES = 4
_COPIES, _EDGES, _CONTRAST = (janusmon.stream(name) for name in ("copies", "edges", "contrast"))


def _edges(image: _Image) -> _Image:
    for _ in range(_BLUR_PASSES):
        with _EDGES.kernel("box_blur", bytes=2 * image.nbytes, flops=4 * image.size):
            image = (image[1:, 1:] + image[:-1, 1:] + image[1:, :-1] + image[:-1, :-1]) / 4
    with _EDGES.kernel("gradient_edges", bytes=2 * image.nbytes, flops=5 * image.size):
        across, down = image[1:, 1:] - image[1:, :-1], image[1:, 1:] - image[:-1, 1:]
        edges: _Image = np.hypot(across, down)
        return edges


def _contrast(image: _Image) -> _Image:
    with _CONTRAST.kernel("stretch_contrast", bytes=4 * image.nbytes, flops=5 * image.size):
        stretched: _Image = np.sqrt((image - image.min()) / (np.ptp(image) + 1))
        return stretched


def probe() -> str:
    if _edges(np.full((16, 16), 64, np.float32)).any():
        raise RuntimeError("a flat frame has edges")
    return "CPU"


def run(seconds: float) -> None:
    with ThreadPoolExecutor(1) as helper:
        for frame in decoded_frames(seconds):
            with _COPIES.transfer("HtoH", frame.nbytes):
                staged = frame.copy()
            with janusmon.scope("filter"):
                contrast = helper.submit(_contrast, staged)
                _edges(staged)
                contrast.result()
