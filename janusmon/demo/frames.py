"""The host's half of the demo: compressed video frames, decoded one at a time."""

import itertools
import time
import zlib
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

import janusmon

HEIGHT, WIDTH = 720, 1280
_CLIP_FRAMES = 4


def _clip() -> list[bytes]:
    random = np.random.default_rng(0)
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    scenes = (128 + 90 * np.sin((x + 40 * n) / 70) * np.cos(y / 50) for n in range(_CLIP_FRAMES))
    noisy = (scene + random.normal(0, 6, (3, HEIGHT, WIDTH)) for scene in scenes)
    return [zlib.compress(frame.astype(np.uint8).tobytes(), 1) for frame in noisy]


def decoded_frames(seconds: float) -> Iterator[NDArray[np.float32]]:
    """Grey frames, each a step. Decoding them on the launching thread is the demo's bottleneck."""
    return _decode(_clip(), seconds)


def _decode(clip: list[bytes], seconds: float) -> Iterator[NDArray[np.float32]]:
    began_s = told_s = time.monotonic()
    for count, packed in enumerate(itertools.cycle(clip), 1):
        janusmon.step()
        with janusmon.scope("decode frame"):
            colours = np.frombuffer(zlib.decompress(packed), np.uint8).reshape(3, HEIGHT, WIDTH)
            grey = colours.mean(axis=0, dtype=np.float32)
        yield grey
        now_s = time.monotonic()
        if now_s - told_s >= 1:
            told_s = now_s
            print(f"frame {count}: {count / (now_s - began_s):.1f} frames/s", flush=True)
        if now_s - began_s >= seconds:
            return
