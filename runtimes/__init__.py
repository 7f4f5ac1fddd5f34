"""Engines map one array to named arrays. A new engine is one module and one row of `_ENGINES`."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from edge_sdk.bundle.manifest import EngineName, Manifest, Network
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.forking import claim_gpu, ensure_clean_exit, never_free_in_children
from edge_sdk.core.tensors import Tensors
from edge_sdk.runtimes.contention import threads_that_fit
from edge_sdk.runtimes.cores import usable_cores

__all__ = ["Engine", "Model", "engine_class", "in_source_layout", "open_engine", "usable_cores"]

_ENGINES = {
    "ncnn": ("ncnn_engine", "NcnnEngine"),
    "litert": ("litert_engine", "LiteRtEngine"),
    "onnxruntime": ("onnx_engine", "OnnxEngine"),
}
_MAX_THREADS = 256  # an engine crashes if it cannot start them all


class Engine(Protocol):
    provider: str  # what really runs the network, for reports
    threads: int

    def run(self, array: np.ndarray) -> Tensors:
        """Run one input that has no batch axis: uint8 (height, width, channels) pixels, or a trunk's float32 features.

        Outputs are float32, belong to the caller, and are shaped as the source model's (NCHW), though maybe strided.
        """
        ...


@dataclass(frozen=True)
class Model:
    """A network in memory. No engine reads the disk."""

    folder: Path  # where it came from, for messages
    network: Network
    contents: Mapping[str, bytes]  # by file name
    manifest: Manifest | None = None  # there is none yet during conversion, which runs on the CPU

    @classmethod
    def read(cls, folder: Path, network: Network) -> "Model":
        return cls(folder, network, {name: (folder / name).read_bytes() for name in network.files})

    @property
    def needs_fp32(self) -> bool:
        """A GPU has one switch for the whole network, so a single layer that would overflow FP16 decides."""
        manifest = self.manifest
        return not manifest or "fp32" in {manifest.precision, *(layer.precision for layer in manifest.layers)}


def open_engine(name: EngineName, model: Model, threads: int | None = None, device: str = "cpu") -> Engine:
    most = max(_MAX_THREADS, usable_cores())
    if threads is not None and not 1 <= threads <= most:
        raise EdgeError(f"threads={threads}", "the value is out of range", f"Give 1 to {most}, or leave it out.")
    kind = engine_class(name)
    if device not in kind.DEVICES:
        raise EdgeError(
            f"device {device!r}",
            f"{name} bundles cannot run on it",
            f"Choose {' or '.join(kind.DEVICES)}, or convert the model for another target.",
        )
    if device != "cpu":
        claim_gpu(f"device {device!r}")
    ensure_clean_exit()
    engine = kind(model, threads or threads_that_fit(usable_cores()), device)
    never_free_in_children(engine)
    return engine


def engine_class(name: EngineName) -> Any:
    module, class_name = _ENGINES[name]
    return getattr(import_module(f"edge_sdk.runtimes.{module}"), class_name)


def in_source_layout(array: np.ndarray, network: Network) -> np.ndarray:
    return array.transpose(0, 3, 1, 2) if network.layout == "nhwc" and array.ndim == 4 else array
