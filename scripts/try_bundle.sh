#!/usr/bin/env bash
# Usage: try_bundle.sh BUNDLE.tar [ARM_FOLDER]
# Installs a bundle and qualifies a small model, with no network and no other Python.
# ARM_FOLDER, from arm_python.sh, runs an aarch64 bundle under qemu. That needs Linux 6.7.
set -euo pipefail
if [ -z "${IS_ISOLATED:-}" ]; then
    exec unshare --map-root-user --mount --net env -i IS_ISOLATED=1 PATH=/usr/sbin:/usr/bin:/bin "$0" "$@"
fi
ip link set lo up
bundle=$(realpath "$1") arm=${2:+$(realpath "$2")}
HOME=$(mktemp -d) && export HOME && cd "$HOME"
trap 'rm -rf "$HOME"' EXIT
mkdir old && ln -s /bin/false old/python && ln -s /bin/false old/python3
if [ -n "$arm" ]; then
    # This mount belongs to our own namespace, so the machine's handlers stay as they are.
    mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
    elf='\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00'
    mask='\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff'
    echo ":arm:M::$elf:$mask:$(echo "$arm"/*/usr/bin/qemu-aarch64-static):F" >/proc/sys/fs/binfmt_misc/register
    export QEMU_LD_PREFIX=$arm/arm64 QEMU_CPU=neoverse-n1
    printf '#!/bin/sh\necho aarch64\n' >old/uname && chmod +x old/uname
fi
PATH=$HOME/old:$PATH
tar -xf "$bundle"
recqual-*/install
. recqual-*/.venv/bin/activate
python -c 'import platform; print("Runs on", platform.machine())'
[ -n "$arm" ] || python -c 'import onnxruntime' # under qemu it crashes as it is imported
mkdir work && cd work && recqual init
pytest -m "parity or timeline" --model wd_dcn --lock-dir locks --timeout-ms 60000 --batch 1-4 --traces 2 \
    --set '*.buckets=1000' --set '*.rows=200' --set training.steps=5 --set parity.requests=20 --set parity.seconds=5
