#!/bin/sh
# The real launcher, Prometheus server and SSH that the many-machine tests use.
set -eu
apt-get install -y --no-install-recommends openmpi-bin openssh-client libwrap0 iproute2

# The servers are unpacked, not installed, so that no system service starts.
unpack() {
    [ -e ".deps/$1" ] && return
    folder=$(mktemp -d)
    (cd "$folder" && apt-get download "$1")
    mkdir -p .deps
    dpkg-deb --extract "$folder"/*.deb ".deps/$1"
    rm -r "$folder"
}
unpack prometheus
unpack openssh-server

# sshd refuses to run as root without these two.
id sshd >/dev/null 2>&1 || useradd --system --no-create-home --shell /usr/sbin/nologin sshd
mkdir -p /run/sshd
