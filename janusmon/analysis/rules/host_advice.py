"""What to do about each thing that keeps the host from launching work."""

from janusmon.analysis.common.results import HostCause
from janusmon.model.hardware.vendors import ALLOCATING_CALLS

_ADVICE = {
    HostCause.DATA_LOADING: (
        "Load batches ahead of use: raise num_workers and prefetch_factor, keep the workers with "
        "persistent_workers, or move work out of the dataset."
    ),
    HostCause.GARBAGE_COLLECTION: (
        "Call gc.freeze() once the model and data are loaded, so that collections skip them. "
        "Collect less often, and on all ranks in the same step."
    ),
    HostCause.COMPILATION: (
        "Keep shapes, types and Python values the same from step to step: pad or bucket the "
        "inputs, or mark the dimension as dynamic. TORCH_LOGS=recompiles prints each reason."
    ),
    HostCause.CHECKPOINT: (
        "Save less often, or copy the state to the host and write it on another thread, as "
        "torch.distributed.checkpoint.async_save does."
    ),
    HostCause.EVALUATION: (
        "Evaluate less often, on fewer batches or with larger ones, or leave it to a separate job "
        "that reads the checkpoints."
    ),
    HostCause.CPU_CONTENTION: (
        "The program was ready to run and had no CPU. Give it more cores or a larger quota, move "
        "other jobs away, or start fewer threads and loader workers (OMP_NUM_THREADS, num_workers)."
    ),
    HostCause.WAITING_FOR_INPUT: (
        "Nothing needs fixing. To find what limits a server, watch it while requests keep it busy."
    ),
    HostCause.PROFILER: "This is the cost of profiling, and goes when the profiler does.",
}
# By the cause, and the start of the name that the agent gives its range.
_FOR_A_LIBRARY = {
    (HostCause.CHECKPOINT, "Trainer."): (
        "Save less often: raise save_steps in Hugging Face's Trainer, or every_n_epochs in "
        "Lightning's ModelCheckpoint. Lightning's AsyncCheckpointIO writes on another thread."
    ),
    (HostCause.COMPILATION, "triton.compile"): (
        "Triton compiles again for each new constexpr value, type and alignment. Bucket the sizes, "
        "pass what varies as an ordinary argument, and keep TRITON_CACHE_DIR between runs."
    ),
    (HostCause.COMPILATION, "jax.compile"): (
        "Keep shapes, types and static arguments the same from step to step, and call jax.jit "
        "outside the loop. JAX_EXPLAIN_CACHE_MISSES=1 prints each reason."
    ),
    (HostCause.DATA_LOADING, "DataLoader: start workers"): (
        "Keep the workers from one epoch to the next, with persistent_workers=True."
    ),
}
CROWDED_LOADING_ADVICE = (
    "The CPUs are crowded, so raising num_workers will not help. Give the program more cores, or "
    "move work out of the dataset."
)


def host_advice(cause: HostCause, name: str | None, occasional: bool = False) -> str:
    """`name` is the range or call that the host was in."""
    for (whose, start), advice in _FOR_A_LIBRARY.items():
        if cause == whose and name and name.startswith(start):
            return advice
    if cause in _ADVICE:
        return _ADVICE[cause]
    if name and any(word in name for word in ALLOCATING_CALLS):
        return "Allocate once and reuse the buffers, or take them from a pool."
    advice = (
        "Do this less often, or on another thread, so that the loop need not wait for it."
        if occasional
        else "Prepare the next step while this one runs, on another thread, or do less here."
    )
    if name is None:
        advice += " To see which code this is, add ranges with janusmon.scope, or --with-stack."
    return advice
