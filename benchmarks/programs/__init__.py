"""Programs that the benchmarks run under janus."""
