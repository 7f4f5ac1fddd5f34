"""An ONNX file as a source."""

import ast
from pathlib import Path

import numpy as np
import onnx

from edge_sdk.converters.graph import Graph
from edge_sdk.converters.graph.from_onnx import from_onnx
from edge_sdk.converters.graph.normalise import normalise
from edge_sdk.converters.graph.to_onnx import open_session
from edge_sdk.converters.loaders.onnx_heads import find_head
from edge_sdk.converters.source import PIXEL_FORMATS, Source, require_numbers, require_size_within_limit
from edge_sdk.datasets.names import names_in_order
from edge_sdk.errors import EdgeError, first_line
from edge_sdk.manifest import Input

_DEFAULT_SIDE = 640


def from_onnx_file(file: Path) -> Source:
    try:
        model = onnx.load(file)
        session = open_session(model)
    except Exception as error:  # neither library's errors share a narrower base
        raise EdgeError(file, f"this is not a usable ONNX model ({first_line(error)})", "Export it again.") from error
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    if metadata.get("task") in ("segment", "pose", "obb"):
        raise EdgeError(file, f"the head of a {metadata['task']} model is not supported yet", "Give a detection model.")
    first, *others = session.get_inputs()
    sizes = [size if isinstance(size, int) and size > 0 else None for size in first.shape]
    if (
        others
        or first.type != "tensor(float)"
        or len(sizes) != 4
        or sizes[0] not in (1, None)
        or sizes[1] not in (1, 3, None)
    ):
        cause = f"its input is {first.type} {first.shape}{' and there are more' if others else ''}"
        raise EdgeError(file, cause, "Export it in float32, with one input of 1 x channels x height x width.")
    if any(node.op_type in ("QuantizeLinear", "QLinearConv", "ConvInteger") for node in model.graph.node):
        raise EdgeError(file, "the model is already quantized", "Give the float32 export.")
    channels, height, width = sizes[1] or 3, sizes[2] or _DEFAULT_SIDE, sizes[3] or _DEFAULT_SIDE
    require_size_within_limit(height, width, "Export it at a smaller size.")

    def run_whole(batch: np.ndarray) -> dict[str, np.ndarray]:
        names = [output.name for output in session.get_outputs()]
        return dict(zip(names, session.run(names, {first.name: batch}), strict=True))

    def read(height: int, width: int) -> Graph:
        return from_onnx(model, (1, channels, height, width))

    example = np.random.default_rng(0).random((1, channels, height, width), np.float32)
    outputs = run_whole(example)
    require_numbers(outputs, file)
    cut = find_head(read(height, width), example, outputs, file)
    resizable = None in sizes[2:]
    if cut is None:
        spec = Input(height, width, fixed=True, stride=1, channels=channels)  # type: ignore[arg-type]
        return Source(
            spec, PIXEL_FORMATS["rgb01"], None, (), lambda *size: normalise(read(*size)), run_whole, resizable
        )

    def export(height: int, width: int) -> Graph:
        return normalise(cut.apply(read(height, width)))

    yolox = cut.head.coding == "yolox"
    stride = max(32, *(level.stride for level in cut.head.levels))
    spec = Input(height, width, False, stride, channels, "corner" if yolox else "center")  # type: ignore[arg-type]
    run = cut.runner(model, first.name)
    return Source(
        spec, PIXEL_FORMATS["bgr255" if yolox else "rgb01"], cut.head, _names(metadata, file), export, run, resizable
    )


def _names(metadata: dict[str, str], file: Path) -> tuple[str, ...]:
    try:
        return names_in_order(ast.literal_eval(metadata.get("names", "[]")), file)
    except (SyntaxError, ValueError):
        return ()
