#!/bin/bash
# AMD's real libroctx64, which needs no GPU, under .deps/rocm/. Debian has it from release 13 on,
# so apt is given lists of its own, and the system's stay as they are.
set -euo pipefail

deps=$PWD/.deps/rocm
[ -e "$deps/libroctx64.so.4" ] && exit
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
cd "$folder"
mkdir -p lists/partial "$deps"
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >sources.list
apt=(apt-get -qq -o "Dir::Etc::SourceList=$folder/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$folder/lists" -o "Dir::Cache=$folder" -o APT::Sandbox::User="$(id -un)")
"${apt[@]}" update
"${apt[@]}" download libroctx64-4
dpkg-deb --extract ./*.deb files
cp --dereference files/usr/lib/*/libroctx64.so.4 "$deps"
