"""Python stacks in runs written by hand, recorded as a sampler records them."""

from janusmon.model.events import Kind
from tests.support.programs import MS, Program, S

PERIOD_NS = 5 * MS


def sample(run, doing, lane=None):
    """`doing` lists (start, end, stack) with no gaps. A frame lasts from the sample that finds it
    to the one that does not, and all begin anew each half second."""
    lane = run.thread() if lane is None else lane
    begun, at = [], 0
    for now in [*range(doing[0][0], doing[-1][1], PERIOD_NS), doing[-1][1]]:
        while at < len(doing) and doing[at][1] <= now:
            at += 1
        stack, kept = doing[at][2] if at < len(doing) else [], 0
        if begun and now - begun[0][1] < 500 * MS:
            while kept < min(len(stack), len(begun)) and stack[kept] == begun[kept][0]:
                kept += 1
        for depth, (name, since) in list(enumerate(begun))[kept:]:
            attrs = {"sampled_ns": 2 * PERIOD_NS} | ({"library": True} if "/" in name else {})
            run.add(Kind.FRAME, lane, name, since + depth, now - depth, attrs, value=depth)
        begun[kept:] = [(name, now) for name in stack[kept:]]


LOAD = ["train.py(30): <module>", "train.py(21): main", "data.py(8): load"]
FORWARD = ["train.py(30): <module>", "train.py(22): main", "model.py(5): forward"]
WAIT = ["train.py(30): <module>", "train.py(23): main", "torch/cuda.py(9): synchronize"]


def sampled_training(run, steps, load_ns, gemm_ns):
    """Each step loads with nothing queued, launches for 5 µs, and waits for the kernel."""
    doing = []
    for _ in range(steps):
        for stack, act in (
            (LOAD, lambda: run.host("load batch", load_ns)),
            (FORWARD, lambda: run.launch("gemm", gemm_ns)),
            (WAIT, run.sync),
        ):
            began = run.now
            act()
            doing.append((began, run.now, stack))
        run.step()
    sample(run, doing)
    return run


def dump(run, frames, still_ns, at_ns, ident=100, name="main", **attrs):
    own = [at for at, frame in enumerate(frames) if "/" not in frame]
    attrs = attrs or {"frames": frames, "own": own}
    run.add(Kind.STACK, run.thread(ident, name), name, at_ns, at_ns, attrs, value=still_ns)


def stalling(read, stall_ns=3 * S):
    """Step 20 of 40 stalls. `read` is called with the run, and the stall's start."""
    run = Program()
    for step in range(40):
        if step == 20:
            read(run, run.now)
            run.host("save", stall_ns)
        run.launch("gemm", 10 * MS)
        run.sync()
        run.step()
    return run.finish()
