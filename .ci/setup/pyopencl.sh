#!/usr/bin/env bash
# An environment that has pyopencl and nothing of janusmon's.
set -euo pipefail
[ -x .deps/pyopencl/bin/pip ] || python3 -m venv .deps/pyopencl
.deps/pyopencl/bin/pip install --quiet pyopencl
