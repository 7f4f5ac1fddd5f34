"""Every image, however it arrives, becomes an upright uint8 BGR array here."""

import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import cv2
import numpy as np

from edge_sdk.core.errors import EdgeError, is_out_of_memory, refuse_address
from edge_sdk.core.paths import find_files
from edge_sdk.media.containers import is_video

if TYPE_CHECKING:
    from PIL.Image import Image

ImageLike: TypeAlias = "np.ndarray | str | os.PathLike[str] | Image"

WRITTEN_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff"})
# OpenCV cannot read HEIC, but a phone's photos must be reported rather than passed over.
IMAGE_SUFFIXES = WRITTEN_SUFFIXES | {".jfif", ".ppm", ".pgm", ".avif", ".jp2", ".mpo", ".heic", ".heif"}
# AVIF keeps its rotation and mirroring outside EXIF, in boxes that OpenCV ignores.
_TURNED_AVIF = re.compile(rb"....ftypavi.*\0\0\0\t(irot[\1-\3]|imir)", re.DOTALL)
_LONGEST_SIDES = {".jpg": 65_500, ".jpeg": 65_500, ".webp": 16_383, ".png": 1_000_000}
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
    advice = "Save it again as JPEG or PNG."
    refuse_address(path)
    try:
        if is_video(path) and path.exists():
            next_step = "Give a picture. Videos are for edge-run, and for `stream` through edge_sdk.video.Video."
            raise EdgeError(path, "this is a video", next_step)
        content = np.fromfile(path, np.uint8)  # `imread` cannot open non-ASCII paths on Windows
        image = cv2.imdecode(content, cv2.IMREAD_COLOR)
    except OSError as error:
        raise EdgeError(path, f"the image cannot be opened ({error.strerror})", "Check the path.") from error
    except (cv2.error, MemoryError) as error:
        if is_out_of_memory(error):
            raise EdgeError(path, "there is not enough memory to decode this image", "Scale it down.") from error
        if "CV_IO_MAX_IMAGE" in str(error):
            raise EdgeError(path, "the image is larger than the limit of 2^30 pixels", "Scale it down.") from error
        image = None
    if image is None:
        raise EdgeError(path, "the file is damaged, not an image, or in a format such as HEIC or float TIFF", advice)
    if _TURNED_AVIF.match(content[:4096].tobytes()):
        raise EdgeError(path, "the rotation of an AVIF file cannot be applied", advice)
    return image


def fits_format(path: Path, image: np.ndarray) -> bool:
    return max(image.shape[:2]) <= _LONGEST_SIDES.get(path.suffix.lower(), sys.maxsize)


def write_image(path: Path, image: np.ndarray) -> None:
    if not fits_format(path, image):
        cause = f"a {path.suffix} file holds at most {_LONGEST_SIDES[path.suffix.lower()]} pixels a side"
        raise EdgeError(path, cause, "Scale the picture down, or use TIFF.")
    encoded, content = cv2.imencode(path.suffix, image)
    if not encoded:
        raise EdgeError(path, "the picture cannot be encoded", "Check the free memory, or scale it down.")
    path.write_bytes(content.data)


def find_images(folder: Path) -> list[Path]:
    return find_files(folder, IMAGE_SUFFIXES)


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
