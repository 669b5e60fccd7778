#!/bin/sh
# PyTorch's CPU build, another ITT client and a peer tracer, apart from janusmon.
set -eu
[ -x .deps/torch/bin/pip ] || python3 -m venv .deps/torch
.deps/torch/bin/pip install --quiet torch==2.13.0 numpy ittapi viztracer
