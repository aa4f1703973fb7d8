#!/usr/bin/env bash
# Makes FOLDER/python: aarch64 Python and TensorFlow under qemu-user. It needs Debian 12, and no root.
set -euo pipefail
mkdir -p "$1"
folder=$(realpath "$1")
python=$(realpath --no-symlinks "$2") # a Python 3.11 with pip
cd "$folder"

# apt gets its own state for each architecture, so that the machine's stays as it is.
unpack() {
    local architecture=$1 state=$folder/apt-$1
    shift
    mkdir -p "$state"/{lists,archives}/partial && touch "$state/status"
    local apt=(apt-get -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
        -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
        -o APT::Sandbox::User="$(id -un)")
    "${apt[@]}" update
    "${apt[@]}" install -y --download-only --no-install-recommends "$@"
    for package in "$state"/archives/*.deb; do dpkg-deb -x "$package" "$architecture"; done
    rm -r "$state"
}
host=$(dpkg --print-architecture)
unpack arm64 python3.11 libstdc++6 libgomp1
unpack "$host" qemu-user-static

"$python" -m pip install --quiet --upgrade --target site --only-binary=:all: --python-version 3.11 \
    --platform=manylinux{_2_27,_2_28,2014}_aarch64 tensorflow 'ml_dtypes!=0.7.0'
# Compiling under emulation would take many minutes. Some files are not meant to compile.
"$python" -m compileall -qq -j 0 arm64/usr/lib/python3.11 || true

cat >python <<SCRIPT
#!/bin/sh
export PYTHONHOME="$folder/arm64/usr" PYTHONPATH="$folder/site"
exec "$folder/$host/usr/bin/qemu-aarch64-static" -cpu neoverse-n1 -L "$folder/arm64" \\
    "$folder/arm64/usr/bin/python3.11" "\$@"
SCRIPT
chmod +x python
