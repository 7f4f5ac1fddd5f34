#!/usr/bin/env bash
# Unpacks Debian's arm64 Python and the engines' aarch64 wheels into a folder, for qemu. Changes nothing outside it.
# Usage: make_python.sh PYTHON FOLDER, where PYTHON is the project's, whose package versions are mirrored.
set -euo pipefail
python=$1
root=$(realpath -m "$2")

mkdir -p "$root"/apt/{lists/partial,archives/partial}
touch "$root/apt/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
     -o Dir::State="$root/apt" -o Dir::State::status="$root/apt/status" -o Dir::Cache="$root/apt")
"${apt[@]}" update
"${apt[@]}" install --yes --download-only --no-install-recommends python3 libstdc++6 libgomp1
for package in "$root"/apt/archives/*.deb; do dpkg -x "$package" "$root"; done

version=$(basename "$(readlink "$root/usr/bin/python3")")
wheels=$("$python" -c 'import sys; from importlib.metadata import version; print(*(f"{n}=={version(n)}" for n in sys.argv[1:]))' \
    ai-edge-litert msgspec ncnn numpy onnxruntime pillow pyyaml)
# shellcheck disable=SC2086
"$python" -m pip install --quiet --upgrade --no-deps --no-compile --target "$root/site" --only-binary :all: \
    --python-version "${version#python}" --platform manylinux2014_aarch64 \
    --platform manylinux_2_27_aarch64 --platform manylinux_2_28_aarch64 $wheels opencv-python-headless typing-extensions
"$python" -m pip install --quiet --upgrade --no-deps --no-compile --target "$root/site" "$(dirname "$0")/../.."
