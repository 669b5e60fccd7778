#!/bin/sh
# Chromium and Firefox open the HTML reports, axe-core checks that they are accessible,
# and Graphviz reads the DOT graphs.
set -eu
apt-get install -y --no-install-recommends \
    chromium chromium-driver firefox-esr fonts-dejavu-core graphviz

# Debian has no driver for Firefox.
[ -x .deps/geckodriver/bin/geckodriver ] ||
    micromamba create --quiet -y -p "$PWD/.deps/geckodriver" -c conda-forge geckodriver

if [ ! -e .deps/axe/node_modules/axe-core ]; then
    command -v npm >/dev/null || apt-get install -y --no-install-recommends npm
    npm install --silent --no-audit --ignore-scripts --prefix .deps/axe axe-core@4.14.1
fi
