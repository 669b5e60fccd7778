"""The SMs screen's map of SMs, and its tree of SMs, blocks and warps."""
