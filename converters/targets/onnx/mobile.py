"""The `.ort` model and the operator list that a reduced build of ONNX Runtime needs."""

from collections import defaultdict
from functools import partial

import numpy as np
import onnx
import onnxruntime as ort

from edge_sdk.converters.graph.reference import open_session, save_optimised
from edge_sdk.converters.targets.base import Job
from edge_sdk.core.tensors import Tensors, worst_error
from edge_sdk.runtimes.onnx_session import profile

_TOLERANCE = 1e-5  # both files run the same kernels; one int8 step that rounds otherwise gives 1e-2
_OTHER_ROUNDING = (
    "model.ort is verified too. On x86, model.onnx gets other float kernels, after which int8 values round otherwise: "
    "raw outputs then differ by up to 10%, and accuracy does not."
)


def write_mobile_files(job: Job) -> list[str]:
    """They ship only if the `.ort` model computes what the verified one does, with no operator but those listed."""
    model, file, pixels = onnx.load(job.path.with_suffix(".onnx")), job.path.with_suffix(".ort"), job.probe()
    save_optimised(model, _portable("ONNX"), file)
    operators = _operators(onnx.load(file))
    save_optimised(model, _portable("ORT"), file)
    as_an_app = partial(open_session, file.read_bytes())
    found, nodes = profile(as_an_app, ort.SessionOptions(), lambda session: _run(session, job, pixels))
    error = worst_error(_run(open_session(model, _portable("ONNX")), job, pixels), found)
    unlisted = {operator for operator, _ in nodes}.difference(*operators.values())
    if error > _TOLERANCE or unlisted:
        file.unlink()
        fault = f"needs {', '.join(sorted(unlisted))}" if unlisted else f"gives other values (error {error:.2g})"
        return [f"The files for a reduced mobile build are left out: {file.name} {fault}. Use model.onnx."]
    lines = [f"{opset};{','.join(sorted(names))}\n" for opset, names in sorted(operators.items())]
    job.path.with_name("required_operators.config").write_text("".join(lines), encoding="utf-8")
    return [_OTHER_ROUNDING] if job.plan.convs else []


def _portable(file_format: str) -> ort.SessionOptions:
    options = ort.SessionOptions()
    # The level above this one takes float kernels of this machine's own, whose sums differ in the last bit.
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.add_session_config_entry("session.save_model_format", file_format)
    return options


def _operators(model: onnx.ModelProto) -> dict[str, set[str]]:
    """By "domain;version"."""
    # On loading, ONNX Runtime moves integer kernels to channels-last, which brings in these.
    by_domain = defaultdict(set, {"": {"Transpose"}, "com.microsoft": {"NhwcMaxPool", "QLinearConv"}})
    for node in model.graph.node:
        by_domain[node.domain].add(node.op_type)
    opsets = (opset for opset in model.opset_import if opset.domain in by_domain)
    return {f"{opset.domain or 'ai.onnx'};{opset.version}": by_domain[opset.domain] for opset in opsets}


def _run(session: ort.InferenceSession, job: Job, pixels: np.ndarray) -> Tensors:
    names = list(job.graph.outputs)
    return dict(zip(names, session.run(names, {job.graph.input: pixels[None]}), strict=True))
