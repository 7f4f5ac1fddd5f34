"""Recognising a PyTorch model's family by its head. A new family is one function and one row of `_FAMILIES`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
from torch import nn

from edge_sdk.converters.loaders.heads import anchor_channels, make_level
from edge_sdk.converters.loaders.image_channels import image_channels
from edge_sdk.converters.loaders.unknown import is_unknown
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.letterbox import Input
from edge_sdk.tasks.head import Head

_OTHER_TASKS = {
    "Segment": "a segmentation",
    "SemanticSegment": "a segmentation",
    "Pose": "a pose",
    "OBB": "an oriented-box",
    "RTDETRDecoder": "an RT-DETR",
    "WorldDetect": "an open-vocabulary",
    "YOLOEDetect": "an open-vocabulary",
}


@dataclass(frozen=True)
class Tap:
    """A head output: what a module returns, or some of its channels."""

    module: nn.Module
    channels: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Family:
    input: Input
    head: Head | None = None
    taps: dict[str, Tap] = field(default_factory=dict)


def describe(network: nn.Module, place: object, nms_free: bool = False) -> list[Family]:
    """Each way to read the model's head, the likeliest first. Its own output decides between them."""
    refuse_other_tasks((kind.__name__ for module in network.modules() for kind in type(module).__mro__), place)
    families = _recognise(network, place, nms_free)
    channels = image_channels(network, families[0].input, place)
    return [replace(family, input=msgspec.structs.replace(family.input, channels=channels)) for family in families]


def _recognise(network: nn.Module, place: object, nms_free: bool) -> list[Family]:
    modules = [module for module in network.modules() if not is_unknown(module)]
    families = [
        family
        for module in reversed(modules)
        for recognise in _FAMILIES
        for family in recognise(network, module, nms_free, place)
    ]
    if families:
        return families
    if type(network).__name__ == "DetectionModel" and len(modules) == len(list(network.modules())):
        raise EdgeError(place, "its detection head is of an unknown kind", "Export it to ONNX, and convert that file.")
    config = vars(network).get("pretrained_cfg")  # timm's models know their size
    height, width = config["input_size"][1:] if isinstance(config, dict) and "input_size" in config else (640, 640)
    return [Family(Input(height, width, fixed=True, stride=1))]


def refuse_other_tasks(class_names: Iterable[str], place: object) -> None:
    for name in class_names:
        if task := _OTHER_TASKS.get(name.rpartition(".")[2].removesuffix("26")):
            raise EdgeError(place, f"this is {task} model, whose head is not supported yet", "Give a detection model.")


def _ultralytics(network: nn.Module, head: Any, nms_free: bool, place: object) -> Iterator[Family]:
    if not all(hasattr(head, name) for name in ("reg_max", "stride", "cv2", "cv3")):
        return
    # Fusing an end-to-end model, as its trainer may, leaves only the one-to-one head.
    one_to_one = getattr(head, "one2one_cv2", None) is not None and (nms_free or head.cv2 is None)
    if one_to_one:
        head._end2end = True  # where it was switched off, some Ultralytics releases skip that head
    # YOLOv9 trains with one or two auxiliary heads, which come before its main one.
    pairs = [("one2one_cv2", "one2one_cv3")] if one_to_one else [("cv6", "cv7"), ("cv4", "cv5"), ("cv2", "cv3")]
    levels = tuple(make_level(int(stride)) for stride in head.stride)
    spec = Input(640, 640, fixed=False, stride=_stride(levels))
    for branches in ([getattr(head, name, None) or () for name in pair] for pair in pairs):
        if all(len(branch) == len(levels) for branch in branches):
            taps: dict[str, Tap] = {}
            for level, box, classes in zip(levels, *branches, strict=True):
                taps |= {level.box: Tap(box), level.classes: Tap(classes)}
            yield Family(spec, Head("distances", levels, nms=not one_to_one), taps)


def _yolov5(network: Any, head: Any, nms_free: bool, place: object) -> Iterator[Family]:
    if not all(hasattr(head, name) for name in ("anchors", "stride", "na", "nc", "f")):
        return
    predictors = head.m if hasattr(head, "m") else [network.model[i if i >= 0 else head.i + i] for i in head.f]
    widths = (getattr(head, "no", 0), getattr(predictors[0], "out_channels", 0) // head.na)
    if (extra := max(widths) - 5 - head.nc) > 0:
        cause = f"its head predicts {extra} values beside each box and its scores, as one for keypoints or masks does"
        raise EdgeError(place, cause, "Give a detection model: only boxes are supported so far.")
    # Up to v5.0, inference read the anchors from `anchor_grid`, in pixels.
    in_pixels = head._buffers.get("anchor_grid")
    anchors = head.anchors * head.stride.view(-1, 1, 1) if in_pixels is None else in_pixels.view(-1, head.na, 2)
    levels = tuple(
        make_level(int(stride), True, sizes.tolist()) for stride, sizes in zip(head.stride, anchors, strict=True)
    )
    side = 1280 if _stride(levels) > 32 else 640
    spec = Input(side, side, fixed=False, stride=_stride(levels))
    for last_layers in filter(None, (getattr(head, "im", None), predictors)):  # YOLOv7 ends in learned gains
        taps: dict[str, Tap] = {}
        for level, layer in zip(levels, last_layers, strict=True):
            taps |= {name: Tap(layer, picked) for name, picked in anchor_channels(level, head.nc).items()}
        yield Family(spec, Head("anchors", levels), taps)


def _yolox(network: nn.Module, head: Any, nms_free: bool, place: object) -> Iterator[Family]:
    if not all(hasattr(head, name) for name in ("reg_preds", "obj_preds", "cls_preds")):
        return
    strides = getattr(head, "strides", None) or [8 << index for index in range(len(head.cls_preds))]
    levels = tuple(make_level(int(stride), objectness=True) for stride in strides)
    taps: dict[str, Tap] = {}
    for level, box, objectness, classes in zip(levels, head.reg_preds, head.obj_preds, head.cls_preds, strict=True):
        taps |= {level.box: Tap(box), str(level.objectness): Tap(objectness), level.classes: Tap(classes)}
    side = 416 if head.cls_preds[0].in_channels < 128 else 640  # Nano and Tiny are trained smaller
    yield Family(
        Input(side, side, fixed=False, stride=_stride(levels), placement="corner"), Head("yolox", levels), taps
    )


def _stride(levels: Iterable[Any]) -> int:
    return max(32, *(level.stride for level in levels))  # a head may leave out the backbone's coarsest scale


_FAMILIES = (_ultralytics, _yolov5, _yolox)
