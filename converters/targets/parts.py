"""Files that hold part of a network ship only if, put together, they compute what the whole one does."""

from collections.abc import Iterable

from edge_sdk.bundle.manifest import EngineName, Network
from edge_sdk.converters.targets.base import Job
from edge_sdk.core.tensors import Run, worst_error
from edge_sdk.runtimes import Engine, Model, open_engine

# Summing in another order gives 1e-5, and FP16 weights up to 0.005. A wrong cut gives 0.1 and more.
_FP32_TOLERANCE, _FP16_TOLERANCE = 1e-3, 0.03


def open_lowered(engine: EngineName, job: Job, network: Network, threads: int | None = 1) -> Engine:
    return open_engine(engine, Model.read(job.path.parent, network), threads)


def matches_whole(engine: EngineName, job: Job, whole: Network, run_parts: Run) -> bool:
    run_whole, pixels = open_lowered(engine, job, whole).run, job.probe()
    expected = run_whole(pixels)
    limit = _FP16_TOLERANCE if job.plan.half else _FP32_TOLERANCE
    if job.plan.convs:  # the least change before an int8 layer rounds all later ones otherwise
        limit += 2 * worst_error(expected, run_whole(pixels ^ 1))
    return worst_error(expected, run_parts(pixels)) <= limit


def discard(job: Job, files: Iterable[str]) -> None:
    for name in files:
        job.path.with_name(name).unlink()
