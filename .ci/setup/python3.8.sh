#!/bin/sh
# The oldest Python in which the start-up hook runs.
set -eu
[ -x .deps/python3.8/bin/python ] ||
    micromamba create --quiet -y -p "$PWD/.deps/python3.8" -c conda-forge python=3.8
