"""Every image, however it arrives, becomes an upright uint8 BGR array here."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import cv2
import numpy as np

from edge_sdk.errors import EdgeError

if TYPE_CHECKING:
    from PIL.Image import Image

ImageLike: TypeAlias = "np.ndarray | str | os.PathLike[str] | Image"

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm"})
_TO_BGR = {1: cv2.COLOR_GRAY2BGR, 4: cv2.COLOR_BGRA2BGR}


def as_bgr(image: ImageLike) -> np.ndarray:
    if isinstance(image, np.ndarray):
        return _from_array(image)
    if isinstance(image, str | os.PathLike):
        return read_image(Path(image))
    if hasattr(image, "getexif"):
        return _from_pil(image)
    raise EdgeError(
        "image", f"{type(image).__name__} is not an image", "Give a uint8 BGR array, a file's path or a PIL image."
    )


def read_image(path: Path) -> np.ndarray:
    try:
        # `imread` cannot open non-ASCII paths on Windows.
        image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
    except OSError as error:
        raise EdgeError(path, f"the image cannot be opened ({error.strerror})", "Check the path.") from error
    except cv2.error as error:
        if "CV_IO_MAX_IMAGE" in str(error):
            raise EdgeError(path, "the image is larger than the limit of 2^30 pixels", "Scale it down.") from error
        image = None
    if image is None:
        raise EdgeError(path, "the file is damaged or not an image", "Save it again as JPEG or PNG.")
    return image


def write_image(path: Path, image: np.ndarray) -> None:
    path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())


def find_files(folder: Path, suffixes: frozenset[str] = IMAGE_SUFFIXES) -> list[Path]:
    """The matching files at any depth, in a stable order, without hidden ones such as macOS's `._photo.jpg`."""
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in files if not name.startswith(".")]
    return sorted(path for path in found if path.suffix.lower() in suffixes)


def _from_array(array: np.ndarray) -> np.ndarray:
    if array.dtype != np.uint8:
        raise EdgeError("image", f"the array holds {array.dtype}", "Give uint8 pixels from 0 to 255, in BGR order.")
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.ndim not in (2, 3) or channels not in (1, 3, 4) or array.size == 0:
        raise EdgeError(
            "image", f"the array's shape is {array.shape}", "Give one image as (height, width, 3), channels last."
        )
    return array if channels == 3 else cv2.cvtColor(array, _TO_BGR[channels])


def _from_pil(image: "Image") -> np.ndarray:
    from PIL import ImageOps

    upright = ImageOps.exif_transpose(image)
    if upright.mode.startswith("I"):  # `convert` would clip 16-bit gray to white
        return _from_array((np.asarray(upright) >> 8).astype(np.uint8))
    return cv2.cvtColor(np.asarray(upright.convert("RGB")), cv2.COLOR_RGB2BGR)
