#!/bin/sh
# HolisticTraceAnalysis, which must read our exports and is the import benchmark's peer.
set -eu
[ -x .deps/hta/bin/pip ] || python3 -m venv .deps/hta
# Its own requirements include JupyterLab, which nothing here uses.
.deps/hta/bin/pip install --quiet --no-deps HolisticTraceAnalysis==0.5.0
.deps/hta/bin/pip install --quiet --no-warn-conflicts pandas==3.1.2 networkx plotly pydot psutil pyyaml
