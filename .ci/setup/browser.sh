#!/bin/sh
# Chromium opens the HTML reports, and Graphviz reads the DOT graphs.
set -eu
apt-get install -y --no-install-recommends chromium fonts-dejavu-core graphviz
