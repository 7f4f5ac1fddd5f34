"""Seeded outputs for each task's head, on an input of 96x128."""

import cv2
import numpy as np

from edge_sdk.core.tensors import Outputs
from edge_sdk.tasks import TASKS
from edge_sdk.tasks.head import Head, Level

CANVAS = (96, 128)
NAMES = {0: "cat", 1: "dog"}
_LEVELS = (Level(8, "box", "classes", extra="extra"),)
_HEADS = {
    "segment": (Head("distances", _LEVELS, prototypes="prototypes"), 6),
    "pose": (Head("distances", _LEVELS, extra_coding="doubled_offsets", keypoint_values=3), 51),
    "oriented": (Head("distances", _LEVELS, extra_coding="radians"), 1),
}
OBJECT_TASKS = list(_HEADS)


def task_and_outputs(name, seed=0, channels_last=False):
    random, (head, width) = np.random.default_rng(seed), _HEADS[name]
    blobs = cv2.resize(random.normal(size=(6, 8, 6)), (32, 24), interpolation=cv2.INTER_CUBIC)
    maps = {
        "box": random.uniform(0.5, 5, (12, 16, 4)),
        "classes": random.normal(-5, 2.2, (12, 16, 2)),
        "extra": random.normal(size=(12, 16, width)),
    } | ({"prototypes": 3 * blobs} if head.prototypes else {})
    tensors = {key: np.float32(values)[None].transpose(0, 3, 1, 2) for key, values in maps.items()}
    order = "K" if channels_last else "C"
    return TASKS[name](head), Outputs({key: tensor.copy(order) for key, tensor in tensors.items()})
