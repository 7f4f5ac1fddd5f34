"""`python -m edge_sdk.jetson.gpu_check` runs a small model on CUDA and on TensorRT.

ONNX Runtime lists the providers that it was compiled with, whether or not they can run on this GPU.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

from edge_sdk.core.errors import describe_exit

MODEL = Path(__file__).with_name("gpu_check.onnx")  # the sum of each 3x3 window of an 8x8 map, through a sigmoid
_PROVIDERS = {"cuda": "CUDAExecutionProvider", "tensorrt": "TensorrtExecutionProvider"}


def fault(provider: str) -> str | None:
    """In a process of its own, since a build for another GPU may crash."""
    command = [sys.executable, "-m", "edge_sdk.jetson.gpu_check", provider]
    child = subprocess.run(command, capture_output=True, text=True, errors="replace")
    return describe_exit(child.returncode, child.stderr) if child.returncode else None


def _run_on(provider: str) -> None:
    import onnxruntime as ort  # not `require`, whose advice would bring the CPU build

    if provider not in ort.get_available_providers():
        sys.exit(f"ONNX Runtime {ort.__version__} was built without it")
    session = ort.InferenceSession(str(MODEL), providers=[provider])
    values = np.linspace(-0.5, 0.5, 64, dtype=np.float32).reshape(8, 8)
    (found,) = session.run(None, {"map": values[None, None]})
    if session.get_providers()[0] != provider:  # a provider that fails is replaced without an error
        sys.exit("it lacks a library, or code for this GPU")
    sums = np.lib.stride_tricks.sliding_window_view(values, (3, 3)).sum(axis=(2, 3))
    if not np.allclose(found, 1 / (1 + np.exp(-sums)), atol=0.01):
        sys.exit("it gives wrong values")


def main() -> int:
    faults = {device: fault(provider) for device, provider in _PROVIDERS.items()}
    for device, found in faults.items():
        print(f"--device {device}:", f"DOES NOT WORK ({found})" if found else "works")
    return int(any(faults.values()))


if __name__ == "__main__":
    if sys.argv[1:]:
        _run_on(sys.argv[1])
    else:
        sys.exit(main())
