"""Boxes, and what the tasks that add something to each box share. Only the few cells that pass are decoded."""

from collections import Counter
from typing import Any, ClassVar, NamedTuple

import numpy as np

from edge_sdk.core.letterbox import Geometry
from edge_sdk.core.results import Detections, agreement
from edge_sdk.core.tensors import Outputs
from edge_sdk.tasks.base import Distortion, Limits, Names, Shapes, Task, rounded
from edge_sdk.tasks.box_codings import BOX_CODINGS
from edge_sdk.tasks.drawing import Pen
from edge_sdk.tasks.head import Head, Level
from edge_sdk.tasks.nms import suppress
from edge_sdk.tasks.noise import Likeliest, ShapeErrors, likeliest, score_errors, side_errors
from edge_sdk.tasks.scoring.objects import BoxMap
from edge_sdk.tasks.slots import Slots, class_scores, gather, passing_slots

MAX_CANDIDATES = 30_000


class Located(NamedTuple):
    """Predictions' shapes, in input pixels."""

    xyxy: np.ndarray
    extra: np.ndarray  # a row for each, with the values that the model's own decoded table has after the scores


class Detect(Task):
    name = "detect"
    needs_head = True
    metric = BoxMap()
    unit = "mAP50-95 points"
    # For each unit of mean squared error in score logits and in box sides. `benchmarks/loss_estimate.py` fits them.
    points_per_error: ClassVar[tuple[float, ...]] = (1.8, 1100.0)
    head: Head

    def fault(self, shapes: Shapes) -> str | None:
        return "`head` has outputs that boxes do not use" if any(level.extra for level in self.head.levels) else None

    def class_count(self, shapes: Shapes) -> int:
        level = self.head.levels[0]
        return shapes[level.classes][1] // level.predictions_per_cell

    def describe(self, class_count: int) -> str:
        return f"{class_count} class{'es' * (class_count != 1)}, {'with' if self.head.nms else 'no'} NMS"

    def decode(self, outputs: Outputs, limits: Limits) -> Detections:
        xyxy, extra, confidence, class_id = self._candidates(outputs, limits.conf)
        kept = np.argsort(-confidence, kind="stable")[:MAX_CANDIDATES]
        if self.head.nms:
            kept = kept[self._suppress(Located(xyxy[kept], extra[kept]), class_id[kept], limits)]
        kept = kept[: limits.max_det]
        found = Detections(xyxy[kept], confidence[kept], class_id[kept])
        return self._complete(found, extra[kept], outputs, limits)

    def locate(self, outputs: Outputs, level: Level, slots: Slots) -> Located:
        wanted: np.ndarray = np.zeros(outputs[level.classes].shape[2:], bool)
        wanted.ravel()[slots.cell] = True
        outputs.fill(level.box, wanted)
        cell_xy = np.stack(np.divmod(slots.cell, wanted.shape[1])[::-1], axis=1).astype(np.float32)
        xyxy = BOX_CODINGS[self.head.coding](gather(outputs[level.box], level, slots), cell_xy, level, slots)
        extra = gather(outputs[level.extra], level, slots) if level.extra else xyxy[:, :0]
        return self._decode_extra(Located(xyxy, extra), cell_xy, level.stride)

    def to_frame(self, result: Detections, geometry: Geometry) -> Detections:
        return Detections(geometry.to_frame(result.xyxy), result.confidence, result.class_id)

    def distortion(self, reference: Outputs) -> Distortion:
        """Of the float model's likeliest predictions, weighted by their confidence."""
        levels = likeliest(reference, self.head)
        weight = float(sum(each.confidence.sum() for each in levels))
        shapes = [self._shape_errors(self.locate(reference, *each[:2]), reference) for each in levels]

        def errors_on(outputs: Outputs, expected: Likeliest, shape_errors: ShapeErrors) -> np.ndarray:
            found = self.locate(outputs, expected.level, expected.slots)
            return np.stack([score_errors(expected, outputs), *shape_errors(found, outputs)]) @ expected.confidence

        def errors(outputs: Outputs) -> np.ndarray:
            each = (errors_on(outputs, *pair) for pair in zip(levels, shapes, strict=True))
            return sum(each, np.zeros(len(self.points_per_error))) / max(weight, 1e-30)

        return Distortion(weight, errors)

    def agreement(self, expected: Detections, found: Detections) -> np.ndarray:
        return agreement(expected, found)

    def draw(self, frame: np.ndarray, result: Detections, names: Names) -> np.ndarray:
        """The most confident on top, and labels above all shapes."""
        pen, order = Pen(frame, names), range(len(result))[::-1]
        for index in order:
            self._draw_shape(pen, result, index)
        for index in order:
            pen.label(int(result.class_id[index]), result.confidence[index], *map(round, result.xyxy[index, :2]))
        return pen.picture

    def to_json(self, result: Detections, names: Names) -> dict[str, Any]:
        rows = zip(rounded(result.xyxy), rounded(result.confidence, 4), result.class_id.tolist(), strict=True)
        objects = [
            {"xyxy": xyxy, "confidence": score, "class_id": number, "name": names[number]} | self._fields(result, index)
            for index, (xyxy, score, number) in enumerate(rows)
        ]
        return {"detections": objects}

    def to_text(self, result: Detections, names: Names) -> str:
        counts = Counter(result.class_id.tolist())
        return ", ".join(f"{count} {names[number]}" for number, count in counts.items()) or "nothing"

    def _candidates(self, outputs: Outputs, conf: float) -> tuple[np.ndarray, ...]:
        """`Located`, confidence and class of every prediction that scores above `conf`."""
        parts: list[tuple[np.ndarray, ...]] = []
        for level in self.head.levels:
            slots = passing_slots(outputs, level, conf)
            if parts and not slots.cell.size:
                continue
            scores = class_scores(outputs, level, slots)
            # A one-to-one head reports each class that passes, as its own top-k does. Others report the best.
            rows, class_id = (np.arange(len(scores)), scores.argmax(1)) if self.head.nms else np.nonzero(scores > conf)
            keep = scores[rows, class_id] > conf
            rows, class_id = rows[keep], class_id[keep]
            located = self.locate(outputs, level, Slots(slots.anchor[rows], slots.cell[rows]))
            parts.append((*located, scores[rows, class_id], class_id))
        return tuple(map(np.concatenate, zip(*parts, strict=True)))

    # The steps that a task with something beside each box replaces.

    def _decode_extra(self, located: Located, cell_xy: np.ndarray, stride: int) -> Located:
        return located

    def _suppress(self, ranked: Located, class_id: np.ndarray, limits: Limits) -> np.ndarray:
        return suppress(ranked.xyxy, class_id, limits.iou, limits.max_det)

    def _complete(self, found: Detections, extra: np.ndarray, outputs: Outputs, limits: Limits) -> Detections:
        return found

    def _shape_errors(self, expected: Located, reference: Outputs) -> ShapeErrors:
        return lambda found, outputs: [side_errors(expected.xyxy, found.xyxy - expected.xyxy)]

    def _draw_shape(self, pen: Pen, found: Detections, index: int) -> None:
        pen.lines(int(found.class_id[index]), found.xyxy[index][[[0, 1], [2, 1], [2, 3], [0, 3]],], closed=True)

    def _fields(self, found: Detections, index: int) -> dict[str, Any]:
        return {}
