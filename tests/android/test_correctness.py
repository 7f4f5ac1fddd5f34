import numpy as np
import pytest
from msgspec.structs import replace

import edge_sdk
from edge_sdk.benchmarking.android.correctness import THRESHOLDS, Reference
from edge_sdk.benchmarking.android.protocol import Box
from edge_sdk.bundle.reading import open_bundle
from tests.android.support import check_of, photos


@pytest.fixture(scope="module")
def case(demo_bundle, scenes):
    """The host's reference, and what a flawless phone would report."""
    bundle, (frame,) = demo_bundle("onnx"), photos(scenes.parent, 1)
    detector = edge_sdk.load(bundle, threads=1)
    found = detector(frame, conf=THRESHOLDS.conf)
    outputs = detector.engine.run(detector.preprocess(frame)[0])
    return Reference(open_bundle(bundle), frame), check_of(found, outputs)


def _boxes(check, change):
    return replace(check, detections=[change(box) for box in check.detections])


@pytest.mark.parametrize(
    ("fault", "wrong"),
    [
        (lambda check: _boxes(check, lambda box: replace(box, confidence=box.confidence * 0.9)), False),
        (lambda check: _boxes(check, lambda box: replace(box, xyxy=box.xyxy + 200)), True),
        (lambda check: _boxes(check, lambda box: replace(box, class_id=box.class_id + 1)), True),
        (lambda check: replace(check, detections=[]), True),
        (lambda check: replace(check, detections=[*check.detections, *[Box((0, 0, 2, 2), 0.9, 0)] * 5]), True),
        (lambda check: replace(check, outputs={name: np.zeros_like(x) for name, x in check.outputs.items()}), True),
        (lambda check: replace(check, outputs={}), True),
    ],
)
def test_faults_are_told_from_rounding(case, fault, wrong):
    reference, check = case
    assert reference.judge(fault(check)).wrong == wrong
