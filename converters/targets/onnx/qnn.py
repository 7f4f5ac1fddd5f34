"""Files for Snapdragon's NPU, which computes floats in FP16 or, on many chips, not at all."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import onnx
import onnxruntime as ort

from edge_sdk.bundle.manifest import Network
from edge_sdk.converters.graph.reference import open_session
from edge_sdk.converters.targets.base import Job
from edge_sdk.converters.targets.fp16 import overflowing_place
from edge_sdk.converters.targets.onnx.model import layout_of, onnx_model
from edge_sdk.converters.targets.onnx.split import split_by_processor
from edge_sdk.converters.targets.parts import discard, matches_whole
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.tensors import Tensors
from edge_sdk.runtimes import in_source_layout
from edge_sdk.runtimes.onnx_engine import EXACT_INT8_KERNELS, FULL_RANGE_WEIGHTS

# Sums of these weights saturate x86's fast kernels, so the runtime takes the exact ones.
_PROPERTIES = {FULL_RANGE_WEIGHTS: "1"}
_NEEDS_FP16 = "This bundle needs an NPU with FP16, which many Snapdragons lack"


def qnn_model(job: Job) -> onnx.ModelProto:
    if place := overflowing_place(job):
        raise EdgeError(
            place,
            "its values are too large for FP16, and Snapdragon's NPU has no FP32",
            "Convert with --target onnx, ncnn or tflite, which keep it in FP32, or scale that block's values down.",
        )
    model, _ = onnx_model(job)
    onnx.helper.set_model_props(model, _PROPERTIES)
    return model


def write_parts(job: Job) -> list[str]:
    """The model again, for an NPU without FP16. ONNX Runtime fails there rather than leave a layer to the CPU."""
    if not job.plan.half:
        raise EdgeError(
            "--precision fp32", "Snapdragon's NPU has no FP32", "Choose int8 or fp16, or convert with --target onnx."
        )
    if not job.plan.convs:
        return [f"{_NEEDS_FP16}. An int8 one, from --calib, does not."]
    parts = split_by_processor(*onnx_model(job))
    for name, part in parts.items():
        onnx.helper.set_model_props(part, _PROPERTIES)
        onnx.save(part, job.path.with_name(name))
    whole = job.network((".onnx",), layout_of(job))
    if matches_whole("onnxruntime", job, whole, partial(_run_in_turn, parts, whole)):
        return []
    discard(job, parts)
    return [f"{_NEEDS_FP16}: it gives other values when its float layers run apart."]


def _run_in_turn(parts: Mapping[str, onnx.ModelProto], whole: Network, pixels: np.ndarray) -> Tensors:
    tensors = {whole.input: pixels[None]}
    for part in parts.values():
        options = ort.SessionOptions()
        options.add_session_config_entry(EXACT_INT8_KERNELS, "1")
        names, inputs = ([value.name for value in side] for side in (part.graph.output, part.graph.input))
        values = open_session(part, options).run(names, {name: tensors[name] for name in inputs})
        tensors.update(zip(names, values, strict=True))
    return {output.name: in_source_layout(tensors[output.name], whole) for output in whole.outputs}
