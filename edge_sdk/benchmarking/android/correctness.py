"""Whether a phone computes what the host does, for the same bundle and the same pixels."""

from dataclasses import dataclass

import numpy as np

from edge_sdk.benchmarking.android.protocol import Box, Check, Thresholds
from edge_sdk.bundle.reading import Bundle
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.results import Detections, agreement
from edge_sdk.inference.loading import load

# Both sides report weak boxes too, so that a score that only slips past a threshold is not taken for a lost box.
THRESHOLDS = Thresholds(conf=0.1, iou=0.7, max_det=300)
VALUES_PER_OUTPUT = 2000
_CONFIDENT = 0.35
_MIN_IOU = 0.5
_MIN_MATCHED = 0.9
# Of an output's root mean square; a wrong result is near 1. Phones compute in fp16, which moves int8's rounding: a GPU
# that finds every box differs from the CPU by up to 0.2.
_MAX_ERROR = {"fp32": 0.15, "fp16": 0.15, "int8": 0.4}


@dataclass(frozen=True)
class Verdict:
    sentence: str
    wrong: bool = False


def as_detections(boxes: list[Box]) -> Detections:
    return Detections(
        np.array([box.xyxy for box in boxes], np.float32).reshape(-1, 4),
        np.array([box.confidence for box in boxes], np.float32),
        np.array([box.class_id for box in boxes], np.int64),
    )


class Reference:
    """What the host computes for a frame."""

    def __init__(self, bundle: Bundle, frame: np.ndarray) -> None:
        self._refusal: EdgeError | None = None
        self._max_error = _MAX_ERROR[bundle.manifest.precision]
        try:
            detector = load(bundle.path, threads=1)
        except EdgeError as refusal:  # a host need not have every engine that the app has
            self._refusal = refusal
            return
        pixels, geometry = detector.preprocess(frame)
        outputs = detector.engine.run(pixels)
        # The same values as Tensor.java picks.
        self._samples = {name: x.ravel()[:: x.size // VALUES_PER_OUTPUT | 1].copy() for name, x in outputs.items()}
        self._found = detector.postprocess(outputs, geometry, THRESHOLDS.conf, THRESHOLDS.iou, THRESHOLDS.max_det)

    def judge(self, phone: Check) -> Verdict:
        if self._refusal:
            return Verdict(f"The phone's results were not checked, as the host cannot run the bundle. {self._refusal}")
        error = max(_error(values, phone.outputs.get(name, [])) for name, values in self._samples.items())
        finding = f"raw outputs differ by {error:.1%}" if np.isfinite(error) else "outputs are missing or not numbers"
        wrong, advice = error > self._max_error, ""
        if isinstance(self._found, Detections):
            theirs = as_detections(phone.detections)
            kept, real = _matched(self._found, theirs), _matched(theirs, self._found)
            if len(kept) or len(real):
                finding = f"it found {kept.sum()} of the host's {len(kept)} boxes and {(~real).sum()} others; {finding}"
                wrong |= bool(np.concatenate([kept, real]).mean() < _MIN_MATCHED)
            else:
                advice = " Neither found an object: give --images a photo to compare boxes too."
        verb = "disagrees" if wrong else "agrees"
        return Verdict(f"The phone {verb} with the host on the test image: {finding}.{advice}", wrong)


def _matched(one: Detections, other: Detections) -> np.ndarray:
    return agreement(one[one.confidence >= _CONFIDENT], other, _MIN_IOU)


def _error(host: np.ndarray, phone: list[float]) -> float:
    if len(host) != len(phone) or not np.isfinite(phone).all():
        return np.inf
    return float(np.linalg.norm(host - np.array(phone)) / max(float(np.linalg.norm(host)), 1e-9))
