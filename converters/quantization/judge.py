"""What a plan costs of the accuracy budget, and the range in which its true loss lies."""

import heapq
import math
from collections.abc import Iterable

import numpy as np

from edge_sdk.bundle.manifest import Accuracy
from edge_sdk.converters.quantization.loss import LossEstimate, MeasuredLoss
from edge_sdk.converters.quantization.material import Material
from edge_sdk.converters.workbench import Workbench
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.tensors import Outputs, Run
from edge_sdk.datasets.names import match_classes
from edge_sdk.tasks import Task

# The true loss can be well above an estimate, so that gets only a share of the budget: less, the thinner the evidence.
_SHARE_WITHOUT_DOUBT, _SHARE_IN_FULL_DOUBT = 0.4, 0.3
# A model that shows none of its objects may be a sure one, with tight boxes to lose.
_TIGHTNESS_IN_FULL_DOUBT = 2.0
_GENERATED_IMAGES = 24
_RANKING_IMAGES = 5
_LOWEST_TELLING_MAP = 5.0  # a model that scores less has next to nothing to lose on those labels
_ENOUGH_LABELS = 200
# On about a hundred images, near-equal models differ by chance. These times the root of the estimate hold the gains and
# losses that `benchmarks/poor_folders.py` has shown.
_CHANCE_GAIN, _CHANCE_LOSS = 2.4, 1.6
_UNDERESTIMATE = 1.25  # by which the loss on other pictures can exceed that on the held-out ones, chance aside


class Judge:
    def __init__(self, material: Material, reference: Run, bench: Workbench) -> None:
        task = bench.task
        self._evidence = evidence = material.evidence
        self._has_score = bool(bench.names)  # raw tensors have no test on which chance could show
        least_tightness = _TIGHTNESS_IN_FULL_DOUBT**evidence.doubt
        self._own = own = LossEstimate(material.held_out, reference, task, least_tightness)
        self._generated = None
        self._panels = [(own, 1.0)]
        if evidence.need_for_generated:
            pictures = _busiest(material.generated_for_judging(), reference, task)
            self._generated = LossEstimate(pictures, reference, task, max(least_tightness, own.tightness))
            # Errors where the model detects nothing cost no mAP.
            self._panels = [(own, 1.0)] * own.has_results + [(self._generated, evidence.need_for_generated)]
        self._share = _SHARE_WITHOUT_DOUBT + (_SHARE_IN_FULL_DOUBT - _SHARE_WITHOUT_DOUBT) * evidence.doubt
        self._labels, self._unfit_labels = None, None
        if (labelled := material.sample.labelled) and task.head:
            match_classes(bench.names, labelled)  # another model's dataset is a mistake, and is refused
            try:
                class_map = task.match_labels(labelled, bench.names, bench.graph.output_shapes)
            except EdgeError as error:
                self._unfit_labels = error.cause
            else:
                self._labels = MeasuredLoss(labelled, class_map, bench, reference)
        self._measured = self._labels if self._labels and self._labels.float_map >= _LOWEST_TELLING_MAP else None

    @property
    def is_like_the_fitted_cases(self) -> bool:
        """Whether the loss is estimated, for a model and pictures like those that the estimate was fitted on."""
        return self._measured is None and self._generated is None and self._own.tightness == 1

    def cost(self, run: Run) -> float:
        """The points that this plan takes of the budget."""
        if self._measured is None:
            return self._estimate(run) / self._share
        measured = self._measured.drop(run)
        # A handful of labels can miss any damage.
        return measured if self._measured.labels >= _ENOUGH_LABELS else max(measured, self._estimate(run))

    def quick_cost(self, run: Run) -> float:
        """Only good for ranking."""
        return sum(weight * panel.drop(run, panel.busiest(_RANKING_IMAGES)) for panel, weight in self._panels)

    def accuracy(self, run: Run, max_drop: float) -> Accuracy:
        estimate = self._estimate(run)
        noise = math.sqrt(estimate) * self._has_score
        if self._measured:
            drop, images = self._measured.drop(run), self._measured.images
            most = max(drop, estimate)
        else:
            drop, images = estimate, len(self._own.images)
            most = estimate * (_UNDERESTIMATE + self._evidence.doubt)
        low, high = min(drop, 0) - _CHANCE_GAIN * noise, most + _CHANCE_LOSS * noise
        return Accuracy(
            round(drop, 3),
            max_drop,
            self._measured is not None,
            images,
            (math.floor(10 * low) / 10, math.ceil(10 * high) / 10),
            len(self._generated.images) if self._generated else 0,
            round(self._labels.float_map, 2) if self._labels else None,
        )

    def agreement(self, run: Run) -> float | None:
        return self._own.agreement(run)

    def notes(self) -> list[str]:
        notes = []
        if faults := self._evidence.faults:
            listed = " and ".join(filter(None, (", ".join(faults[:-1]), faults[-1])))
            notes.append(
                f"The calibration pictures {listed}, so generated ones were added and the ranges widened. "
                "Varied pictures of the model's objects let more layers go to int8."
            )
        if self._unfit_labels:
            notes.append(f"The loss is estimated, since the dataset cannot measure it: {self._unfit_labels}.")
        if self._labels and not self._measured:
            notes.append(
                f"In float the model scores {self._labels.float_map:.1f} mAP on the labels, too little to show a loss. "
                "Check that they are this model's classes, in its order, and check --pixels."
            )
        return notes

    def _estimate(self, run: Run) -> float:
        return max(weight * panel.drop(run) for panel, weight in self._panels)


def _busiest(pictures: Iterable[np.ndarray], reference: Run, task: Task) -> list[np.ndarray]:
    """Those on which the model fires most."""
    return heapq.nlargest(
        _GENERATED_IMAGES, pictures, lambda pixels: task.distortion(Outputs(reference(pixels))).weight
    )
