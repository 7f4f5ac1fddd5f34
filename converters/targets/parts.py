"""Files that hold part of a network ship only if, put together, they compute what the whole one does."""

from collections.abc import Iterable

from edge_sdk.bundle.manifest import EngineName, Network
from edge_sdk.converters.targets.base import Job
from edge_sdk.core.tensors import FP32_TOLERANCE, Run, worst_error
from edge_sdk.runtimes import Engine, Model, open_engine

_FP16_TOLERANCE = 0.03  # FP16 weights give up to 0.005, and a wrong cut 0.1 and more


def open_lowered(engine: EngineName, job: Job, network: Network, threads: int | None = 1) -> Engine:
    return open_engine(engine, Model.read(job.path.parent, network), threads)


def matches_whole(engine: EngineName, job: Job, whole: Network, run_parts: Run) -> bool:
    run_whole, pixels = open_lowered(engine, job, whole).run, job.probe()
    expected = run_whole(pixels)
    limit = _FP16_TOLERANCE if job.plan.half else FP32_TOLERANCE
    if job.plan.convs:  # the least change before an int8 layer rounds all later ones otherwise
        limit += 2 * worst_error(expected, run_whole(pixels ^ 1))
    return worst_error(expected, run_parts(pixels)) <= limit


def discard(job: Job, files: Iterable[str]) -> None:
    for name in files:
        job.path.with_name(name).unlink()
