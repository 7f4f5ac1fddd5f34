"""The reference against OpenCV and PyTorch."""

import cv2
import numpy as np
import pytest
import torch
from torch.nn import functional

from benchmarks.focus_kernels import random_frame, random_weights
from edge_sdk.core.letterbox import letterbox
from edge_sdk.runtimes.stems import Convolution, Frame
from edge_sdk.runtimes.stems.reference import error_ratio, letterboxed, reference
from tests.runtimes.stems.cases import CORNER, GRAY, SLICES, SPEC, STEM


@pytest.mark.parametrize("spec", [SPEC, CORNER, GRAY])
def test_letterbox_is_the_detectors_before_rounding(spec):
    for size in np.random.default_rng(0).integers(1, 300, (30, 2)):
        frame = random_frame(*size)
        # OpenCV's fixed-point resize errs by under a level, and its gray conversion rounds once more.
        np.testing.assert_allclose(letterboxed(frame, spec), letterbox(frame.pixels, spec)[0], atol=1.5)


@pytest.mark.parametrize(("name", "code"), [("nv12", cv2.COLOR_YUV2BGR_NV12), ("nv21", cv2.COLOR_YUV2BGR_NV21)])
def test_yuv_colours_are_opencvs(name, code):
    luma = np.random.default_rng(0).integers(16, 236, (64, 96), np.uint8)
    for pair in [(90, 200), (240, 16)]:  # flat, since OpenCV does not interpolate chroma
        packed = np.vstack([luma, np.tile(np.uint8(pair), (32, 48))])
        np.testing.assert_allclose(letterboxed(Frame(packed, name), SPEC), cv2.cvtColor(packed, code), atol=1)


def test_full_range_colours_are_jpegs():
    luma = random_frame(64, 96, "nv12").pixels
    chroma = np.full((64, 96, 2), (170, 100), np.uint8)
    expected = cv2.cvtColor(np.dstack([luma, chroma]), cv2.COLOR_YCrCb2BGR)
    np.testing.assert_allclose(letterboxed(Frame(luma, "nv21", chroma[::2, ::2], True), SPEC), expected, atol=1)


def test_rgba_is_reordered_and_alpha_ignored():
    frame = random_frame(20, 30, "rgba")
    bgr = Frame(cv2.cvtColor(frame.pixels, cv2.COLOR_RGBA2BGR))
    np.testing.assert_array_equal(letterboxed(frame, SPEC), letterboxed(bgr, SPEC))


def test_slices_go_down_before_across():
    frame = random_frame(64, 96)
    expected = np.concatenate([frame.pixels[row, column] for row, column in [(0, 0), (1, 0), (0, 1), (1, 1)]])
    np.testing.assert_array_equal(reference(frame, SPEC, SLICES)[:, 0, 0], expected)


@pytest.mark.parametrize("activation", ["silu", "relu", "leaky_relu", "hardswish"])
def test_convolution_is_pytorchs(activation):
    frame, weights = random_frame(37, 53), random_weights()
    canvas = torch.from_numpy(letterboxed(frame, SPEC)).permute(2, 0, 1)
    sums = functional.conv2d(canvas, *(torch.from_numpy(array).double() for array in weights), stride=2, padding=2)
    found = reference(frame, SPEC, Convolution(*weights, activation=activation, negative_slope=0.01))
    np.testing.assert_allclose(found, getattr(functional, activation)(sums), atol=1e-9)


@pytest.mark.parametrize("stage", [SLICES, STEM])
def test_tolerance_allows_fp16_rounding_and_little_more(stage):
    frame = random_frame(37, 53)
    exact = reference(frame, SPEC, stage)
    assert error_ratio(exact.astype(np.float16), frame, SPEC, stage) <= 1
    assert error_ratio(exact * 1.001, frame, SPEC, stage) > 1
    assert error_ratio(exact[:, 1:], frame, SPEC, stage) > 1
