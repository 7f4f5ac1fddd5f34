"""The steps of a conversion, in order."""

import platform
import tempfile
from importlib import metadata
from pathlib import Path

import msgspec
import numpy as np

from edge_sdk.bundle.manifest import Verification
from edge_sdk.converters.branches import write_staged
from edge_sdk.converters.destination import bundle_to_replace, publish, seal, surviving_names
from edge_sdk.converters.identity import source_digest
from edge_sdk.converters.loaders import load_source
from edge_sdk.converters.names import class_names, with_assumed_names
from edge_sdk.converters.plan import Plan
from edge_sdk.converters.probes import probe_image
from edge_sdk.converters.quantization.images import ImageSample, sample_images
from edge_sdk.converters.quantization.planner import plan_precision
from edge_sdk.converters.request import Request
from edge_sdk.converters.sizing import ImageSize, export_sized, other_size, requested_input
from edge_sdk.converters.source import Source
from edge_sdk.converters.stem import choose_focus_form, write_gpu_stem
from edge_sdk.converters.targets import get_target
from edge_sdk.converters.verification import fp32_tolerance, source_runner, verify
from edge_sdk.converters.workbench import Workbench, median_ms
from edge_sdk.core.letterbox import Input, letterbox
from edge_sdk.core.progress import say
from edge_sdk.media.images import read_image
from edge_sdk.runtimes import engine_class

_TOOLS = ("edge-sdk", "torch", "ultralytics", "onnx", "onnxruntime", "ncnn", "ai-edge-litert")


def run(request: Request) -> None:
    target = get_target(request.target)
    engine_class(target.engine)  # a missing extra is named before any work
    sample = sample_images(request.calib) if request.calib else None
    say(f"Loading {request.source_name}")
    source = load_source(
        request.model, request.code, request.nms_free, request.pixels, request.activation, request.task
    )
    digest = source_digest(request.model)
    bundle_to_replace(request.output, digest, request.output_was_chosen)
    if request.names is None:
        source = with_assumed_names(source)
    say("Exporting and optimising the graph")
    folded, notes = prepare(source, request.source_name, request.target, request.imgsz, request.names)
    run_source = source_runner(source, folded.graph)
    probes = _probes(folded.input, sample)
    expected = [run_source(pixels) for pixels in probes]
    exact = fp32_tolerance(source, probes)

    bench = choose_focus_form(folded, request.focus)
    if request.precision != "fp32":
        # First in float and in a child, so that a wrong layer shows clearly and a crash cannot end this process.
        say(f"Checking the graph in {target.engine}")
        with tempfile.TemporaryDirectory(prefix="edge-sdk-") as scratch:
            verify(bench, Plan(), bench.lower(Plan(), Path(scratch)), Path(scratch), probes, expected, exact)
    outcome = plan_precision(bench, request.precision, sample, request.max_drop)
    plan = outcome.plan
    notes += outcome.notes

    say("Writing and verifying the bundle")
    with tempfile.TemporaryDirectory(prefix="edge-sdk-") as scratch:
        folder = Path(scratch)
        manifest, job = bench.lower(plan, folder), bench.job(plan, folder)
        checks = verify(bench, plan, manifest, folder, probes, expected, exact)
        times = median_ms([bench.engine(plan).run, bench.engine(Plan()).run, run_source], probes[0])
        verification = Verification(
            checks, platform.machine(), times[0], times[1], times[2], outcome.agreement, outcome.accuracy
        )
        staged = write_staged(target, job, manifest.network, manifest.head) if manifest.head else None
        stem = write_gpu_stem(folded, job, manifest.network)
        notes += target.finish(job)
        manifest = msgspec.structs.replace(
            manifest,
            source_sha256=digest,
            source_names=source.names,
            stem=stem,
            staged=staged,
            tools=_versions(),
            assumptions=source.assumptions,
            notes=tuple(notes),
            verification=verification,
        )
        old = bundle_to_replace(request.output, digest, request.output_was_chosen)  # it may be new since the start
        if request.names is None:
            manifest = msgspec.structs.replace(manifest, names=surviving_names(old, manifest))
        seal(folder, manifest)
        publish(folder, request.output)


def prepare(
    source: Source,
    source_name: str,
    target_name: str,
    imgsz: ImageSize | None = None,
    names: tuple[str, ...] | None = None,
) -> tuple[Workbench, list[str]]:
    """The optimised graph in the target's ops, and notes for the user."""
    target = get_target(target_name)
    sized = export_sized(source, requested_input(source.input, imgsz), target)
    graph, task = target.prepare(sized.graph), source.task
    shapes = graph.output_shapes
    count = task.class_count(shapes) or (next(iter(shapes.values()))[-1] if names else 0)
    labels = class_names(names, source.names, count)
    return Workbench(source_name, target_name, target, graph, sized.input, task, labels), sized.notes


def _probes(spec: Input, sample: ImageSample | None) -> list[np.ndarray]:
    """Two inputs, of two shapes where the size is free: the user's own pictures if there are any."""
    sizes = [(spec.height, spec.width), (spec.height, spec.width) if spec.fixed else other_size(spec)]
    if sample is None:
        return [probe_image(*size, spec.channels, seed) for seed, size in enumerate(sizes)]
    shapes = [msgspec.structs.replace(spec, height=height, width=width, fixed=True) for height, width in sizes]
    files = (sample.held_out[0], sample.held_out[-1])
    return [letterbox(read_image(file), shape)[0] for file, shape in zip(files, shapes, strict=True)]


def _versions() -> dict[str, str]:
    return {name: found.version for name in _TOOLS for found in metadata.distributions(name=name)}
