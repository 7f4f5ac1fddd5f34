"""Running and exporting a PyTorch model."""

import io
import re
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from edge_sdk.converters.graph import Graph, Shape
from edge_sdk.converters.graph.from_onnx import from_onnx, module_path
from edge_sdk.converters.graph.normalise import normalise
from edge_sdk.converters.graph.to_onnx import OPSET
from edge_sdk.errors import EdgeError, first_line


def failing_module(network: nn.Module, error: BaseException) -> str:
    """The innermost module that was running when `error` was raised."""
    paths = {id(module): path for path, module in network.named_modules()}
    running = [frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__)]
    for module in reversed(running):
        if paths.get(id(module)):
            return f"module {paths[id(module)]} ({type(module).__name__})"
    return type(network).__name__


def tensors_in(value: Any) -> list[Tensor]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, Tensor) else []


def export(wrapper: nn.Module, shape: Shape, names: Sequence[str]) -> Graph:
    """Trace `wrapper`, whose child `edge_sdk_root` is the user's model."""
    buffer = io.BytesIO()
    torch._C._jit_set_onnx_log_enabled(False)  # or a failure prints the whole trace
    with warnings.catch_warnings(), torch.no_grad(), _plain_attention():
        warnings.simplefilter("ignore")  # what tracing gets wrong, verification finds
        example = (torch.rand(shape, generator=torch.Generator().manual_seed(0)),)
        try:
            # The tracing exporter takes 2 s for YOLO26n, where the `torch.export` one takes 14.
            torch.onnx.export(wrapper, example, buffer, dynamo=False, opset_version=OPSET, output_names=names)  # type: ignore[arg-type]
        except Exception as error:
            advice = "Rewrite that block with ops that ONNX has."
            raise EdgeError(_culprit(wrapper, error), f"it cannot be exported ({first_line(error)})", advice) from error
    return normalise(from_onnx(onnx.load_from_string(buffer.getvalue()), shape))


@contextmanager
def _plain_attention() -> Iterator[None]:
    """The fused kernel that `nn.MultiheadAttention` prefers has no ONNX form."""
    enabled = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(enabled)


def _culprit(wrapper: Any, error: Exception) -> str:
    """The exporter names the op that it lacks, and the trace knows which module called it."""
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        node = frame.f_locals.get("node")
        if isinstance(node, torch._C.Node) and (scopes := re.findall(r"::([^/]+)", node.scopeName())):
            return f"module {module_path('/'.join(['', *scopes, ''])) or 'at the top'}"
    return failing_module(wrapper.edge_sdk_root, error)
