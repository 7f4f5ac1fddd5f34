"""Camera frames in the layouts that the kernels read."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from edge_sdk.core.errors import EdgeError

# The kernels number the formats in this order.
PixelFormat = Literal["bgr", "rgba", "nv12", "nv21"]
FORMATS = get_args(PixelFormat)

_SHAPES = {
    "bgr": "(height, width, 3)",
    "rgba": "(height, width, 4)",
    "nv12": "(height * 3 / 2, width), or (height, width) with `chroma` of half that size, rounded up, by 2",
}


@dataclass(frozen=True, eq=False)
class Frame:
    """uint8 pixels with any strides.

    NV12 and NV21 are either one array, as OpenCV holds them, or luma in `pixels` and interleaved pairs in `chroma`.
    They are BT.601, with luma from 16 to 235 unless `full_range` is set.
    """

    pixels: np.ndarray
    format: PixelFormat = "bgr"
    chroma: np.ndarray | None = None
    full_range: bool = False

    def planes(self) -> list[np.ndarray]:
        """Checked views: [(height, width, channels)], or [luma, chroma] as two-dimensional rows of bytes."""
        if self.format not in FORMATS:
            raise EdgeError("frame", f"{self.format!r} is not a pixel format", f"Choose from {', '.join(FORMATS)}.")
        arrays = [self.pixels] if self.chroma is None else [self.pixels, self.chroma]
        if not all(isinstance(array, np.ndarray) and array.dtype == np.uint8 and array.size for array in arrays):
            raise EdgeError("frame", "it is empty or not a uint8 array", "Give uint8 pixels from 0 to 255.")
        pixels, chroma = self.pixels, self.chroma
        if self.format in ("bgr", "rgba"):
            if chroma is None and pixels.shape[2:] == (len(self.format),):
                return [pixels]
        elif pixels.ndim == 2:
            rows, width = pixels.shape
            if chroma is None and rows % 3 == 0 and width % 2 == 0:
                return np.split(pixels, [rows * 2 // 3])
            if chroma is not None and chroma.shape == ((rows + 1) // 2, (width + 1) // 2, 2):
                return [pixels, chroma.reshape(len(chroma), -1)]
        raise EdgeError(
            "frame",
            f"{' with '.join(str(array.shape) for array in arrays)} is not the shape of a {self.format} frame",
            f"Give {_SHAPES.get(self.format, _SHAPES['nv12'])}.",
        )
