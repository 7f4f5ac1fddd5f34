"""The input size of a bundle, and whether height and width may vary."""

import re
from dataclasses import dataclass

from msgspec.structs import replace

from edge_sdk.converters.graph import Graph
from edge_sdk.converters.graph.reference import Reference, as_batch
from edge_sdk.converters.passes import optimise
from edge_sdk.converters.probes import probe_image
from edge_sdk.converters.source import Source, require_size_within_limit
from edge_sdk.converters.targets.base import Target
from edge_sdk.converters.verification import fp32_tolerance, source_runner
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.letterbox import MAX_INPUT_SIDE, Input
from edge_sdk.core.tensors import worst_error

ImageSize = int | str | tuple[int, int]


@dataclass(frozen=True)
class Sized:
    graph: Graph
    input: Input
    notes: list[str]


def requested_input(default: Input, imgsz: ImageSize | None) -> Input:
    """One number is the long side. Height and width fix the shape."""
    if imgsz is None:
        require_size_within_limit(default.height, default.width, "Give a smaller --imgsz.")
        return default
    text = "x".join(map(str, imgsz)) if isinstance(imgsz, tuple | list) else str(imgsz)
    match = re.fullmatch(r"\s*(\d{1,9})\s*(?:[xX\u00d7,]\s*(\d{1,9}))?\s*", text)
    sides = [int(side) for side in match.groups() if side] if match else [0]
    if not all(1 <= side <= MAX_INPUT_SIDE for side in sides):
        advice = f"Give one number or HEIGHTxWIDTH, up to {MAX_INPUT_SIDE}, such as 640 or 384x640."
        raise EdgeError(f"--imgsz {text}", "this is not a usable size", advice)
    stride = default.stride
    if any(side % stride for side in sides):
        below, above = ([max(side + sign * (-sign * side % stride), stride) for side in sides] for sign in (-1, 1))
        nearest = " or ".join(dict.fromkeys("x".join(map(str, option)) for option in (below, above)))
        raise EdgeError(f"--imgsz {text}", f"this model needs multiples of {stride}", f"Use {nearest}.")
    return replace(default, height=sides[0], width=sides[-1], fixed=default.fixed or len(sides) == 2)


def export_sized(source: Source, spec: Input, target: Target) -> Sized:
    """Export and optimise at `spec`'s size. It stays free only if the graph proves right at another."""
    native = spec if source.resizable else source.input
    graph = optimise(source.export(native.height, native.width), source.pixel_format)
    same_size = (native.height, native.width) == (spec.height, spec.width)
    if same_size and (spec.fixed or target.fixed_size):
        return Sized(graph, replace(spec, fixed=True), [])
    free = source.head is not None and _holds_at_another_size(graph, source, native)
    if not (free or same_size):
        cause = f"this ONNX file works only at {native.height}x{native.width}"
        raise EdgeError("--imgsz", cause, "Leave the option out, or export the model again at the size you want.")
    graph = graph if same_size else graph.resized(spec.height, spec.width)
    pinning = next(filter(target.pins_size, graph.nodes), None)
    if spec.fixed or target.fixed_size or (free and not pinning):
        return Sized(graph, replace(spec, fixed=spec.fixed or target.fixed_size), [])
    reason = (
        f"the {pinning.op} in {pinning.place} needs a stated size" if pinning else "a block depends on its input's size"
    )
    note = f"The input is fixed at {spec.height}x{spec.width}: {reason}. --imgsz HxW can fit it to your camera."
    return Sized(graph, replace(spec, fixed=True), [note])


def other_size(spec: Input) -> tuple[int, int]:
    """A size that shares neither its height nor its width with `spec`."""
    rows, columns = [
        count * spec.stride for count in (3, 5, 7, 4) if count * spec.stride not in (spec.height, spec.width)
    ][:2]
    return rows, columns


def _holds_at_another_size(graph: Graph, source: Source, native: Input) -> bool:
    assert source.head
    height, width = other_size(native)
    pixels = probe_image(height, width, native.channels)
    try:
        found = Reference(graph)(as_batch(pixels))
        expected = source_runner(source, graph)(pixels)
    except Exception:  # a constant that only fits the first size; ONNX Runtime's errors share no narrower base
        return False
    scales = all(
        found[level.box].shape[2:] == (height // level.stride, width // level.stride) for level in source.head.levels
    )
    return scales and worst_error(expected, found) <= fp32_tolerance(source, [pixels])
