"""NVIDIA's profilers' databases: Nsight Systems exports and nvprof."""
