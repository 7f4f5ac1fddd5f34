"""Instance masks: each box comes with the weights of a few maps that the whole picture shares."""

from dataclasses import replace
from typing import Any

import numpy as np

from edge_sdk.core.letterbox import Geometry
from edge_sdk.core.masks import Masks, pixel_windows, weighted_sum
from edge_sdk.core.results import Detections
from edge_sdk.core.run_lengths import compress, runs_of
from edge_sdk.core.tensors import Outputs
from edge_sdk.tasks.base import Limits, Shapes
from edge_sdk.tasks.detect import Detect, Located
from edge_sdk.tasks.drawing import Pen
from edge_sdk.tasks.noise import ShapeErrors, capped_squares
from edge_sdk.tasks.scoring.masks import MaskMap
from edge_sdk.tasks.slots import sigmoid

_JUDGED_MASKS = 8  # on each level; neighbouring cells give nearly the same one
_MAX_MASK_ERROR = 0.5  # of the IoU; beyond it a mask is simply lost


class Segment(Detect):
    name = "segment"
    metric = MaskMap()
    unit = "points of mask mAP50-95"
    points_per_error = (*Detect.points_per_error, 110.0)  # the last for the square of the IoU that a mask loses

    def fault(self, shapes: Shapes) -> str | None:
        channels = shapes[self.head.prototypes][1] if self.head.prototypes else None
        for level in self.head.levels:
            if not level.extra or shapes[level.extra][1] / level.predictions_per_cell != channels:
                return "each level of `head` needs one mask coefficient for each of its `prototypes`"
        return None

    def describe(self, class_count: int) -> str:
        return f"masks of {super().describe(class_count)}"

    def to_frame(self, result: Detections, geometry: Geometry) -> Detections:
        found, masks = super().to_frame(result, geometry), result.lazy_masks
        assert masks
        windows = pixel_windows(found.xyxy, geometry.frame)
        origin, step = masks.step * geometry.offset, masks.step * geometry.gain
        return replace(found, lazy_masks=replace(masks, windows=windows, size=geometry.frame, origin=origin, step=step))

    def _complete(self, found: Detections, extra: np.ndarray, outputs: Outputs, limits: Limits) -> Detections:
        return replace(found, lazy_masks=self._masks(Located(found.xyxy, extra), outputs, limits.frame_pixel))

    def _masks(self, located: Located, outputs: Outputs, frame_pixel: float = 1.0) -> Masks:
        name, level = str(self.head.prototypes), self.head.levels[0]
        height, width = (side * level.stride for side in outputs[level.classes].shape[2:])
        prototypes = outputs[name][0]
        step = np.array(prototypes.shape[:0:-1]) / (width, height)
        windows = pixel_windows(located.xyxy, (height, width))
        masks = Masks(located.extra, prototypes, windows, (height, width), np.zeros(2), step)
        # In the frame, a window starts up to two input pixels earlier, and its last pixel reaches past the box.
        reach = 1 + frame_pixel / 2
        wanted = np.zeros(prototypes.shape[1:], bool)
        for left, top, right, bottom in masks.cells(windows + np.array([-2, -2, reach, reach])).tolist():
            wanted[top:bottom, left:right] = True
        outputs.fill(name, wanted)
        return masks if len(windows) else replace(masks, prototypes=prototypes[:, :0, :0].copy())

    def _shape_errors(self, expected: Located, reference: Outputs) -> ShapeErrors:
        box_errors, count = super()._shape_errors(expected, reference), len(expected.xyxy)
        every = -(-count // _JUDGED_MASKS)

        def soft_masks(coefficients: np.ndarray, outputs: Outputs) -> list[np.ndarray]:
            masks = self._masks(Located(expected.xyxy[::every], coefficients[::every]), outputs)
            pairs = zip(masks.coefficients, masks.cells(masks.windows), strict=True)
            return [sigmoid(weighted_sum(row, masks.prototypes, cells)) for row, cells in pairs]

        exact = soft_masks(expected.extra, reference)

        def errors(found: Located, outputs: Outputs) -> list[np.ndarray]:
            pairs = zip(exact, soft_masks(found.extra, outputs), strict=True)
            lost = np.array([np.abs(one - other).sum() / (np.maximum(one, other).sum() + 1) for one, other in pairs])
            return [*box_errors(found, outputs), np.repeat(capped_squares(lost, _MAX_MASK_ERROR), every)[:count]]

        return errors

    def _draw_shape(self, pen: Pen, found: Detections, index: int) -> None:
        assert found.lazy_masks
        pen.tint(int(found.class_id[index]), found.box_mask(index), *found.lazy_masks.windows[index, :2])
        super()._draw_shape(pen, found, index)

    def _fields(self, found: Detections, index: int) -> dict[str, Any]:
        assert found.lazy_masks
        (left, top), size = found.lazy_masks.windows[index, :2], found.lazy_masks.size
        return {"mask": {"size": list(size), "counts": compress(runs_of(found.box_mask(index), left, top, size))}}
