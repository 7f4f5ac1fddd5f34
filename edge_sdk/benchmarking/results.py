"""The schema of saved results. docs/benchmarking.md explains each field.

Every later release must open these files: add fields with defaults, and never rename one or change its meaning.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from edge_sdk.benchmarking.plan import Plan
from edge_sdk.benchmarking.recording import Scope, Series

FORMAT_VERSION = 2
BOX_MAP = "mAP50-95"  # the only metric of format 1


class Model(Struct, frozen=True, kw_only=True):
    """What the bundle's manifest says."""

    source: str
    target: str
    precision: str
    height: int
    width: int
    size_mb: float
    macs: int = 0  # multiply-adds of its convolutions
    int8_drop: float | None = None  # points of `metric`
    int8_drop_measured: bool = False
    int8_speedup_at_conversion: float | None = None
    source_sha256: str | None = None
    fixed: bool | None = None  # whether every frame is padded to the full height and width
    metric: str = BOX_MAP  # what `int8_drop` and the result's `map` measure

    @property
    def short_metric(self) -> str:
        return self.metric.removesuffix("50-95")


class Latency(Struct, frozen=True):
    """Milliseconds, over `count` frames."""

    count: int
    mean: float
    p50: float
    p90: float
    p99: float


class Stages(Struct, frozen=True):
    total: Latency
    preprocess: Latency
    inference: Latency
    postprocess: Latency


class Energy(Struct, frozen=True, kw_only=True):
    scope: Scope
    samples: int
    power_w: float
    mj_per_frame: float
    frames_per_joule: float
    idle_w: float | None = None
    mj_above_idle: float | None = None


class Window(Struct, frozen=True, kw_only=True):
    """A stretch of one block. Times count measured seconds only, through all the blocks of a bundle."""

    start_s: float
    end_s: float
    frames: int
    p50_ms: float | None
    power_w: float | None
    temperature_c: float | None  # the hottest reading
    clocks_mhz: dict[str, float]
    throttled: bool | None


class Block(Struct, frozen=True, kw_only=True):
    seconds: float
    frames: int
    p50_ms: float
    load_ms: float | None
    mj_per_frame: float | None
    complete: bool


class Ratio(Struct, frozen=True):
    """With its 95% interval, which takes two blocks or more."""

    value: float
    low: float | None = None
    high: float | None = None


class Comparison(Struct, frozen=True):
    """This bundle over the baseline: below 1 is faster, or uses less."""

    baseline: str
    latency: Ratio
    energy: Ratio | None = None


class Result(Struct, kw_only=True):
    """One bundle on one device."""

    bundle: str
    model: Model
    device: str
    details: dict[str, str]
    provider: str
    threads: int
    plan: Plan
    date: str
    release: str
    complete: bool
    load_ms: float | None
    first_frame_ms: float | None
    peak_memory_mb: float | None
    fps: float
    latency: Stages
    quantiles_ms: list[float]  # of the total, from 0% to 100% in equal steps
    energy: Energy | None
    no_energy: str | None
    rails_w: dict[str, float]
    power_w: Series  # for charts, on the windows' clock
    temperature_c: Series
    windows: list[Window]
    blocks: Annotated[list[Block], Meta(min_length=1)]
    versus: Comparison | None = None
    map: float | None = None  # points of the model's `metric`, on `map_data`
    map_data: str | None = None
    map_data_digest: str | None = None  # equal for the same images and labels, wherever they lie
    notes: list[str] = field(default_factory=list)


class Report(Struct, kw_only=True):
    kind: Literal["edge-bench"] = "edge-bench"
    format: int = FORMAT_VERSION
    results: Annotated[list[Result], Meta(min_length=1)]


def report_of(results: list[Result]) -> Report:
    """In the oldest format that holds them. A reader of format 1 would call any figure box mAP."""
    return Report(format=1 if all(result.model.metric == BOX_MAP for result in results) else 2, results=results)
