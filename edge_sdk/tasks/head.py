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

    @property
    def predictions_per_cell(self) -> int:
        return len(self.anchors) or 1


class Head(Struct, frozen=True):
    coding: BoxCoding
    levels: Annotated[tuple[Level, ...], Meta(min_length=1)]
    nms: bool = True

    @property
    def score_outputs(self) -> list[str]:
        return [name for level in self.levels for name in (level.classes, level.objectness) if name]
