"""The schema of a bundle's `manifest.json`. docs/bundle-format.md explains each field."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from edge_sdk.core.letterbox import Input
from edge_sdk.tasks import TASKS, Task
from edge_sdk.tasks.head import Head

FORMAT_VERSION = 2

# A plain name can never point outside the bundle.
FileName = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_][A-Za-z0-9_.-]*\Z")]
Margin = Annotated[int, Meta(ge=0, le=255)]
Layout = Literal["nchw", "nhwc"]
Precision = Literal["fp32", "fp16", "int8"]
EngineName = Literal["ncnn", "litert", "onnxruntime"]
Activation = Literal["none", "silu", "relu", "leaky_relu", "hardswish"]


class Output(Struct, frozen=True):
    name: str
    shape: tuple[Annotated[int, Meta(ge=1)], ...]  # as the source model gives it, at the input's full size


class Network(Struct, frozen=True):
    """Model files that an engine opens, and the tensors that go in and out."""

    files: Annotated[tuple[FileName, ...], Meta(min_length=1)]
    input: str
    outputs: Annotated[tuple[Output, ...], Meta(min_length=1)]
    layout: Layout  # of four-dimensional float tensors; pixels are always interleaved

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {output.name: output.shape for output in self.outputs}


class Stem(Struct, frozen=True):
    """A Focus stem as one convolution of the pixels, for a GPU to run, and the network that follows it."""

    weights: FileName  # .npz: `weight` (out, in, k, k) and `bias`
    stride: Literal[2]
    padding: Margin
    activation: Activation
    negative_slope: float
    trunk: Network


class Branch(Struct, frozen=True):
    features: str  # the output of `Staged.scores` that it reads
    margin: Margin  # how many cells away a feature can affect its outputs
    network: Network


class Staged(Struct, frozen=True):
    """The same detector in parts: scores everywhere, then branches that can run on a window of their features."""

    scores: Network
    boxes: tuple[Branch, ...]  # for each level of the head: its `box`, and perhaps its `extra`
    prototypes: Branch | None = None

    @property
    def branches(self) -> tuple[Branch, ...]:
        return (*self.boxes, self.prototypes) if self.prototypes else self.boxes


class Layer(Struct, frozen=True):
    module: str
    op: str
    precision: Precision
    macs: int = 0


class Accuracy(Struct, frozen=True):
    """The mAP50-95 points lost to int8: measured on labels, or estimated without them."""

    drop: float
    max_drop: float
    measured: bool
    images: int
    range: tuple[float, float] | None = None  # what a test on other images can be expected to show
    generated_images: int = 0
    float_map: float | None = None  # on the labels, if there were any


class Check(Struct, frozen=True):
    """The bundle against its source model at one input size."""

    height: int
    width: int
    error: float  # root mean square of the difference over that of the source's output; the worst output
    points: float | None = None  # what the difference in the decoded results would cost, in the task's unit


class Verification(Struct, frozen=True):
    checks: Annotated[tuple[Check, ...], Meta(min_length=1)]
    machine: str
    latency_ms: Annotated[float, Meta(gt=0)]
    float_latency_ms: float
    source_latency_ms: float
    agreement: float | None = None  # share of the float model's detections that the bundle also finds
    accuracy: Accuracy | None = None


class Manifest(Struct, frozen=True, kw_only=True):
    format: int = FORMAT_VERSION  # of the files that it was read from
    source: str
    source_sha256: str | None = None  # None in the first release's bundles
    source_names: tuple[str, ...] = ()  # those that the model carried, which `names` may have been edited from
    target: str
    engine: EngineName
    precision: Precision
    input: Input
    task_name: str = field(name="task")
    head: Head | None  # None for a task without boxes
    names: tuple[str, ...] = ()  # kept in a file of their own since format 2
    network: Network
    stem: Stem | None = None
    staged: Staged | None = None
    files: dict[FileName, str] = {}
    tools: dict[str, str] = {}
    assumptions: tuple[str, ...] = ()  # what the model's file left open, and how each point was settled
    notes: tuple[str, ...] = ()
    verification: Verification | None = None
    layers: tuple[Layer, ...] = ()

    @property
    def task(self) -> Task:
        return TASKS[self.task_name](self.head)

    @property
    def int8_share(self) -> float:
        """The share of convolution arithmetic that runs in int8."""
        total = sum(layer.macs for layer in self.layers)
        return sum(layer.macs for layer in self.layers if layer.precision == "int8") / max(total, 1)
