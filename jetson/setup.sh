#!/usr/bin/env bash
# Installs Edge SDK on JetPack 6 or later, in a virtual environment. It changes nothing outside that folder.
#
#   jetson/setup.sh [ONNXRUNTIME_GPU_WHEEL]
#
# The wheel, a file or a URL, is needed only if the system's Python has no onnxruntime-gpu yet.
# VENV names the folder (default: .venv-jetson in the project) and PYTHON the interpreter (default: /usr/bin/python3).
set -euo pipefail

project=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$(realpath -m "${VENV:-$project/.venv-jetson}")
system_python=${PYTHON:-/usr/bin/python3}
wheel=${1:-}

fail() {
    echo "setup.sh: $*" >&2
    exit 1
}

if [[ $wheel == -* ]]; then
    sed -n '2,7s/^# \?//p' "${BASH_SOURCE[0]}"
    exit
fi
"$system_python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
    fail "Edge SDK needs Python 3.10, which comes with JetPack 6. For older releases, see docs/jetson.md."
"$system_python" -s -c 'import cv2, ensurepip' 2>/dev/null ||
    fail "The system lacks OpenCV or venv. Run: sudo apt install python3-opencv python3-venv"
"$system_python" -m venv --system-site-packages "$venv"
python=$venv/bin/python

# PyPI's OpenCV has no GStreamer and its onnxruntime has no GPU. Either would hide the system's, which are built for
# NumPy 1. These constraints hold for every later `pip install` in the environment too.
printf '%s\n' "numpy<2" "opencv-python<0" "opencv-python-headless<0" "onnxruntime<0" >"$venv/keep-jetpack.txt"
constraints=$("$python" -c 'import pathlib, sys; print(pathlib.Path(sys.prefix, "keep-jetpack.txt").as_uri())')
"$python" -m pip config --quiet --site set install.constraint "$constraints"

requirements() { # of an extra, or with none, of the package itself
    "$python" -I - "$@" <<'PYTHON'
import sys
from importlib.metadata import requires

for line in requires("edge-sdk"):
    requirement, _, extra = line.partition("; extra == ")
    if extra.strip("\"'") == "".join(sys.argv[1:]) and not requirement.startswith("opencv"):
        print(requirement)
PYTHON
}

# Packages that ask for OpenCV are installed without their dependencies.
"$python" -m pip install --quiet --upgrade pip
"$python" -m pip install --quiet --no-deps "$project"
"$python" -m pip install --quiet --no-deps "$(requirements ncnn)"
if [[ $wheel ]]; then # it must replace one of the same version that did not work
    "$python" -m pip install --quiet --no-deps --force-reinstall "$wheel"
fi
requirements | "$python" -m pip install --quiet --no-warn-conflicts ${wheel:+"$wheel"} -r /dev/stdin

cd "$venv" # check what was installed, not the current folder
"$python" - <<'PYTHON'
import cv2

from edge_sdk.jetson import Board

board = Board.detect()
power = board.power()
print("Board:", board.name or "not a Jetson", *(f"| {name} {value}" for name, value in board.details().items()))
print("Power:", power.no_total or f"{power.total_w:.2f} W ({power.scope})")
gstreamer = cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER)
print("OpenCV:", cv2.__version__, "with GStreamer" if gstreamer else f"WITHOUT GStreamer: uninstall {cv2.__file__}")
PYTHON
"$python" -m edge_sdk.jetson.gpu_check ||
    fail "ncnn bundles will run, but the GPU needs an onnxruntime-gpu that was built for this board and JetPack." \
        "Run this script again with such a wheel; docs/jetson.md says how to get one."
echo "Done. To use it, run: source $(printf %q "$venv/bin/activate")"
