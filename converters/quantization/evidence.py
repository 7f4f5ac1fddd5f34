"""How much a calibration folder tells about the pictures that the model will meet."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edge_sdk.core.results import Detections, box_iou

Detect = Callable[[np.ndarray], Detections]

THUMBNAIL_SIDE = 256
_SAME_SCENE_CORRELATION = 0.8
_CONFIDENT = 0.5
_SAME_BOX_IOU = 0.7
# For each measure, the value that tells nothing and the value that is enough. Everyday photographs give about 250 gray
# levels of contrast, 180 of colour and 200 across edges, and 0.9 or more of real objects are found again in a mirror.
_CONTRAST, _COLOUR, _EDGES = (140, 200), (30, 90), (40, 100)
_SCENES, _OBJECTS, _STEADY_SHARE = (2, 16), (2, 16), (0.55, 0.8)


@dataclass(frozen=True)
class Evidence:
    """Each fault of the folder, in words, with its extent from 0 to 1."""

    of_look: dict[str, float]  # relighting the pictures makes up for these
    of_content: dict[str, float]  # nothing fully makes up for these

    @property
    def doubt(self) -> float:
        """How far the folder falls short of showing the model its objects."""
        return max(self.of_content.values())

    @property
    def need_for_generated(self) -> float:
        """How much generated pictures count, from 0 to 1. They count in full from half a fault on."""
        return min(1, 2 * max(self.doubt, *self.of_look.values()))

    @property
    def faults(self) -> list[str]:
        return [fault for fault, extent in (self.of_look | self.of_content).items() if extent > 0]


def assess_pictures(thumbnails: Sequence[np.ndarray], in_colour: bool) -> Evidence:
    contrast, colour, edges = np.quantile([_look(thumbnail) for thumbnail in thumbnails], 0.9, axis=0)
    # A dark picture has little colour and weak edges too, which need no mention of their own.
    brightened = 255 / max(contrast, 1)
    of_look = {
        "are dark or dull": _lack(contrast, _CONTRAST),
        "have little colour": _lack(colour * brightened, _COLOUR) * in_colour,
        "are blurred": _lack(edges * brightened, _EDGES),
    }
    return Evidence(of_look, {"show few scenes": _lack(len(distinct_scenes(thumbnails)), _SCENES)})


def assess_objects(pictures: Sequence[np.ndarray], detect: Detect, class_count: int) -> dict[str, float]:
    """The faults of content in what the float model finds."""
    steady, classes = [], set()
    for index in distinct_scenes(pictures):
        found = detect(pictures[index])
        classes.update(found.class_id.tolist())
        if len(confident := found[found.confidence > _CONFIDENT]):
            steady += _found_in_mirror(confident, pictures[index], detect).tolist()
    faults = {"hold few objects that the model detects": _lack(len(steady), _OBJECTS)}
    if len(steady) <= _OBJECTS[0]:
        return faults
    # A few dozen pictures cannot hold every class of many, and need not: classes share most of their features.
    enough_classes = math.ceil(min(0.75 * class_count, 1.5 * math.sqrt(class_count)))
    return faults | {
        "hold few of its classes": _lack(len(classes), (0, enough_classes)),
        "seem to be of another domain than the model's": _lack(float(np.mean(steady)), _STEADY_SHARE),
    }


def distinct_scenes(pictures: Sequence[np.ndarray]) -> list[int]:
    """The pictures that resemble no earlier one."""
    outlines = np.stack([_outline(picture) for picture in pictures])
    repeats = np.tril(outlines @ outlines.T, -1) > _SAME_SCENE_CORRELATION
    return np.flatnonzero(~repeats.any(axis=1)).tolist()


def _outline(picture: np.ndarray) -> np.ndarray:
    small = np.atleast_3d(cv2.resize(picture, (24, 24), interpolation=cv2.INTER_AREA)).mean(axis=2).ravel()
    small -= small.mean()
    return small / max(float(np.linalg.norm(small)), 1e-9)


def _look(picture: np.ndarray) -> tuple[float, float, float]:
    darkest, brightest = np.percentile(picture, (0.5, 99.5))
    colour = picture.max(axis=2) - picture.min(axis=2)
    edges = cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return brightest - darkest, float(np.percentile(colour, 99.5)), float(np.percentile(edges, 99.5))


def _found_in_mirror(found: Detections, pixels: np.ndarray, detect: Detect) -> np.ndarray:
    """On pictures unlike its training set a model fires too, but not twice in one place. The class may change."""
    mirrored = detect(np.ascontiguousarray(pixels[:, ::-1])).xyxy[:, [2, 1, 0, 3]]
    mirrored[:, ::2] = pixels.shape[1] - mirrored[:, ::2]
    return box_iou(found.xyxy[:, None], mirrored[None]).max(axis=1, initial=0) > _SAME_BOX_IOU


def _lack(value: float, nothing_and_enough: tuple[float, float]) -> float:
    return float(np.interp(value, nothing_and_enough, (1, 0)))
