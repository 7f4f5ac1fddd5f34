"""Preprocessing and the Focus stem as one GPU kernel. A new GPU interface is one module and one row of `_STEMS`."""

from collections.abc import Mapping
from importlib import import_module

from edge_sdk.bundle.reading import Bundle
from edge_sdk.core.errors import EdgeError
from edge_sdk.runtimes.stems.frames import Frame
from edge_sdk.runtimes.stems.gpu import GpuStem
from edge_sdk.runtimes.stems.stages import Convolution, Slices, read_convolution

__all__ = ["Convolution", "Frame", "GpuStem", "Slices", "open_stem"]

_STEMS = {"opencl": "OpenClStem", "cuda": "CudaStem"}


def open_stem(kind: str, bundle: Bundle, contents: Mapping[str, bytes]) -> GpuStem:
    """The front end that runs a bundle's stem. `contents` holds the file of its weights."""
    if kind not in _STEMS:
        raise EdgeError(f"stem {kind!r}", "there is no such stem", f"Choose {' or '.join(_STEMS)}, or leave it out.")
    stem = bundle.manifest.stem
    if stem is None:
        raise EdgeError(
            bundle.path, "this bundle has no Focus stem for a GPU to run", "Run it without the stem option."
        )
    convolution = read_convolution(bundle.path / stem.weights, contents[stem.weights], stem, bundle.manifest.input)
    stem_class = getattr(import_module(f"edge_sdk.runtimes.stems.{kind}"), _STEMS[kind])
    return stem_class(bundle.manifest.input, convolution)
