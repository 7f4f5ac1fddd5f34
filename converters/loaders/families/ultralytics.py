"""Ultralytics' heads, YOLOv8 to YOLO26, and the forks that share them."""

from collections.abc import Iterator
from itertools import permutations, product
from typing import Any, Literal, NamedTuple

from edge_sdk.converters.loaders.families.base import (
    PROTOTYPES,
    Reading,
    Tap,
    detector,
    ends_in,
    family_pixels,
    has_parts,
    is_from,
    make_level,
)
from edge_sdk.converters.loaders.families.graph_ends import GraphEnds
from edge_sdk.converters.loaders.families.preprocessing import Preprocessing
from edge_sdk.tasks import oriented, pose
from edge_sdk.tasks.detect import Detect
from edge_sdk.tasks.head import Head
from edge_sdk.tasks.segment import Segment


class _Kind(NamedTuple):
    """What a head adds to each box, and how that is written."""

    task: type[Detect] = Detect
    extra: str | None = None
    coding: str | None = None
    keypoint_values: Literal[2, 3] | None = None


_CLASSIFIER = Preprocessing("Ultralytics does", family_pixels("rgb01"))
_MASKS = _Kind(Segment, "coefficients")
_ANGLES = [_Kind(oriented.Oriented, "angles", coding) for coding in oriented.CODINGS]
_KEYPOINTS = [_Kind(pose.Pose, "keypoints", coding, values) for coding in pose.CODINGS for values in (3, 2)]


def in_module(network: Any, head: Any, nms_free: bool, place: object) -> Iterator[Reading]:
    if head is network and ends_in(network, "Classify") and is_from(network, "ultralytics"):
        yield _CLASSIFIER.of_module(network)
    if not has_parts(head, "reg_max", "stride", "cv2", "cv3"):
        return
    # Fusing an end-to-end model, as its trainer may, leaves only the one-to-one head.
    one_to_one = getattr(head, "one2one_cv2", None) is not None and (nms_free or head.cv2 is None)
    if one_to_one:
        head._end2end = True  # where it was switched off, some Ultralytics releases skip that head
    kinds, prefix = _kinds_of(head), "one2one_" * one_to_one
    # YOLOv9 trains with one or two auxiliary heads, which come before its main one.
    choices: list[tuple[str, ...]] = [("cv6", "cv7"), ("cv4", "cv5"), ("cv2", "cv3")]
    if kinds[0].extra:
        choices = [("cv2", "cv3", "cv4_kpts" if hasattr(head, "cv4_kpts") else "cv4")]
    for names, kind in product(choices, kinds):
        branches = [getattr(head, prefix + name, None) or () for name in names]
        if all(len(branch) == len(head.stride) for branch in branches):
            by_stride = dict(zip(map(int, head.stride), zip(*branches, strict=True), strict=True))
            yield _reading(by_stride, not one_to_one, kind, head.proto if kind is _MASKS else None)


def _kinds_of(head: Any) -> list[_Kind]:
    """A head with more than boxes is never read as boxes alone."""
    if hasattr(head, "proto"):
        return [_MASKS]
    if hasattr(head, "kpt_shape"):
        return _KEYPOINTS
    return _ANGLES if hasattr(head, "ne") else [_Kind()]


def in_graph(ends: GraphEnds) -> Iterator[Reading]:
    if ends.logits and (ends.metadata.get("task") == "classify" or (ends.has_yolo_classifier and ends.has_softmax)):
        yield _CLASSIFIER.of_tensor(ends.logits)
    yield from filter(ends.confirm, _candidates(ends))


def _candidates(ends: GraphEnds) -> Iterator[Reading]:
    """Widths can coincide, so each branch is tried in each role."""
    count, kinds = (3, [_MASKS]) if ends.prototypes else (3, _ANGLES + _KEYPOINTS)
    if ends.has_branches(2) and not ends.prototypes:
        count, kinds = 2, [_Kind()]
    if not ends.has_branches(count):
        return
    # Oriented boxes are suppressed with a top-k and plain arithmetic, which only the values tell from a top-k alone.
    may_be_free = "TopK" in ends.decoding_ops and "NonMaxSuppression" not in ends.decoding_ops
    for nms, order, kind in product((False, True) if may_be_free else (True,), permutations(range(count)), kinds):
        branches = {stride: [nodes[index].name for index in order] for stride, nodes in ends.scales.items()}
        yield _reading(branches, nms, kind, ends.prototypes)


def _reading(branches: dict[int, Any], nms: bool, kind: _Kind, prototypes: Any) -> Reading:
    """For each stride, `branches` has the sources of its boxes, its classes and any extra values."""
    levels = tuple(make_level(stride, extra=kind.extra) for stride in branches)
    taps = {
        name: Tap(source)
        for level, sources in zip(levels, branches.values(), strict=True)
        for name, source in zip(filter(None, (level.box, level.classes, level.extra)), sources, strict=True)
    }
    shared = {} if prototypes is None else {PROTOTYPES: Tap(prototypes)}
    head = Head("distances", levels, nms, kind.coding, kind.keypoint_values, next(iter(shared), None))
    return detector("YOLOv8", kind.task(head), taps | shared)
