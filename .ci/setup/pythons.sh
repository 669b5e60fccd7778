#!/usr/bin/env bash
# The oldest Python that janusmon supports, and a newer one, for the install tests.
set -euo pipefail
for version in 3.11 3.13; do
    prefix=".deps/python${version/./}"
    [ -x "$prefix/bin/pip" ] ||
        micromamba create --quiet --yes --prefix "$PWD/$prefix" -c conda-forge "python=$version" pip
done
