#!/usr/bin/env bash
# Installs Edge SDK on JetPack 6 or later, in a virtual environment. It changes nothing outside that folder.
#
#   jetson/setup.sh [ONNXRUNTIME_GPU_WHEEL]
#
# The wheel, a file or a URL, is needed only if the system's Python has no onnxruntime-gpu yet.
# VENV names the folder (default: .venv-jetson in the project) and PYTHON the interpreter (default: /usr/bin/python3).
set -euo pipefail

project=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=${VENV:-$project/.venv-jetson}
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

# PyPI's OpenCV has no GStreamer and its onnxruntime has no GPU. Either would hide the system's, so packages that ask
# for them are installed without their dependencies.
"$python" -m pip install --quiet --upgrade pip
"$python" -m pip install --quiet --no-deps "$project" ncnn
requirements=$("$python" -I - <<'PYTHON'
from importlib.metadata import requires

for requirement in requires("edge-sdk"):
    if "extra ==" not in requirement and not requirement.startswith("opencv"):
        print(requirement)
PYTHON
)
# JetPack's OpenCV and onnxruntime-gpu are built for NumPy 1.
"$python" -m pip install --quiet --no-warn-conflicts "numpy<2" ${wheel:+"$wheel"} -r /dev/stdin <<<"$requirements"

"$python" - <<'PYTHON'
import sys

sys.path[:] = filter(None, sys.path)  # check what was installed, not the current folder

from importlib.util import find_spec

import cv2

from edge_sdk.jetson import Board

board = Board.detect()
power = board.power()
print("Board:", board.name or "not a Jetson", *(f"| {name} {value}" for name, value in board.details().items()))
print("Power:", power.no_total or f"{power.total_w:.2f} W ({power.scope})")
gstreamer = cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER)
print("OpenCV:", cv2.__version__, "with GStreamer" if gstreamer else f"WITHOUT GStreamer: uninstall {cv2.__file__}")
providers = __import__("onnxruntime").get_available_providers() if find_spec("onnxruntime") else []
print("ONNX Runtime:", ", ".join(providers) or "not installed")
if "CUDAExecutionProvider" not in providers:
    sys.exit(
        "setup.sh: ncnn bundles will run, but --device cuda and --device tensorrt need onnxruntime-gpu. "
        "Run this script again with the wheel for your JetPack; docs/jetson.md says where to find it."
    )
PYTHON
echo "Done. To use it, run: source $(printf %q "$venv/bin/activate")"
