"""The workloads of `janus demo`. Each has `probe()` and `run(seconds)`."""
