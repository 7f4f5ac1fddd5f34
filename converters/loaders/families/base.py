"""What a family says of a model: its input, and where its head is."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from edge_sdk.converters.loaders.pixel_evidence import Expectation
from edge_sdk.converters.pixel_formats import PIXEL_FORMATS
from edge_sdk.core.letterbox import Input
from edge_sdk.core.tensors import Tensors
from edge_sdk.tasks import Task
from edge_sdk.tasks.detect import Detect
from edge_sdk.tasks.head import Level
from edge_sdk.tasks.raw import Raw

GIVE_A_STOCK_MODEL = "Give a stock model for boxes, instance masks, poses, oriented boxes or classes."
ASK_FOR_TENSORS = "Convert it with --task raw to get its tensors."
PROTOTYPES = "prototypes"
PLAIN_PIXELS = Expectation(PIXEL_FORMATS["rgb01"], "the usual format")


@dataclass(frozen=True)
class Tap:
    """A head output: what a module returns or a tensor of an ONNX file holds, or some of its channels."""

    source: Any
    channels: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Reading:
    """One way to understand a model. Its own output decides whether that is the right one."""

    input: Input
    task: Task = field(default_factory=Raw)
    taps: dict[str, Tap] = field(default_factory=dict)  # none: the outputs are the model's own
    pixels: Expectation = PLAIN_PIXELS
    family: str = ""
    assumptions: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    likely_names: tuple[str, ...] = ()  # if neither the model nor the user has any
    is_tentative: bool = False  # a classifier's architecture, which may have been made to give something else

    def pick(self, values: Tensors) -> Tensors:
        """The outputs, from the tensors of an ONNX file."""
        return {
            name: values[tap.source][:, tap.channels] if tap.channels else values[tap.source]
            for name, tap in self.taps.items()
        }

    def with_input(self, **changes: int) -> "Reading":
        spec = msgspec.structs.replace(self.input, **changes)
        is_plain = spec.channels == 1 and self.pixels.is_habit  # ImageNet's means are those of colours
        return replace(self, input=spec, pixels=PLAIN_PIXELS if is_plain else self.pixels)

    def undecoded(self) -> "Reading":
        unchecked = "The file holds no decoding to compare with, so only logits are verified."
        return replace(self, assumptions=(f"Boxes are decoded as {self.family} does. {unchecked}",))


def detector(
    family: str, task: Detect, taps: dict[str, Tap], side: int = 640, pixels: str = "rgb01", **placing: Any
) -> Reading:
    stride = max(32, *(level.stride for level in task.head.levels))  # a head may leave out the coarsest scale
    spec = Input(side, side, fixed=False, stride=stride, **placing)
    return Reading(spec, task, taps, family_pixels(pixels), family)


def family_pixels(name: str) -> Expectation:
    return Expectation(PIXEL_FORMATS[name], "as in its family")


def raw(height: int = 640, width: int = 640) -> Reading:
    return Reading(Input(height, width, fixed=True, stride=1))


def make_level(
    stride: int, objectness: bool = False, anchors: Sequence[Sequence[float]] = (), extra: str | None = None
) -> Level:
    sizes = tuple((round(width, 3), round(height, 3)) for width, height in anchors)
    scores = f"classes{stride}", f"objectness{stride}" if objectness else None
    return Level(stride, f"box{stride}", *scores, sizes, extra and f"{extra}{stride}")


def ends_in(network: Any, class_name: str) -> bool:
    """Whether a YOLO model's last layer is of a class with this name."""
    layers = network._modules.get("model")
    last = layers[-1] if type(layers).__name__ == "Sequential" and layers else None
    return any(kind.__name__ == class_name for kind in type(last).__mro__)


def is_from(module: object, package: str) -> bool:
    return any(kind.__module__.startswith(f"{package}.") for kind in type(module).__mro__)


def has_parts(module: object, *names: str) -> bool:
    return all(hasattr(module, name) for name in names)
