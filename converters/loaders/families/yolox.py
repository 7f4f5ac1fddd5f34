"""YOLOX's head."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from edge_sdk.converters.loaders.families.base import Reading, Tap, detector, has_parts, make_level
from edge_sdk.converters.loaders.families.decoding import holds_the_logits
from edge_sdk.converters.loaders.families.graph_ends import GraphEnds
from edge_sdk.tasks.detect import Detect
from edge_sdk.tasks.head import Head


def in_module(network: Any, head: Any, nms_free: bool, place: object) -> Iterator[Reading]:
    if not has_parts(head, "reg_preds", "obj_preds", "cls_preds"):
        return
    strides = getattr(head, "strides", None) or [8 << index for index in range(len(head.cls_preds))]
    branches = zip(head.reg_preds, head.obj_preds, head.cls_preds, strict=True)
    side = 416 if head.cls_preds[0].in_channels < 128 else 640  # Nano and Tiny are trained smaller
    yield _reading(dict(zip(map(int, strides), branches, strict=True)), side)


def in_graph(ends: GraphEnds) -> Iterator[Reading]:
    if ends.table is None or ends.prototypes or not ends.has_branches(3):
        return
    branches = {}
    for stride, nodes in ends.scales.items():
        # Boxes and objectness share their features.
        shared = [node for node in nodes if sum(other.inputs == node.inputs for other in nodes) == 2]
        by_width = {ends.width(node): node.name for node in shared}
        if by_width.keys() != {1, 4}:
            return
        branches[stride] = (by_width[4], by_width[1], *(node.name for node in nodes if node not in shared))
    reading = _reading(branches)
    offsets = np.concatenate([ends.values[box][0].reshape(4, -1).T for box, *_ in branches.values()])
    is_raw = holds_the_logits(reading.pick(ends.values), reading.task, [ends.table])
    if is_raw and np.allclose(ends.table[0, :, :4], offsets, atol=1e-3):
        yield reading.undecoded()
    elif ends.confirm(reading):
        yield reading


def _reading(branches: dict[int, Any], side: int = 640) -> Reading:
    levels = tuple(make_level(stride, objectness=True) for stride in branches)
    taps: dict[str, Tap] = {}
    for level, (box, objectness, classes) in zip(levels, branches.values(), strict=True):
        taps |= {level.box: Tap(box), str(level.objectness): Tap(objectness), level.classes: Tap(classes)}
    return detector("YOLOX", Detect(Head("yolox", levels)), taps, side, "bgr255", placement="corner")
