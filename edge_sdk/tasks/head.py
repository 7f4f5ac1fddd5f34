"""Which outputs of a network hold what, as a manifest states it."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from edge_sdk.core.letterbox import Side

BoxCoding = Literal["distances", "anchors", "yolox"]


class Level(Struct, frozen=True):
    """One scale of a detection head: the names of its output tensors, all of them logits."""

    stride: Side
    box: str
    classes: str
    objectness: str | None = None
    anchors: tuple[tuple[float, float], ...] = ()  # width and height in input pixels
    extra: str | None = None  # what the task adds to each box: mask coefficients, keypoints or an angle

    @property
    def predictions_per_cell(self) -> int:
        return len(self.anchors) or 1


class Head(Struct, frozen=True):
    coding: BoxCoding
    levels: Annotated[tuple[Level, ...], Meta(min_length=1)]
    nms: bool = True
    extra_coding: str | None = None  # a key of the task's own table
    keypoint_values: Literal[2, 3] | None = None  # x and y, and perhaps a confidence
    prototypes: str | None = None  # the maps that mask coefficients weigh

    @property
    def score_outputs(self) -> list[str]:
        return [name for level in self.levels for name in (level.classes, level.objectness) if name]

    @property
    def outputs(self) -> list[str]:
        others = [name for level in self.levels for name in (level.box, level.extra)]
        return [*self.score_outputs, *filter(None, (*others, self.prototypes))]
