"""A manifest of format 1 has no hash, so an edit that keeps the rules shows only against the model itself."""

import re

import numpy as np

from edge_sdk.bundle.manifest_file import MANIFEST_NAME, RESTORE
from edge_sdk.core.errors import EdgeError, first_line, is_out_of_memory
from edge_sdk.core.letterbox import Input
from edge_sdk.core.tensors import Tensors
from edge_sdk.runtimes import Engine, Model

# The start of an ncnn model: the pixels, perhaps Focus slices, and the parameters of the convolution that reads them.
_FIRST_CONVOLUTION = re.compile(
    rb"^Input .* pixels\n(?:Reorg .* 0=(\d+) .*\n)?(?:Padding .* 7=0 8=0\b.*\n)?Convolution(?: \S+){5} (.*)",
    re.MULTILINE,
)


class UnhashedEngine:
    def __init__(self, engine: Engine, model: Model, spec: Input, device: str) -> None:
        self.provider, self.threads = engine.provider, engine.threads
        self._engine, self._model, self._spec, self._device = engine, model, spec, device
        if (channels := _ncnn_channels(model)) not in (None, spec.channels):
            raise self._mismatch(f"it takes {channels}-channel pixels")

    def run(self, array: np.ndarray) -> Tensors:
        try:
            outputs = self._engine.run(array)
        except Exception as error:  # the engines' errors share no narrower base
            if self._device != "cpu" or is_out_of_memory(error) or not self._is_as_described(array):
                raise  # the manifest may well be right
            raise self._mismatch(error.cause if isinstance(error, EdgeError) else first_line(error)) from error
        for name, shape in self._model.network.shapes.items():
            if name not in outputs or (outputs[name].ndim, outputs[name].shape[:2]) != (len(shape), shape[:2]):
                raise self._mismatch(f"it has no output {name} like {list(shape)}")
        return outputs

    def _is_as_described(self, array: np.ndarray) -> bool:
        if self._model.network.input != "pixels":  # features come from another part of the bundle
            return True
        spec = self._spec
        sides = (spec.height, spec.width) if spec.fixed else (side + -side % spec.stride for side in array.shape[:2])
        return array.dtype == np.uint8 and array.shape == (*sides, spec.channels)

    def _mismatch(self, symptom: str) -> EdgeError:
        return EdgeError(self._model.folder / MANIFEST_NAME, f"the model does not run as described: {symptom}", RESTORE)


def _ncnn_channels(model: Model) -> int | None:
    """The other engines check their input. ncnn would read past its weights."""
    name = model.network.files[0]
    is_whole = name.endswith(".param") and model.network.input == "pixels"
    if not (is_whole and (match := _FIRST_CONVOLUTION.search(model.contents[name]))):
        return None
    values = dict(pair.split(b"=") for pair in match[2].split())
    weights, filters, width, height = (int(values[key]) for key in (b"6", b"0", b"1", b"11"))
    return weights // (filters * width * height * int(match[1] or 1) ** 2)
