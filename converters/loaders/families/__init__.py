"""Recognising a model by its head. A new family is one file and one entry of `FAMILIES`.

ONNX files need no PyTorch, so these files do not import it.
"""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from edge_sdk.converters.loaders.families import timm, torchvision, ultralytics, yolov5, yolox
from edge_sdk.converters.loaders.families.base import GIVE_A_STOCK_MODEL, Reading
from edge_sdk.converters.loaders.families.graph_ends import GraphEnds
from edge_sdk.core.errors import EdgeError


class Family(Protocol):
    def in_module(self, network: Any, head: Any, nms_free: bool, place: object) -> Iterator[Reading]:
        """Each way to read `head`, which may be any module of `network`, the likeliest first."""

    def in_graph(self, ends: GraphEnds) -> Iterator[Reading]:
        """The readings of an ONNX file that its own output confirms."""


FAMILIES: tuple[Family, ...] = (ultralytics, yolov5, yolox, torchvision, timm)

_OTHER_TASKS = {
    "SemanticSegment": "a semantic segmentation",
    "RTDETRDecoder": "an RT-DETR",
    "WorldDetect": "an open-vocabulary",
    "YOLOEDetect": "an open-vocabulary",
    "YOLOESegment": "an open-vocabulary",
}


def refuse_other_tasks(class_names: Iterable[str], place: object) -> None:
    for name in class_names:
        if task := _OTHER_TASKS.get(name.rpartition(".")[2].removesuffix("26")):
            raise EdgeError(place, f"this is {task} model, whose head is not supported yet", GIVE_A_STOCK_MODEL)
