"""Three ranks in two groups, which do what the second argument says."""

import os
import sys
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
from leaving import leave
from torch.profiler import record_function

folder, rank = Path(sys.argv[1]), int(os.environ["RANK"])
TIMEOUT = timedelta(seconds=4)


def train(slow=None):
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(20):
        time.sleep(0.03)
        with record_function("load_batch"):
            time.sleep(0.1 * (rank == slow))
        model(torch.ones(8, 64)).square().mean().backward()
        if rank:
            dist.all_gather([torch.empty(5), torch.empty(5)], torch.ones(5), group=pair)
        optimizer.step()


def slowed():
    train(slow=2)


def even():
    """And in each round, ranks 1 and 2 trade messages whose size says which they are."""
    train()
    for size in range(1, 6) if rank else ():
        other = 3 - rank
        received = torch.empty(100 * other + size, dtype=torch.int16)
        sent = torch.full([100 * rank + size], rank, dtype=torch.int16)
        for work in [dist.irecv(received, other, pair), dist.isend(sent, other, pair)]:
            work.wait()
        assert (received == other).all()


def only_collectives():
    tensor = torch.ones(1000)
    began_ns = time.monotonic_ns()
    for _ in range(200):
        dist.all_reduce(tensor)
    (folder / f"span_{rank}.txt").write_text(f"{began_ns} {time.monotonic_ns()}")


def sleeps():
    """Rank 1 waits for rank 2 in their pair, and rank 0 for both of them."""
    world, two = dist.new_group(timeout=TIMEOUT), dist.new_group([1, 2], timeout=TIMEOUT)
    tensor = torch.ones(1000)
    dist.barrier()
    for group in [world, two][: 1 + bool(rank)] * 3:
        dist.all_reduce(tensor, group=group)
    with suppress(RuntimeError):
        if rank == 2:
            with record_function("save_checkpoint"):
                wait_for_all()
        else:
            dist.all_reduce(tensor, group=two if rank else world)
    dump = torch._C._distributed_c10d._dump_fr_trace()
    (folder / f"trace_{rank}").write_bytes(dump)
    wait_for_all()


def wait_for_all():
    while not all((folder / f"trace_{each}").exists() for each in (0, 1)):
        time.sleep(0.05)


def skips():
    """Rank 1 leaves out the last all-reduce, and goes on to the barrier after it."""
    world = dist.new_group(timeout=TIMEOUT)
    dist.barrier()
    with suppress(RuntimeError):
        for step in range(4):
            if (rank, step) != (1, 3):
                dist.all_reduce(torch.ones(1000), group=world)
        dist.barrier(world)


def other_size():
    world = dist.new_group(timeout=TIMEOUT)
    dist.barrier()
    for step in range(4):
        dist.all_reduce(torch.ones(600 if (rank, step) == (0, 3) else 1000), group=world)


def killed():
    """With no callback, as for NCCL's groups, only the flight recorder can say where ranks are."""
    for step in range(4):
        if (rank, step) == (1, 3):
            time.sleep(600)
        dist.all_reduce(torch.ones(1000))


if sys.argv[2] == "killed":
    import _janus_hook.callback

    _janus_hook.callback.failure = lambda torch: "this test says so"
torch.set_num_threads(1)
dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=3)
pair = dist.new_group([1, 2])
globals()[sys.argv[2]]()
leave()
