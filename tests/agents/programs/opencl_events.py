"""An ordinary pyopencl script, which prints what its own events say."""

import json
import time
import warnings

import numpy as np
import pyopencl as cl

warnings.simplefilter("ignore")
context = cl.create_some_context(interactive=False)
timed = cl.command_queue_properties.PROFILING_ENABLE
queues = [cl.CommandQueue(context, properties=timed) for _ in range(2)]
program = cl.Program(
    context,
    """kernel void twice(global float *a) { a[get_global_id(0)] *= 2; }
       kernel void more(global float *a) { a[get_global_id(0)] += 1; }""",
).build()
twice, more = program.twice, program.more
host = np.ones(1 << 16, np.float32)
first, second = (cl.Buffer(context, cl.mem_flags.READ_WRITE, host.nbytes) for _ in range(2))
seen = []

began_ns = time.monotonic_ns()
for turn in range(25):
    queue = queues[turn % 2]
    part = host[: 1024 * (turn + 1)]
    seen.append(("HtoD", part.nbytes, cl.enqueue_copy(queue, first, part, is_blocking=False)))
    seen.append(("twice", -1, twice(queue, (4096, 2), (64, 1), first)))
    seen.append(("more", -1, more(queue, host.shape, None, first)))
    seen.append(("DtoD", host.nbytes, cl.enqueue_copy(queue, second, first)))
    seen.append(("fill", 4096, cl.enqueue_fill_buffer(queue, first, np.float32(0), 0, 4096)))
    seen.append(("DtoH", part.nbytes, cl.enqueue_copy(queue, part, second)))
    queue.finish()
corner = {"buffer_origin": (0, 0), "host_origin": (0, 0), "region": (16, 4)}
seen.append(("DtoH", 64, cl.enqueue_copy(queue, host, second, **corner)))
mapped, event = cl.enqueue_map_buffer(queue, first, cl.map_flags.READ, 0, 100, np.float32)
seen += [("unknown", 400, event), ("unknown", -1, mapped.base.release(queue))]
queue.finish()
ended_ns = time.monotonic_ns()
second.release()

plain = cl.CommandQueue(context)
report = {
    "work": [[name, size, event.profile.end - event.profile.start] for name, size, event in seen],
    "between": [began_ns, ended_ns],
    "plain_queue_properties": plain.properties,
}
for _ in range(20):  # still pending at exit, on a queue without profiling
    more(plain, host.shape, None, first)
print(json.dumps(report))
