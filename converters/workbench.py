"""A model on its way to a target: it can be lowered under any plan, as an engine to try or as a bundle."""

import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge_sdk.bundle.manifest import Layer, Manifest, Precision
from edge_sdk.converters.graph import Graph
from edge_sdk.converters.plan import Plan
from edge_sdk.converters.targets.base import Job, Target
from edge_sdk.converters.targets.parts import open_lowered
from edge_sdk.core.letterbox import Input
from edge_sdk.runtimes import Engine
from edge_sdk.tasks import Task


@dataclass(frozen=True)
class Workbench:
    source_name: str
    target_name: str
    target: Target
    graph: Graph
    input: Input
    task: Task
    names: tuple[str, ...]

    def job(self, plan: Plan, folder: Path) -> Job:
        return Job(
            self.graph, plan, folder / "model", free_size=not self.input.fixed, keep_layout=self.task.head is None
        )

    def engine(self, plan: Plan, threads: int | None = None) -> Engine:
        with tempfile.TemporaryDirectory(prefix="edge-sdk-") as folder:
            job = self.job(plan, Path(folder))
            return open_lowered(self.target.engine, job, self.target.lower(job), threads)

    def lower(self, plan: Plan, folder: Path) -> Manifest:
        """Write the model's files, and describe them."""
        nodes = [node for node in self.graph.nodes if node.op != "Constant"]
        precision: Precision = "int8" if plan.convs else "fp16" if plan.half else "fp32"
        return Manifest(
            source=self.source_name,
            target=self.target_name,
            engine=self.target.engine,
            precision=precision,
            input=self.input,
            task_name=self.task.name,
            head=self.task.head,
            names=self.names,
            network=self.target.lower(self.job(plan, folder)),
            layers=tuple(
                Layer(
                    node.module,
                    "SiluAsGelu" if node.name in plan.gelus else node.op,
                    plan.precision(node),
                    self.graph.macs(node),
                )
                for node in nodes
            ),
        )


def median_ms(rivals: Sequence[Callable[[np.ndarray], object]], pixels: np.ndarray, runs: int = 5) -> list[float]:
    """Each one runs in a block of its own, after a warm-up that outlasts the others' spinning threads."""
    medians = []
    for run in rivals:
        warm = time.perf_counter() + 0.15
        while time.perf_counter() < warm:
            run(pixels)
        times = []
        for _ in range(runs):
            start = time.perf_counter()
            run(pixels)
            times.append(time.perf_counter() - start)
        medians.append(max(round(1000 * statistics.median(times), 2), 0.01))
    return medians
