"""Both kernels of both backends against the one reference."""

import numpy as np
import pytest

from benchmarks.focus_kernels import random_frame
from edge_sdk.runtimes.stems import Frame
from edge_sdk.runtimes.stems.frames import FORMATS
from tests.runtimes.stems.cases import SLICES, SPEC, STEM, VARIANTS, assert_matches


@pytest.mark.parametrize("stage", [SLICES, STEM], ids=["slices", "stem"])
def test_frames_of_any_size_format_and_strides(make_stem, stage):
    stem = make_stem(SPEC, stage)
    for size in [(1, 1), (2, 3), (37, 53), (2160, 3840)]:
        for pixel_format in FORMATS:
            assert_matches(stem, random_frame(*size, pixel_format))
    for index, size in enumerate([(1, 900), (900, 1), *np.random.default_rng(0).integers(1, 300, (6, 2))]):
        assert_matches(stem, random_frame(*size, FORMATS[index % 4], full_range=True))

    pixels = random_frame(60, 80).pixels
    for view in (pixels[::-1, 3:50:2, ::-1], np.asfortranarray(pixels), pixels[5:, 7:]):
        assert_matches(stem, Frame(view))
    assert_matches(stem, Frame(pixels[:, :40, 0], "nv21"))


@pytest.mark.parametrize("variant", VARIANTS)
def test_layouts_channel_counts_and_activations(make_stem, variant):
    stem = make_stem(*VARIANTS[variant])
    assert_matches(stem, random_frame(51, 33))
    assert_matches(stem, random_frame(17, 75, "nv12"))
