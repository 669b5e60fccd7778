"""The host's half of the demo, which has its two faults.

Frames are decoded on the launching thread, so the device waits in every step. That thread also
compresses and writes a checkpoint every twenty frames, which is a stall.
"""

import itertools
import tempfile
import time
import zlib
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

import janusmon

HEIGHT, WIDTH = 720, 1280
_CLIP_FRAMES = 4
_CHECKPOINT_EVERY = 20  # frames
_CHECKPOINT_FRAMES = 3
_LEAST_FRAMES = _CHECKPOINT_EVERY + 3


def _clip() -> list[bytes]:
    random = np.random.default_rng(0)
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    scenes = (128 + 90 * np.sin((x + 40 * n) / 70) * np.cos(y / 50) for n in range(_CLIP_FRAMES))
    noisy = (scene + random.normal(0, 6, (3, HEIGHT, WIDTH)) for scene in scenes)
    return [zlib.compress(frame.astype(np.uint8).tobytes(), 1) for frame in noisy]


def decoded_frames(seconds: float) -> Iterator[NDArray[np.float32]]:
    """Grey frames, each a step. However slow the machine, they go on past the first stall."""
    return _decode(_clip(), seconds)


def _save(frames: Iterable[NDArray[np.float32]]) -> None:
    with janusmon.scope("save checkpoint"), tempfile.TemporaryFile() as file:
        np.savez_compressed(file, *frames)


def _decode(clip: list[bytes], seconds: float) -> Iterator[NDArray[np.float32]]:
    newest: deque[NDArray[np.float32]] = deque(maxlen=_CHECKPOINT_FRAMES)
    began_s = told_s = time.monotonic()
    for count, packed in enumerate(itertools.cycle(clip), 1):
        janusmon.step()
        with janusmon.scope("decode frame"):
            colours = np.frombuffer(zlib.decompress(packed), np.uint8).reshape(3, HEIGHT, WIDTH)
            grey = colours.mean(axis=0, dtype=np.float32)
        newest.append(grey)
        if count % _CHECKPOINT_EVERY == 0:
            _save(newest)
        yield grey
        now_s = time.monotonic()
        if now_s - told_s >= 1:
            told_s = now_s
            print(f"frame {count}: {count / (now_s - began_s):.1f} frames/s", flush=True)
        if now_s - began_s >= seconds and count >= _LEAST_FRAMES:
            return
