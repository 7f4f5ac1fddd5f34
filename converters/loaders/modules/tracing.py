"""Running and exporting a PyTorch model."""

import io
import re
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import fields, is_dataclass
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from edge_sdk.converters.graph import Graph, Shape
from edge_sdk.converters.graph.from_onnx import from_onnx, module_path
from edge_sdk.converters.graph.normalise import normalise
from edge_sdk.converters.graph.to_onnx import OPSET
from edge_sdk.converters.loaders.checkpoint.unknown import watched
from edge_sdk.converters.loaders.checkpoint.user_code.patches import replaced
from edge_sdk.core.errors import EdgeError, first_line


def failing_module(network: nn.Module, error: BaseException) -> str:
    """The innermost module that was running when `error` was raised."""
    paths = {id(module): path for path, module in network.named_modules()}
    running = [frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__)]
    for module in reversed(running):
        if paths.get(id(module)):
            return f"module {paths[id(module)]} ({type(module).__name__})"
    return type(network).__name__


def run_within(network: nn.Module, context: Callable[[], AbstractContextManager[Any]]) -> None:
    """From now on each call of the network, with its hooks, is in that context and may use no unknown value."""

    def call(*inputs: Any) -> Any:
        with context():
            return watched(network._call_impl, *inputs)

    network._compiled_call_impl = call  # where `Module.compile` puts its own wrapper


def tensors_in(value: Any) -> list[Tensor]:
    if isinstance(value, dict):
        value = list(value.values())
    if is_dataclass(value):
        value = [getattr(value, field.name) for field in fields(value)]
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, Tensor) else []


def export(wrapper: nn.Module, shape: Shape, names: Sequence[str]) -> Graph:
    """Trace `wrapper`, whose child `edge_sdk_root` is the user's model."""
    buffer = io.BytesIO()
    torch._C._jit_set_onnx_log_enabled(False)  # or a failure prints the whole trace
    stay_silent = replaced(torch._C, "_jit_set_onnx_log_enabled", lambda _: None)  # the exporter would undo that
    with warnings.catch_warnings(), torch.no_grad(), _plain_attention(), stay_silent:
        warnings.simplefilter("ignore")  # what tracing gets wrong, verification finds
        example = (torch.rand(shape, generator=torch.Generator().manual_seed(0)),)
        try:
            # The tracing exporter takes 2 s for YOLO26n, where the `torch.export` one takes 14.
            torch.onnx.export(wrapper, example, buffer, dynamo=False, opset_version=OPSET, output_names=names)  # type: ignore[arg-type]
        except EdgeError:
            raise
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
