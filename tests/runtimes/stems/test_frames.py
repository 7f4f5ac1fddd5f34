import numpy as np
import pytest

from edge_sdk import EdgeError
from edge_sdk.runtimes.stems import Frame
from edge_sdk.runtimes.stems.gpu import widen


def zeros(*shape):
    return np.zeros(shape, np.uint8)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (Frame(zeros(4, 4, 3), "yuyv"), "not a pixel format"),
        (Frame(np.zeros((4, 4, 3))), "not a uint8 array"),
        (Frame(b"\0" * 24, "nv21"), "not a uint8 array"),
        (Frame(zeros(0, 4, 3)), "empty"),
        (Frame(zeros(4, 4, 4)), "shape of a bgr frame"),
        (Frame(zeros(4, 4, 3), "rgba"), "shape of a rgba frame"),
        (Frame(zeros(4, 4, 3), chroma=zeros(2, 2, 2)), "shape of a bgr frame"),
        (Frame(zeros(4, 4), "nv12"), "shape of a nv12 frame"),
        (Frame(zeros(6, 5), "nv21"), "shape of a nv21 frame"),
        (Frame(zeros(5, 5), "nv12", zeros(2, 2, 2)), "shape of a nv12 frame"),
    ],
)
def test_a_frame_that_a_kernel_would_misread_is_refused(frame, cause):
    with pytest.raises(EdgeError, match=cause):
        frame.planes()


@pytest.mark.parametrize("shape", [(1, 1, 1), (4, 1, 1), (1, 1, 4), (3, 1, 1), (31, 32, 32)])
def test_widening_is_exact_even_for_shapes_that_opencv_takes_for_scalars(shape):
    halves = np.arange(np.prod(shape), dtype=np.uint16)[::-1].copy().view(np.float16).reshape(shape)
    np.testing.assert_array_equal(widen(halves), halves.astype(np.float32), strict=True)
