"""Recognising a model by its head. A new family is one file and one entry of `FAMILIES`.

ONNX files need no PyTorch, so importing these files does not import it.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from edge_sdk.converters.loaders.families import timm, torchvision, ultralytics, yolov5, yolox
from edge_sdk.converters.loaders.families.base import GIVE_A_STOCK_MODEL, Reading
from edge_sdk.converters.loaders.families.graph_ends import GraphEnds
from edge_sdk.core.errors import EdgeError


class Family(NamedTuple):
    # Each way to read one module of a network, the likeliest first. It takes both, `nms_free` and a place.
    in_module: Callable[[Any, Any, bool, object], Iterable[Reading]]
    # The readings of an ONNX file that its own output confirms. None, if nothing marks the family's exports.
    in_graph: Callable[[GraphEnds], Iterable[Reading]] = lambda _: ()


FAMILIES = (
    Family(ultralytics.in_module, ultralytics.in_graph),
    Family(yolov5.in_module, yolov5.in_graph),
    Family(yolox.in_module, yolox.in_graph),
    Family(torchvision.in_module),
    Family(timm.in_module),
)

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
