"""A file that does not compute what the verified one does is left out. Each test plants a fault in one."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from torch import nn

from edge_sdk.converters.branches import write_staged
from edge_sdk.converters.plan import Plan
from edge_sdk.converters.stem import write_gpu_stem
from edge_sdk.converters.targets.base import Job
from edge_sdk.converters.targets.onnx import ONNX, mobile
from edge_sdk.converters.workbench import Workbench
from edge_sdk.core.letterbox import Input
from edge_sdk.nn import Focus
from edge_sdk.tasks.head import Head, Level
from edge_sdk.tasks.raw import Raw
from tests.graphs import Net, optimised

MOBILE_FILES = {"model.ort", "required_operators.config"}


@pytest.fixture(scope="module")
def graph():
    parts = {"stem": Focus(3, 8, 3), "box": nn.Conv2d(8, 4, 3, padding=1), "scores": nn.Conv2d(8, 2, 1)}
    return optimised(Net(lambda m, x: (m.box(y := m.stem(x)), m.scores(y)), **parts), (32, 32))


@pytest.fixture
def job(graph, tmp_path):
    job = Job(graph, Plan(), tmp_path / "model", free_size=True)
    ONNX.lower(job)
    return job


def files(job):
    return {file.name for file in job.path.parent.iterdir()} - {"model.onnx"}


def spoilt(graph):
    convs = {
        node.name: replace(node, attrs={**node.attrs, "bias": node["bias"] + 0.1})
        for node in graph.nodes
        if node.op == "Conv"
    }
    return graph.with_nodes(convs.get(node.name, node) for node in graph.nodes)


def with_wrong_parts(wrong):
    return replace(
        ONNX,
        lower=lambda job: ONNX.lower(job if job.takes_pixels or not wrong else replace(job, graph=spoilt(job.graph))),
    )


@pytest.mark.parametrize("wrong", [False, True])
def test_the_trunk(job, wrong):
    bench = Workbench("net", "onnx", with_wrong_parts(wrong), job.graph, Input(32, 32, False, 2), Raw(), ())
    stem = write_gpu_stem(bench, job, ONNX.lower(job))
    assert (stem is None, files(job)) == (wrong, set() if wrong else {"stem.npz", "trunk.onnx"})


@pytest.mark.parametrize("wrong", [False, True])
def test_the_box_branches(job, wrong):
    box, scores = job.graph.outputs
    staged = write_staged(with_wrong_parts(wrong), job, ONNX.lower(job), Head("distances", (Level(2, box, scores),)))
    assert (staged is None, files(job)) == (wrong, set() if wrong else {"scores.onnx", f"{box}.onnx"})


def test_the_mobile_files(job):
    assert ONNX.finish(job) == [] and files(job) == MOBILE_FILES


def test_a_wrong_ort_file(job, monkeypatch):
    save = mobile.save_optimised

    def save_another(model, options, file):
        other = onnx.ModelProto.FromString(model.SerializeToString())
        bias = next(tensor for tensor in other.graph.initializer if tensor.name.endswith("bias"))
        bias.raw_data = np.ones(bias.dims, np.float32).tobytes()
        save(other, options, file)

    monkeypatch.setattr(mobile, "save_optimised", save_another)
    assert "other values" in ONNX.finish(job)[0] and not files(job)


def test_an_operator_list_with_a_gap(job, monkeypatch):
    operators = mobile._operators
    monkeypatch.setattr(
        mobile, "_operators", lambda model: {key: ops - {"Conv"} for key, ops in operators(model).items()}
    )
    assert "needs Conv" in ONNX.finish(job)[0] and not files(job)
