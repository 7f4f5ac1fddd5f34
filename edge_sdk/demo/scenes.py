"""Seeded scenes of shapes on cluttered backgrounds, with exact labels."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import yaml

from edge_sdk.core.results import Detections, box_iou
from edge_sdk.media.images import write_image

NAMES = ("circle", "square", "triangle", "cross")
LARGE_OBJECTS = (0.1, 0.36)

_ASPECT_RATIOS = (1.0, 4 / 3, 3 / 2, 16 / 9, 3 / 4)
_MIN_CONTRAST = 60  # grey levels between a shape and the ground under it
_SUBPIXEL_BITS = 4


class Scene(NamedTuple):
    image: np.ndarray  # (height, width, 3) uint8, BGR
    xyxy: np.ndarray  # (n, 4) float32
    class_id: np.ndarray  # (n,) int64, indices into NAMES

    @property
    def truth(self) -> Detections:
        return Detections(self.xyxy, np.ones(len(self.xyxy)), self.class_id)


def make_scene(
    seed: int,
    size: int | tuple[int, int] = 256,
    object_size: tuple[float, float] = LARGE_OBJECTS,
    max_objects: int = 6,
) -> Scene:
    """One scene with at least one shape.

    `size` is (height, width), or the long side of a frame whose aspect ratio the seed picks.
    `object_size` is the range of a shape's diameter, as a share of the long side.
    """
    random = np.random.default_rng(seed)
    height, width = _frame_size(random, size) if isinstance(size, int) else size
    image = _background(random, height, width)
    boxes = np.empty((0, 4), np.float32)
    class_ids = []
    for _ in range(random.integers((max_objects + 1) // 2, max_objects + 1)):
        class_id = int(random.integers(len(NAMES)))
        radius = min(random.uniform(*object_size) * max(height, width), height, width) / 2
        centre = random.uniform((radius, radius), (width - radius, height - radius))
        corners = centre + radius * _outline(NAMES[class_id], random.uniform(-0.3, 0.3))
        box = np.concatenate([corners.min(axis=0), corners.max(axis=0)]).astype(np.float32)
        if not box_iou(box, boxes).any():
            _paint(random, image, corners)
            boxes = np.vstack([boxes, box])
            class_ids.append(class_id)
    grain = random.integers(0, random.integers(2, 24), image.shape, np.uint8)
    return Scene(cv2.add(image, grain), boxes, np.array(class_ids, np.int64))


def write_dataset(
    folder: Path,
    train: int = 32,
    val: int = 16,
    *,
    size: int | tuple[int, int] = 256,
    object_size: tuple[float, float] = LARGE_OBJECTS,
    max_objects: int = 6,
    seed: int = 0,
) -> Path:
    """Write `images/{train,val}` and `labels/{train,val}` in YOLO's format, and return the path of `data.yaml`."""
    for split, seeds in (("train", range(seed, seed + train)), ("val", range(seed + train, seed + train + val))):
        images, labels = folder / "images" / split, folder / "labels" / split
        images.mkdir(parents=True, exist_ok=True)
        labels.mkdir(parents=True, exist_ok=True)
        for index, scene_seed in enumerate(seeds):
            scene = make_scene(scene_seed, size, object_size, max_objects)
            write_image(images / f"{index:05}.png", scene.image)
            (labels / f"{index:05}.txt").write_text(_yolo_labels(scene))
    description = folder / "data.yaml"
    description.write_text(yaml.safe_dump({"train": "images/train", "val": "images/val", "names": list(NAMES)}))
    return description


def _frame_size(random: np.random.Generator, long_side: int) -> tuple[int, int]:
    ratio = random.choice(_ASPECT_RATIOS)
    return round(long_side / max(ratio, 1)), round(long_side * min(ratio, 1))


def _background(random: np.random.Generator, height: int, width: int) -> np.ndarray:
    """Smooth patches of colour, crossed by lines and arcs."""
    patches = random.integers(20, 220, (*random.integers(2, 7, 2), 3), np.uint8)
    image = cv2.resize(patches, (width, height), interpolation=cv2.INTER_CUBIC)
    for _ in range(random.integers(3, 10)):
        start, end, centre = random.integers(0, (width, height), (3, 2)).tolist()
        line_colour, arc_colour = random.integers(0, 256, (2, 3)).tolist()
        cv2.line(image, start, end, line_colour, int(random.integers(1, 3)), cv2.LINE_AA)
        axes = random.integers(2, max(height, width) // 4 + 3, 2).tolist()
        cv2.ellipse(image, centre, axes, random.uniform(0, 360), 0, random.uniform(60, 200), arc_colour, 1, cv2.LINE_AA)
    return image


def _outline(name: str, turn: float) -> np.ndarray:
    """The corners of a shape inside the unit circle, turned by `turn` radians."""
    if name == "cross":
        arm = np.array([0.95 - 0.3j, 0.95 + 0.3j, 0.3 + 0.3j])
        points = np.concatenate([arm * 1j**quarter for quarter in range(4)])
    else:
        sides = {"circle": 48, "square": 4, "triangle": 3}[name]
        points = 1j * np.exp(2j * np.pi * (np.arange(sides) + 0.5) / sides)
    points = points * np.exp(1j * turn)
    return np.stack([points.real, points.imag], axis=1)


def _paint(random: np.random.Generator, image: np.ndarray, corners: np.ndarray) -> None:
    column, row = corners.mean(axis=0).astype(int)
    colour = random.integers(0, 256, 3)
    while np.abs(colour - image[row, column]).mean() < _MIN_CONTRAST:
        colour = random.integers(0, 256, 3)
    # OpenCV puts pixel centres on whole numbers; boxes put pixel edges there.
    points = np.round((corners - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
    cv2.fillPoly(image, [points], colour.tolist(), cv2.LINE_AA, _SUBPIXEL_BITS)


def _yolo_labels(scene: Scene) -> str:
    height, width = scene.image.shape[:2]
    low, high = scene.xyxy[:, :2], scene.xyxy[:, 2:]
    rows = np.hstack([(low + high) / 2, high - low]) / (width, height, width, height)
    return "".join(
        f"{class_id} {x:.6f} {y:.6f} {w:.6f} {h:.6f}\n"
        for class_id, (x, y, w, h) in zip(scene.class_id, rows, strict=True)
    )
