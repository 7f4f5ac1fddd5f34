"""The frames that a benchmark times. They are decoded beforehand, as a camera's would be."""

from pathlib import Path

import cv2
import numpy as np

from edge_sdk.core.errors import EdgeError
from edge_sdk.media.images import find_images, read_image

_MAX_BYTES = 16_000_000  # they count towards peak memory


def load_frames(images: str | None) -> list[np.ndarray]:
    """An image, the first few of a folder, or with None one generated 1280x720 frame."""
    if images is None:
        coarse = np.random.default_rng(0).integers(0, 256, (9, 16, 3), np.uint8)
        return [cv2.resize(coarse, (1280, 720), interpolation=cv2.INTER_CUBIC)]
    frames = []
    for file in find_images(Path(images)) if Path(images).is_dir() else [Path(images)]:
        frames.append(read_image(file))
        if sum(frame.nbytes for frame in frames) >= _MAX_BYTES:
            break
    if not frames:
        raise EdgeError(images, "the folder holds no images", "Give an image, or a folder of JPEG or PNG files.")
    return frames
