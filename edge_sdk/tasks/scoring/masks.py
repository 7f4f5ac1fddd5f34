"""Mask mAP."""

import numpy as np

from edge_sdk.core.results import Detections
from edge_sdk.core.run_lengths import changes_of
from edge_sdk.datasets import Sample
from edge_sdk.datasets.shapes import Polygons, Runs, Shape
from edge_sdk.tasks.scoring.average_precision import Comparison, Labels, iou
from edge_sdk.tasks.scoring.objects import ShapeMap, stated_areas
from edge_sdk.tasks.scoring.spans import shared_area, span_area, spans_of


class MaskMap(ShapeMap):
    name = "mask mAP50-95"

    def read(self, shape: Shape) -> Polygons | Runs:
        return shape.outline()

    def compare(self, found: Detections, sample: Sample, height: int, width: int) -> Comparison:
        """Only one predicted mask exists at a time, and only inside its box."""
        assert found.lazy_masks
        truth = [spans_of(self.read(shape), height, width) for shape in sample.shapes]
        true_areas = np.array([span_area(spans) for spans in truth])
        shared, areas = np.zeros((len(found), len(truth))), np.zeros(len(found))
        for index, (left, top, _, _) in enumerate(found.lazy_masks.windows.tolist()):
            mask = found.box_mask(index)
            areas[index] = np.count_nonzero(mask)
            if rivals := np.flatnonzero(sample.class_id == found.class_id[index]).tolist():
                spans = changes_of(mask, left, top, height).reshape(-1, 2)
                shared[index, rivals] = [shared_area(truth[rival], spans) for rival in rivals]
        labels = Labels(sample.class_id, sample.crowd, stated_areas(sample, true_areas, height * width))
        return Comparison(labels, areas, iou(shared, areas, true_areas, sample.crowd))
