"""Forks copies of the transformer's training, which take their steps at once on one core.

"fork N" replaces the copies and prints their pids. "step" prints the CPU time that each took.
Under janus, "switch" and a word for each copy says what it is to record. That needs the path of
empty_callback.c's library as the argument.
"""

import ctypes
import os
import random
import socket
import sys
import time
from collections.abc import Callable

import torch
from transformer import training  # type: ignore[import-not-found]

WARM_UP = 3
PR_SET_PTRACER = 0x59616D61


def _switch(setting: str) -> None:
    from _janus_hook import callback, operators

    if operators._stop_modules:
        operators._stop_modules.pop()()
    operators._requests.clear()
    callback.record(0)
    ctypes.CDLL(sys.argv[1]).listen_idly(setting in ("empty", "again"))
    if setting not in ("off", "empty", "again"):
        operators.begin(torch, shapes=setting == "shapes", memory=setting == "memory")
    if setting == "operators":
        operators._stop_modules.pop()()


def _serve(step: Callable[[], None], link: socket.socket) -> None:
    ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_long(-1), 0, 0, 0)  # for Yama's sake
    # Or whatever one layout of the heap gains or loses would be the same in every set.
    ballast = [bytes(random.randrange(1 << 16)) for _ in range(32)]
    # The heap grows now and then, and a step that had to fetch its pages would stand out.
    [b"." * (1 << 24) for _ in range(4)]
    while order := link.recv(32).decode():
        began_ns = time.process_time_ns()
        if order == "step":
            step()
        else:
            _switch(order)
        link.send(b"%d" % (time.process_time_ns() - began_ns))
    del ballast


def _fork(step: Callable[[], None], twins: dict[int, socket.socket]) -> None:
    ours, theirs = socket.socketpair()
    if not (pid := os.fork()):
        for each in (ours, *twins.values()):
            each.close()
        _serve(step, theirs)
        os._exit(0)
    theirs.close()
    twins[pid] = ours


def main() -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    step = training()
    twins: dict[int, socket.socket] = {}
    for _ in range(WARM_UP):
        step()
    for word, *rest in map(str.split, sys.stdin):
        if word != "fork":
            orders = [*zip(twins.values(), rest or [word] * len(twins), strict=True)]
            for link, order in random.sample(orders, len(orders)):
                link.send(order.encode())
            print(*(int(link.recv(32)) for link in twins.values()), flush=True)
            continue
        while twins:
            pid, link = twins.popitem()
            link.close()
            os.waitpid(pid, 0)
        for _ in range(int(*rest)):
            _fork(step, twins)
        print(*twins, flush=True)


if __name__ == "__main__":
    main()
