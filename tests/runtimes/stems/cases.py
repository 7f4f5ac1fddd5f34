"""Stems that between them reach every branch of the kernels."""

from benchmarks.focus_kernels import random_weights
from edge_sdk.core.letterbox import Input
from edge_sdk.runtimes.stems import Convolution, Slices
from edge_sdk.runtimes.stems.reference import error_ratio

SPEC = Input(64, 96, fixed=False, stride=32)
CORNER = Input(38, 70, fixed=True, stride=2, placement="corner", pad_value=7)  # no work-group size divides it
GRAY = Input(37, 45, fixed=True, stride=1, channels=1)

SLICES = Slices()
STEM = Convolution(*random_weights())

VARIANTS = {
    "slices-rgb-nhwc": (CORNER, Slices(1 / 255, rgb=True, layout="nhwc")),
    "slices-gray": (GRAY, SLICES),
    "24-hardswish-nhwc": (CORNER, Convolution(*random_weights(24), activation="hardswish", layout="nhwc")),
    "19-leaky-nhwc": (CORNER, Convolution(*random_weights(19, size=2), 2, 0, "leaky_relu", 0.1, "nhwc")),
    "gray-relu": (GRAY, Convolution(*random_weights(33, channels=1), activation="relu")),
    "stride-3": (CORNER, Convolution(*random_weights(5), stride=3, activation="none")),
}


def assert_matches(stem, frame):
    features, _ = stem(frame)
    assert features.dtype == "float32"
    ratio = error_ratio(features, frame, stem.spec, stem.stage, stem.pixel_error)
    assert ratio <= 1, (ratio, frame.format, frame.pixels.shape)
