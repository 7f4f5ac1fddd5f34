"""`tensorrt` files hold only what TensorRT 8.6 reads rightly."""

import onnx
import pytest
import torch
from torch import nn

from edge_sdk import EdgeError
from edge_sdk.converters.graph.reference import Reference, as_batch
from edge_sdk.converters.plan import Plan
from edge_sdk.converters.targets.base import Job
from edge_sdk.converters.targets.onnx import TENSORRT
from edge_sdk.core.tensors import worst_error
from edge_sdk.runtimes import Model, open_engine
from tests.blocks import FIXED, FREE, SIZE
from tests.graphs import ROUNDING, after_conv, optimised, random_pixels

BLOCKS = FREE | FIXED | {"rare reductions": after_conv(lambda m, x: x.prod(1) + x.logsumexp(1) + x.norm(1, dim=1))}
CHANGED_IN_OPSET_18 = ["spatial attention", "strip pooling", "layer norm", "normalize", "rare reductions"]
CHANGED_IN_OPSET_18 += ["Mish", "pad", "reflected", "bilinear", "nearest", "coordinate attention", "group norm"]


@pytest.mark.parametrize("name", CHANGED_IN_OPSET_18)
def test_files_are_opset_17(name, tmp_path):
    graph, pixels = optimised(BLOCKS[name], SIZE), random_pixels(SIZE)
    network = TENSORRT.lower(Job(TENSORRT.prepare(graph), Plan(), tmp_path / "model", free_size=False))
    model = onnx.load(tmp_path / "model.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert [opset.version for opset in model.opset_import] == [17]
    found = open_engine("onnxruntime", Model.read(tmp_path, network)).run(pixels)
    assert worst_error(Reference(graph)(as_batch(pixels)), found) < ROUNDING


def test_an_op_that_came_later_is_named(tmp_path):
    fold = nn.Fold((12, 20), 1)
    graph = TENSORRT.prepare(optimised(after_conv(lambda m, x: m.fold(torch.flatten(x, 2)), fold=fold)))
    with pytest.raises(EdgeError, match=r"module 1\.fold: TensorRT 8\.6 has no Col2Im"):
        TENSORRT.lower(Job(graph, Plan(), tmp_path / "model", free_size=False))
