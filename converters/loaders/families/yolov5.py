"""YOLOv5's heads, and those of its forks such as YOLOv7."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from edge_sdk.converters.loaders.families.base import (
    GIVE_A_STOCK_MODEL,
    PROTOTYPES,
    Reading,
    Tap,
    detector,
    ends_in,
    family_pixels,
    has_parts,
    make_level,
)
from edge_sdk.converters.loaders.families.decoding import decode_all
from edge_sdk.converters.loaders.families.graph_ends import GraphEnds
from edge_sdk.converters.loaders.families.preprocessing import Preprocessing
from edge_sdk.core.errors import EdgeError
from edge_sdk.tasks.detect import Detect
from edge_sdk.tasks.head import Head
from edge_sdk.tasks.segment import Segment

_CLASSIFIER = Preprocessing("YOLOv5 does", family_pixels("imagenet"), filter="linear")


def in_module(network: Any, head: Any, nms_free: bool, place: object) -> Iterator[Reading]:
    if head is network and ends_in(network, "Classify"):
        yield _CLASSIFIER.of_module(network)
    if not has_parts(head, "anchors", "stride", "na", "nc", "f"):
        return
    predictors = head.m if hasattr(head, "m") else [network.model[i if i >= 0 else head.i + i] for i in head.f]
    widths = (getattr(head, "no", 0), getattr(predictors[0], "out_channels", 0) // head.na)
    mask_count = head.nm if has_parts(head, "proto", "nm") else 0
    if (extra := max(widths) - 5 - head.nc) > mask_count:
        cause = f"its head predicts {extra} values beside each box and its scores, as one for landmarks does"
        raise EdgeError(place, cause, GIVE_A_STOCK_MODEL)
    # Up to v5.0, inference read the anchors from `anchor_grid`, in pixels.
    in_pixels = head._buffers.get("anchor_grid")
    anchors = head.anchors * head.stride.view(-1, 1, 1) if in_pixels is None else in_pixels.view(-1, head.na, 2)
    for last_layers in filter(None, (getattr(head, "im", None), predictors)):  # YOLOv7 ends in learned gains
        layers = dict(zip(map(int, head.stride), last_layers, strict=True))
        yield _reading(layers, anchors, head.nc, mask_count, head.proto if mask_count else None)


def in_graph(ends: GraphEnds) -> Iterator[Reading]:
    # Its exporter notes just these, whatever the backbone.
    if ends.logits and (ends.has_yolo_classifier or ends.metadata.keys() == {"stride", "names"}):
        yield _CLASSIFIER.of_tensor(ends.logits)
    if ends.table is None or not ends.has_branches(1):
        return
    rows, layers = ends.table[0], {stride: node.name for stride, (node,) in ends.scales.items()}
    cells = [ends.values[name][0, 0].size for name in layers.values()]
    mask_count = ends.outputs[ends.prototypes].shape[1] if ends.prototypes else 0
    anchor_count, class_count = len(rows) // sum(cells), rows.shape[1] - 5 - mask_count
    if class_count < 1 or any(ends.width(node) != anchor_count * rows.shape[1] for (node,) in ends.scales.values()):
        return
    # Decoded with anchors of 1, our sizes differ from the file's by exactly its anchors.
    unit = _reading(layers, np.ones((len(cells), anchor_count, 2)), class_count, mask_count, ends.prototypes)
    corners = decode_all(unit.pick(ends.values), unit.task)[0]
    ratios = rows[: len(corners), 2:4] / np.maximum(corners[:, 2:] - corners[:, :2], 1e-9)
    per_level = np.split(ratios, np.cumsum(cells)[:-1] * anchor_count)
    anchors = np.array([np.median(part.reshape(anchor_count, -1, 2), axis=1) for part in per_level], np.float64)
    yield from filter(ends.confirm, [_reading(layers, anchors, class_count, mask_count, ends.prototypes)])


def _reading(layers: dict[int, Any], anchors: Any, class_count: int, mask_count: int, prototypes: Any) -> Reading:
    """One layer predicts all of a scale. Apart, boxes and scores can each have their own int8 scale."""
    extra, edges = "coefficients" if mask_count else None, np.cumsum([4, 1, class_count, mask_count])
    levels = tuple(make_level(stride, True, own.tolist(), extra) for stride, own in zip(layers, anchors, strict=True))
    taps: dict[str, Tap] = {}
    for level, layer in zip(levels, layers.values(), strict=True):
        channels = np.hsplit(np.arange(len(level.anchors) * edges[-1]).reshape(-1, edges[-1]), edges[:-1])
        parts = zip((level.box, level.objectness, level.classes, level.extra), channels, strict=True)
        taps |= {name: Tap(layer, tuple(part.ravel().tolist())) for name, part in parts if name}
    task = Detect(Head("anchors", levels))
    if mask_count:
        task, taps[PROTOTYPES] = Segment(Head("anchors", levels, prototypes=PROTOTYPES)), Tap(prototypes)
    return detector("YOLOv5", task, taps, 1280 if max(layers) > 32 else 640)
