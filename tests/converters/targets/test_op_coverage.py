"""What custom blocks commonly use, in every real engine, against PyTorch."""

import pytest

from edge_sdk import EdgeError
from edge_sdk.converters.graph.reference import Reference, as_batch
from edge_sdk.converters.plan import Plan
from edge_sdk.converters.targets import get_target
from edge_sdk.converters.targets.base import Job
from edge_sdk.core.tensors import worst_error
from edge_sdk.runtimes import Model, open_engine
from tests.blocks import FIXED, FREE, OTHER_SIZE, SIZE
from tests.graphs import ROUNDING, Net, after_conv, optimised, random_pixels


def open_lowered(graph, target_name, folder, free):
    target = get_target(target_name)
    network = target.lower(Job(target.prepare(graph), Plan(), folder / target_name, free, keep_layout=True))
    return open_engine(target.engine, Model.read(folder, network), threads=1)


@pytest.mark.parametrize("name", FREE | FIXED)
def test_every_engine_matches_pytorch(name, tmp_path):
    sizes = [SIZE, OTHER_SIZE] if name in FREE else [SIZE]
    graph = optimised((FREE | FIXED)[name], SIZE, sizes[1:])
    for target in ("ncnn", "tflite", "onnx"):
        engine = open_lowered(graph, target, tmp_path, free=name in FREE)
        for pixels in map(random_pixels, sizes):
            assert worst_error(Reference(graph)(as_batch(pixels)), engine.run(pixels)) < ROUNDING, (
                target,
                pixels.shape,
            )


@pytest.mark.parametrize("target", ["ncnn", "tflite"])
def test_a_missing_op_names_the_users_module(target, tmp_path):
    graph = optimised(Net(lambda m, x: m.neck(x), neck=after_conv(lambda m, x: x.cumsum(2))))
    with pytest.raises(EdgeError, match=r"module neck\.1: .* has no CumSum"):
        open_lowered(graph, target, tmp_path, free=False)
