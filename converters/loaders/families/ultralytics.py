"""Ultralytics' heads, YOLOv8 to YOLO26, and the forks that share them."""

from collections.abc import Iterator
from itertools import permutations
from typing import Any

from edge_sdk.converters.loaders.families.base import Reading, Tap, detector, has_parts, make_level
from edge_sdk.converters.loaders.families.graph_ends import GraphEnds
from edge_sdk.tasks.detect import Detect
from edge_sdk.tasks.head import Head


def in_module(network: Any, head: Any, nms_free: bool, place: object) -> Iterator[Reading]:
    if not has_parts(head, "reg_max", "stride", "cv2", "cv3"):
        return
    # Fusing an end-to-end model, as its trainer may, leaves only the one-to-one head.
    one_to_one = getattr(head, "one2one_cv2", None) is not None and (nms_free or head.cv2 is None)
    if one_to_one:
        head._end2end = True  # where it was switched off, some Ultralytics releases skip that head
    # YOLOv9 trains with one or two auxiliary heads, which come before its main one.
    pairs = [("one2one_cv2", "one2one_cv3")] if one_to_one else [("cv6", "cv7"), ("cv4", "cv5"), ("cv2", "cv3")]
    for branches in ([getattr(head, name, None) or () for name in pair] for pair in pairs):
        if all(len(branch) == len(head.stride) for branch in branches):
            yield _reading(dict(zip(map(int, head.stride), zip(*branches, strict=True), strict=True)), not one_to_one)


def in_graph(ends: GraphEnds) -> Iterator[Reading]:
    if not ends.has_branches(2):
        return
    nms = "TopK" not in ends.decoding_ops or "NonMaxSuppression" in ends.decoding_ops
    for order in permutations(range(2)):
        if not any(ends.width(nodes[order[0]]) % 4 for nodes in ends.scales.values()):
            branches = {stride: [nodes[index].name for index in order] for stride, nodes in ends.scales.items()}
            yield from filter(ends.confirm, [_reading(branches, nms)])


def _reading(branches: dict[int, Any], nms: bool) -> Reading:
    """For each stride, `branches` has the source of its boxes and that of its classes."""
    levels = tuple(map(make_level, branches))
    taps: dict[str, Tap] = {}
    for level, (box, classes) in zip(levels, branches.values(), strict=True):
        taps |= {level.box: Tap(box), level.classes: Tap(classes)}
    return detector("YOLOv8", Detect(Head("distances", levels, nms)), taps)
