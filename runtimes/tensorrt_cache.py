"""Where built TensorRT engines are kept. One fits only the model, GPU and library versions that it was built with."""

import ctypes
import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edge_sdk.core.errors import EdgeError
from edge_sdk.core.paths import cache_folder
from edge_sdk.runtimes.onnx_session import ort

_TENSORRT_MAJORS = range(8, 16)
# Multiprocessors, which tell an Orin Nano from an AGX Orin, and the two parts of the compute capability.
_GPU_ATTRIBUTES = (16, 75, 76)


@contextmanager
def engine_cache(model: bytes, precisions: dict[str, bool]) -> Iterator[Path]:
    """The folder to hand to TensorRT. A build joins the cache only if the block succeeds, so none is half written."""
    key = repr((hashlib.sha256(model).digest(), precisions, ort.__version__, _tensorrt_versions(), _gpu()))
    home = cache_folder("tensorrt")
    folder = home / hashlib.sha256(key.encode()).hexdigest()[:24]
    if folder.is_dir():
        try:
            yield folder
        except EdgeError as error:
            raise EdgeError(error.place, error.cause, f"Delete {folder} to rebuild. {error.next_step}") from error
        return
    home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home, prefix="building-") as scratch:
        draft = Path(scratch, folder.name)
        draft.mkdir()
        yield draft
        with suppress(OSError):  # another process has finished the same build first
            draft.rename(folder)


def _tensorrt_versions() -> list[int]:
    versions = []
    for major in _TENSORRT_MAJORS:
        with suppress(OSError):
            versions.append(ctypes.CDLL(f"libnvinfer.so.{major}").getInferLibVersion())
    return versions


def _gpu() -> tuple[object, ...]:
    """The first GPU's name and attributes, and the driver's CUDA version. Empty where ONNX Runtime will find no GPU."""
    try:
        cuda = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return ()
    device, driver, name = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(256)
    if cuda.cuInit(0) or cuda.cuDeviceGet(ctypes.byref(device), 0):
        return ()
    cuda.cuDriverGetVersion(ctypes.byref(driver))
    cuda.cuDeviceGetName(name, len(name), device)
    attributes = [ctypes.c_int() for _ in _GPU_ATTRIBUTES]
    for value, attribute in zip(attributes, _GPU_ATTRIBUTES, strict=True):
        cuda.cuDeviceGetAttribute(ctypes.byref(value), attribute, device)
    return name.value, driver.value, *(value.value for value in attributes)
