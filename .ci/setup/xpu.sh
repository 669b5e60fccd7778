#!/bin/bash
# What the SYCL and XPU tests need on a machine with no GPU, under .deps/xpu/:
#   sycl/         dpctl and Intel's SYCL runtime, as a prefix with a lib/
#   pti-VERSION/  one release of PTI, likewise
#   level-zero/   the Level Zero loader
#   headers/      its headers
set -euo pipefail

deps=$PWD/.deps/xpu
mkdir -p "$deps"

wheels() {
    local folder=$deps/$1
    shift
    [ -d "$folder" ] && return
    rm -rf "$folder.new"
    .venv/bin/python -m pip install --quiet --disable-pip-version-check --no-compile --no-deps \
        --ignore-installed --no-warn-script-location --prefix "$folder.new" "$@"
    mv "$folder.new" "$folder"
}

wheels sycl dpctl==0.22.1 intel-sycl-rt==2026.2.1 intel-cmplr-lib-ur==2026.2.1 umf==1.2.0
rm -f "$deps"/sycl/lib/lib{sycl-jit,sycl-preview,ur_sanitizer_layer}.so*  # 600 MB that no test uses
for version in 0.12.3 0.17.0 1.2.0; do
    wheels "pti-${version%.*}" "intel-pti==$version"
done

if [ ! -e "$deps/level-zero/lib/libze_loader.so.1" ]; then
    rm -rf "$deps/level-zero"
    micromamba create --quiet --yes --prefix "$deps/level-zero" --override-channels -c conda-forge \
        level-zero=1.33.1
fi

# Debian 12's headers are older than the calls that PTI needs, so these are Debian 13's.
if [ ! -d "$deps/headers" ]; then
    apt=$(mktemp -d)
    trap 'rm -rf "$apt"' EXIT
    mkdir -p "$apt/lists/partial"
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    echo "deb $mirror trixie main" >"$apt/sources.list"
    options=(-qq -o Dir::Etc::SourceList="$apt/sources.list" -o Dir::Etc::SourceParts=-
        -o Dir::State::Lists="$apt/lists" -o Dir::Cache="$apt" -o APT::Sandbox::User="$(id -un)")
    apt-get "${options[@]}" update
    (cd "$apt" && apt-get "${options[@]}" download libze-dev && dpkg -x libze-dev*.deb .)
    mv "$apt/usr/include" "$deps/headers"
fi
