"""Success means that it works: a bundle is run in a child process and compared with the source model."""

import math
import subprocess
import sys
import tempfile
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from edge_sdk.bundle.manifest import Check, Manifest
from edge_sdk.converters.destination import seal
from edge_sdk.converters.graph import Graph, Node
from edge_sdk.converters.graph.reference import Reference, as_batch
from edge_sdk.converters.plan import LOWEST_USEFUL_LOGIT, Plan
from edge_sdk.converters.source import Source
from edge_sdk.converters.workbench import Workbench
from edge_sdk.core.errors import EdgeError, describe_exit
from edge_sdk.core.tensors import FP32_TOLERANCE, Outputs, Run, Tensors, worst_error
from edge_sdk.tasks import Task
from edge_sdk.tasks.raw import Raw

# FP16 weights give up to 0.005, and ARM's FP16 arithmetic several times that. The accuracy budget judges int8, so its
# tolerance only has to catch a broken file.
_TOLERANCES = {"fp32": FP32_TOLERANCE, "fp16": 0.1, "int8": 0.75}
# In decoded results. Those of int8 are not counted here: the budget has judged them on more pictures.
_MOST_POINTS = {"fp32": 0.01, "fp16": 5.0, "int8": math.inf}
_CHILD = Path(__file__).with_name("child.py")


class _CrashError(Exception):
    pass


def source_runner(source: Source, graph: Graph) -> Run:
    """The user's own model on pixels. An ONNX file of one size is stood in for by its graph at other sizes."""

    def run(pixels: np.ndarray) -> Tensors:
        if source.resizable or pixels.shape[:2] == (source.input.height, source.input.width):
            return source.run(source.pixel_format.apply(pixels))
        return Reference(graph)(as_batch(pixels))

    return run


def fp32_tolerance(source: Source, probes: Sequence[np.ndarray]) -> float:
    """For a model that rounds, twice what a quarter of a gray level does to its own outputs."""
    if not source.rounds:
        return FP32_TOLERANCE
    pairs = ([source.run(source.pixel_format.apply(pixels + step)) for step in (0, 0.25)] for pixels in probes)
    return max(FP32_TOLERANCE, *(2 * worst_error(*pair) for pair in pairs))


def verify(
    bench: Workbench,
    plan: Plan,
    manifest: Manifest,
    folder: Path,
    probes: Sequence[np.ndarray],
    expected: Sequence[Tensors],
    exact: float = FP32_TOLERANCE,
) -> tuple[Check, ...]:
    """Check the files that `bench.lower` wrote. A failure names the user's module where it begins."""
    tolerance = max(_TOLERANCES[manifest.precision], exact)
    most_points = _MOST_POINTS[manifest.precision] if exact == FP32_TOLERANCE else math.inf  # else it rounds
    try:
        found = _run_in_child(folder, manifest, probes)
        checks = tuple(_compare(bench.task, plan, *sides) for sides in zip(probes, expected, found, strict=True))
        error, points = max(check.error for check in checks), max(check.points or 0 for check in checks)
        if error <= tolerance and points <= most_points:
            return checks
        symptom = (
            f"gives other values than the source model (relative error {error:.2g}, limit {tolerance:g})"
            if error > tolerance
            else f"gives other results than the source model (by {points:.2g} {bench.task.unit}, limit {most_points:g})"
        )
    except _CrashError as crash:
        symptom = f"fails to run it ({crash})"
    if any(
        worst_error(wanted, Reference(bench.graph)(as_batch(pixels))) > exact
        for pixels, wanted in zip(probes, expected, strict=True)
    ):
        raise EdgeError(
            bench.source_name,
            "the exported graph gives other values than the model, so its forward branches on the data or is random",
            "Remove `if` on tensor values, `.item()` and sampling from its blocks.",
        )
    culprit = _first_faulty_node(bench, plan, probes, tolerance)
    raise EdgeError(
        f"{culprit.place} ({culprit.op})" if culprit else bench.source_name,
        f"at {manifest.precision}, {manifest.engine} {symptom}",
        "No bundle was written. Try --precision fp32, a fixed --imgsz HxW or another --target, or rewrite that block.",
    )


def _compare(task: Task, plan: Plan, pixels: np.ndarray, expected: Tensors, found: Tensors) -> Check:
    """Whole tensors, and then the results alone: a fault at a few cells, or in small values, hides in a tensor."""
    clipped = task.head.score_outputs if task.head and plan.integer_nodes else []
    error = worst_error(_clipped(expected, clipped), _clipped(found, clipped))
    if plan.convs or math.isinf(error):
        return Check(pixels.shape[0], pixels.shape[1], error)
    points = task.points(task.distortion(Outputs(expected)).errors(Outputs(found)))
    return Check(pixels.shape[0], pixels.shape[1], error, points)


def _clipped(outputs: Tensors, scores: Sequence[str]) -> Tensors:
    """Quantization clips score logits that are too low to matter."""
    return {
        name: np.maximum(value, LOWEST_USEFUL_LOGIT) if name in scores else value for name, value in outputs.items()
    }


def _run_in_child(folder: Path, manifest: Manifest, probes: Sequence[np.ndarray]) -> list[Tensors]:
    seal(folder, manifest)
    with tempfile.TemporaryDirectory(prefix="edge-sdk-") as scratch:
        inputs, outputs = Path(scratch, "inputs.npz"), Path(scratch, "outputs.npz")
        np.savez(inputs, *probes)
        child = subprocess.run(
            [sys.executable, _CHILD, folder, inputs, outputs], capture_output=True, text=True, errors="replace"
        )
        if child.returncode:
            raise _CrashError(describe_exit(child.returncode, child.stderr))
        with np.load(outputs) as results:
            names = [output.name for output in manifest.network.outputs]
            return [
                {name: results[f"arr_{i}_{position}"] for position, name in enumerate(names)}
                for i in range(len(probes))
            ]


def _first_faulty_node(bench: Workbench, plan: Plan, probes: Sequence[np.ndarray], tolerance: float) -> Node | None:
    """Bisect on how much of the graph is lowered."""
    nodes = [node for node in bench.graph.nodes if node.op != "Constant"]

    def fails_by(last: int) -> bool:
        read = {name for node in nodes[: last + 1] for name in node.inputs}
        ends = [node.name for node in nodes[: last + 1] if node.name not in read]
        part = replace(
            bench, graph=bench.graph.with_nodes(bench.graph.nodes, {f"out_{name}": name for name in ends}), task=Raw()
        )
        reference = Reference(part.graph)
        with tempfile.TemporaryDirectory(prefix="edge-sdk-") as folder:
            try:
                found = _run_in_child(Path(folder), part.lower(plan, Path(folder)), probes)
            except _CrashError:
                return True
        return any(
            worst_error(reference(as_batch(pixels)), outputs) > tolerance
            for pixels, outputs in zip(probes, found, strict=True)
        )

    first = bisect_left(range(len(nodes)), True, key=fails_by)
    return nodes[first] if first < len(nodes) else None
