#!/usr/bin/env bash
# Usage: make_bundle.sh x86_64|aarch64 FOLDER PYTHON
# Writes FOLDER/recqual-ARCHITECTURE.tar: recqual with its own Python and every library, for a Linux
# machine that has no internet. It needs git, micromamba, and a PYTHON of 3.11 or later with pip.
set -euo pipefail
source=$(dirname "$(realpath "$0")")/..
architecture=$1 python=$3
case $architecture in
    x86_64) platform=linux-64 ;;
    aarch64) platform=linux-aarch64 ;;
    *) echo "No bundle can be made for \"$architecture\". Use ARCH=x86_64 or ARCH=aarch64." >&2 && exit 4 ;;
esac
command -v micromamba >/dev/null ||
    { echo "The bundle's Python comes from conda-forge. Install micromamba first." >&2 && exit 4; }
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    { echo "$python is older than 3.11. Name a newer one, as in PYTHON=python3.11." >&2 && exit 4; }
mkdir -p "$2"
work=$(mktemp -d "$(realpath "$2")/.making.XXXXXX")
trap 'rm -rf "$work"' EXIT
name=recqual-$architecture
bundle=$work/$name

# pip reads a library's conditions for the Python that runs it, so the bundle gets that version.
version=$("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')
micromamba create --yes --quiet --always-copy --platform "$platform" --prefix "$bundle/python" \
    --override-channels --channel conda-forge "python=$version"
rm -r "$bundle/python/conda-meta" # it names the mirror, with any login in its address

# Tracked files only, so that no private family, twin or earlier build leaves with it.
mkdir "$work/source"
git -C "$source" ls-files -z | tar -C "$source" -c --null --files-from - | tar -C "$work/source" -x
cp -r "$work/source"/{README.md,CHANGELOG.md,LICENSE,docs,examples} "$bundle"
"$python" -m pip wheel --quiet --no-deps --wheel-dir "$bundle/wheels" "$work/source"
# glibc 2.28 is that of openEuler 20.03 and RHEL 8.
platforms=(--platform=manylinux{2014,_2_{17..28}}_"$architecture")
"$python" -m pip download --quiet --dest "$bundle/wheels" --only-binary=:all: "${platforms[@]}" \
    "$(echo "$bundle"/wheels/recqual-*.whl)[onnx]" 'ml_dtypes!=0.7.0' pip

cat >"$bundle/install" <<'SCRIPT'
#!/bin/sh
# Makes .venv beside this file. Run it again if you move the folder.
set -eu
cd "$(dirname "$0")"
[ "$(uname -m)" = ARCHITECTURE ] ||
    { echo "This bundle is for ARCHITECTURE. Make one with ARCH=$(uname -m)." >&2 && exit 4; }
python/bin/python -I -m venv --clear --without-pip .venv
.venv/bin/python -I "$(echo wheels/pip-*.whl)/pip" --isolated --disable-pip-version-check install \
    --quiet --no-compile --no-index --find-links wheels 'recqual[onnx]' pip
echo "Installed. Next: . \"$PWD/.venv/bin/activate\", then \`recqual init\` in an empty folder."
SCRIPT
sed -i "s/ARCHITECTURE/$architecture/" "$bundle/install"
chmod +x "$bundle/install"
tar -C "$work" --owner=0 --group=0 -cf "$work/$name.tar" "$name"
mv "$work/$name.tar" "$2"
echo "$2/$name.tar"
