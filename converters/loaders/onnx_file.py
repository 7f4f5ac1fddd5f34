"""An ONNX file as a source."""

import ast
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort

from edge_sdk.converters.graph import Graph, Node
from edge_sdk.converters.graph.from_onnx import from_onnx
from edge_sdk.converters.graph.normalise import normalise
from edge_sdk.converters.graph.reference import Reference, open_session
from edge_sdk.converters.loaders.families import FAMILIES
from edge_sdk.converters.loaders.families.base import Reading, raw
from edge_sdk.converters.loaders.families.graph_ends import GraphEnds
from edge_sdk.converters.loaders.families.preprocessing import UNKNOWN_CLASSIFIER, not_a_classifier
from edge_sdk.converters.loaders.pixel_evidence import FirstLayer, settle_pixels
from edge_sdk.converters.source import Choices, Source, require_numbers, require_size_within_limit
from edge_sdk.core.errors import EdgeError, first_line
from edge_sdk.core.tensors import Run
from edge_sdk.datasets.names import names_in_order

_DEFAULT_SIDE = 640


def from_onnx_file(file: Path, choices: Choices) -> Source:
    try:
        model = onnx.load(file)
        session = open_session(model)
    except Exception as error:  # neither library's errors share a narrower base
        raise EdgeError(file, f"this is not a usable ONNX model ({first_line(error)})", "Export it again.") from error
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    input_name, sizes = _image_input(session, file)
    _require_float32(model, file)
    exported = _exported_size(metadata)
    usual = exported or (_DEFAULT_SIDE, _DEFAULT_SIDE)
    channels, height, width = sizes[1] or 3, sizes[2] or usual[0], sizes[3] or usual[1]
    require_size_within_limit(height, width, "Export it at a smaller size.")

    def run_whole(batch: np.ndarray) -> dict[str, np.ndarray]:
        names = [output.name for output in session.get_outputs()]
        return dict(zip(names, session.run(names, {input_name: batch}), strict=True))

    def read(height: int, width: int) -> Graph:
        return from_onnx(model, (1, channels, height, width))

    example = np.random.default_rng(0).random((1, channels, height, width), np.float32)
    outputs = run_whole(example)
    require_numbers(outputs, lambda: file)
    graph = read(height, width)
    reading = _recognise(GraphEnds(graph, example, outputs, metadata), choices.task, file)
    if sizes[2:] == [None, None] and not exported:
        height, width = reading.input.height, reading.input.width
    reading = reading.with_input(height=height, width=width, channels=channels)
    pixels, assumptions = choices.pixels, reading.assumptions
    if pixels is None:
        pixels, reason = settle_pixels(_first_layer(graph, reading.task.head is not None), reading.pixels, file)
        assumptions = (reason, *assumptions)

    def export(height: int, width: int) -> Graph:
        return normalise(_cut(read(height, width), reading))

    run = _tapping(model, input_name, reading) if reading.taps else run_whole
    names = _names(metadata, file) if reading.taps else ()
    return Source(reading.input, pixels, reading.task, names, export, run, None in sizes[2:], assumptions)


def _recognise(ends: GraphEnds, task: str | None, file: Path) -> Reading:
    if task == "raw":
        return raw()
    if not ends.logits and "classify" in (task, ends.metadata.get("task")):
        raise not_a_classifier(file)
    maps = [name for name, output in ends.outputs.items() if output.ndim == 4]
    attempts = [ends, *(replace(ends, prototypes=name) for name in maps if len(maps) == 1)]
    reading = next((reading for each in attempts for family in FAMILIES for reading in family.in_graph(each)), None)
    if reading is None and task == "classify":
        return UNKNOWN_CLASSIFIER.of_tensor(ends.logits)
    if reading is None and ("Sigmoid" in ends.decoding_ops or ends.metadata.get("task") in ("segment", "pose", "obb")):
        raise EdgeError(
            file,
            "it looks like a detector, but its output is not that of a stock YOLOv5, YOLOX or YOLOv8-style head",
            "Give the PyTorch checkpoint, or export it again without NMS. --task raw gives its tensors.",
        )
    return reading or raw()


def _cut(graph: Graph, reading: Reading) -> Graph:
    taps = reading.taps.items()
    picks = [Node("Channels", (tap.source,), name, {"indices": tap.channels}) for name, tap in taps if tap.channels]
    return graph.with_nodes([*graph.nodes, *picks], {name: name if tap.channels else tap.source for name, tap in taps})


def _tapping(model: onnx.ModelProto, input_name: str, reading: Reading) -> Run:
    """The file as it is, with the tapped tensors as further outputs."""
    tensors = list({tap.source for tap in reading.taps.values()})
    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    present = {output.name for output in model.graph.output}
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in tensors if name not in present)
    session = open_session(exposed)
    return lambda batch: reading.pick(dict(zip(tensors, session.run(tensors, {input_name: batch}), strict=True)))


def _first_layer(graph: Graph, is_detector: bool) -> FirstLayer | None:
    """Reading a file folds its BatchNorm layers, which leaves evidence only where the family is known."""
    conv = next((node for node in graph.nodes if node.op == "Conv"), None)
    if conv is None or not is_detector:
        return None
    stem = Reference(normalise(graph.with_outputs([conv.name])))
    _, channels, height, width = graph.input_shape
    return FirstLayer(lambda batch: stem(batch)[conv.name], (height, width, channels), is_folded=True)


def _image_input(session: ort.InferenceSession, file: Path) -> tuple[str, list[int | None]]:
    """Its name, and its sizes with None for those that are free."""
    first, *others = session.get_inputs()
    sizes = [size if isinstance(size, int) and size > 0 else None for size in first.shape]
    one_image = len(sizes) == 4 and sizes[0] in (1, None) and sizes[1] in (1, 3, None)
    if others or first.type != "tensor(float)" or not one_image:
        cause = f"its input is {first.type} {first.shape}{' and there are more' if others else ''}"
        raise EdgeError(file, cause, "Export it in float32, with one input of 1 x channels x height x width.")
    return first.name, sizes


def _require_float32(model: onnx.ModelProto, file: Path) -> None:
    halves = {tensor.name for tensor in model.graph.initializer if tensor.data_type == onnx.TensorProto.FLOAT16}
    for node in model.graph.node:
        if node.op_type in ("QuantizeLinear", "QLinearConv", "ConvInteger"):
            raise EdgeError(file, "the model is already quantized", "Give the float32 export.")
        if node.op_type == "Conv" and halves.intersection(node.input):
            raise EdgeError(file, "the model computes in float16", "Give the float32 export.")


def _exported_size(metadata: dict[str, str]) -> tuple[int, int] | None:
    """Ultralytics notes the size of an export even where it leaves height and width free."""
    size = re.fullmatch(r"\[([1-9]\d{0,8}), ([1-9]\d{0,8})\]", metadata.get("imgsz", ""))
    return (int(size[1]), int(size[2])) if size else None


def _names(metadata: dict[str, str], file: Path) -> tuple[str, ...]:
    try:
        return names_in_order(ast.literal_eval(metadata.get("names", "[]")), file)
    except (SyntaxError, ValueError):
        return ()
