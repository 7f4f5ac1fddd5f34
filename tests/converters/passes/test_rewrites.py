"""Each rule on a case that it must rewrite and on near misses. `optimised` checks the values against PyTorch."""

import random

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from edge_sdk.converters.graph import Graph, Node, rewrite
from edge_sdk.converters.graph.expansions import conv
from edge_sdk.converters.passes import affine
from edge_sdk.converters.passes.resampling import transposed_as_subpixel
from edge_sdk.converters.pixel_formats import PIXEL_FORMATS
from tests.blocks import FREE
from tests.graphs import Net, after_conv, assert_same_values, ops, optimised


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: torch.sigmoid(x) * x, "Silu"),
        (lambda x: x * F.relu6(x + 3) / 6, "HardSwish"),
        (lambda x: x * (F.hardtanh(x + 3, 0.0, 6.0) / 6), "HardSwish"),
        (lambda x: x * F.softplus(x).tanh(), "Mish"),
        (F.gelu, "Gelu"),
    ],
)
def test_activations_are_recognised_however_they_are_spelt(function, expected):
    assert ops(optimised(after_conv(lambda m, x: function(x)))) == {"Conv": 1, expected: 1}


@pytest.mark.parametrize(
    "function", [lambda x: x * torch.sigmoid(1.01 * x), lambda x: x * torch.sigmoid(x.mean(1, True))]
)
def test_near_activations_are_left_alone(function):
    assert "Silu" not in ops(optimised(after_conv(lambda m, x: function(x))))


@pytest.mark.parametrize("shared", [False, True])
def test_batch_norm_folds_unless_its_input_has_another_reader(shared):
    values = dict(zip(("scale", "bias", "mean", "variance"), (torch.rand(4, 5) + 0.1).numpy(), strict=True))
    origin = Node("", (), "")
    first = conv(origin, "x", torch.randn(5, 3, 3, 3).numpy())
    norm = Node("BatchNormalization", (first.name,), "y", values)
    before = Graph([first, norm], "x", (1, 3, 6, 7), {"y": "y"} | ({"z": first.name} if shared else {}))
    after = rewrite(before, [affine.batch_norm_as_affine, affine.arithmetic_as_affine, affine.fold_affine_backward])
    assert ops(after) == ({"Conv": 1, "Affine": 1} if shared else {"Conv": 1})
    assert_same_values(before, after)


@pytest.mark.parametrize(
    ("pixels", "padding", "left_over"),
    [("rgb01", 1, {}), ("bgr255", 1, {}), ("imagenet", 0, {}), ("imagenet", 1, {"Affine": 1})],
)
def test_input_scaling_and_order_fold_only_where_that_is_exact(pixels, padding, left_over):
    graph = optimised(nn.Conv2d(3, 4, 3, padding=padding), pixel_format=PIXEL_FORMATS[pixels])
    assert ops(graph) == {"Conv": 1, **left_over}


def test_a_constant_that_varies_over_the_map_is_not_an_affine():
    assert "Add" in ops(optimised(after_conv(lambda m, x: x + m.row, row=nn.Parameter(torch.zeros(20)))))


@pytest.mark.parametrize("order", [lambda g, w, f: g * w * f, lambda g, w, f: g * (f * w), lambda g, w, f: (g * f) * w])
def test_a_gate_scales_the_pooled_weights_not_the_map(order):
    def forward(m, x):
        return order(m.gate, x.mean((2, 3), keepdim=True).sigmoid(), x.relu())

    graph = optimised(after_conv(forward, gate=nn.Parameter(torch.zeros(1))))
    assert [graph.shape(node.name) for node in graph.nodes if node.op == "Affine"] == [(1, 8, 1, 1)]


def test_a_chunked_convolution_becomes_two():
    assert ops(optimised(after_conv(lambda m, x: F.silu(x).chunk(2, 1)))) == {"Conv": 2, "Silu": 2}


def test_overlapping_picks_do_not_repeat_a_convolution():
    assert ops(optimised(after_conv(lambda m, x: (x[:, :6], x[:, 2:])))) == {"Conv": 1, "Channels": 2}


@pytest.mark.parametrize(
    ("kernel", "mode", "moved"), [(1, "nearest", True), (3, "nearest", False), (1, "bilinear", False)]
)
def test_only_a_pointwise_convolution_moves_ahead_of_a_repeating_upsample(kernel, mode, moved):
    def forward(m, x):
        return m.mix(torch.cat([F.interpolate(F.max_pool2d(x, 2), scale_factor=2, mode=mode), x], 1))

    graph = optimised(after_conv(forward, mix=nn.Conv2d(16, 4, kernel)), also_at=[(8, 6)])
    assert ("Concat" not in ops(graph)) == moved


def test_a_pooling_pyramid_is_chained():
    graph = optimised(after_conv(lambda m, x: [F.max_pool2d(x, size, 1, size // 2) for size in (5, 9, 13)]))
    assert [node["kernel_shape"] for node in graph.nodes if node.op == "MaxPool"] == [(5, 5)] * 3


def attend(m, x, windows=1, axis=-1):
    query, key, value = m.qkv(x).view(1, 2, 32, -1).split([8, 8, 16], 2)
    if windows > 1:
        query, key, value = (part.reshape(1, 2 * windows, part.shape[2], -1) for part in (query, key, value))
    weights = (query.transpose(-2, -1) @ key * 0.3).softmax(axis)
    return (value @ weights.transpose(-2, -1)).reshape(1, 32, *x.shape[2:])


def test_attention_holds_at_every_size():
    graph = optimised(after_conv(attend, qkv=nn.Conv2d(8, 64, 1)), also_at=[(5, 7), (20, 12)])
    assert all(-1 in node["shape"] for node in graph.nodes if node.op == "Reshape")


@pytest.mark.parametrize("options", [{"windows": 2}, {"axis": -2}])
def test_other_attention_is_left_alone(options):
    graph = optimised(after_conv(lambda m, x: attend(m, x, **options), qkv=nn.Conv2d(8, 64, 1)))
    assert ops(graph)["Softmax"] == 1


def test_a_reshape_that_mixes_pixels_is_left_alone():
    assert "Channels" not in ops(optimised(after_conv(lambda m, x: x.transpose(2, 3).reshape(x.shape))))


@pytest.mark.parametrize("seed", range(12))
def test_any_transposed_convolution_is_a_subpixel_one(seed):
    pick = random.Random(seed).randint
    stride, kernel = pick(1, 3), (pick(2, 5), pick(2, 5))
    layer = nn.ConvTranspose2d(8, 4, kernel, stride, (pick(0, 1), pick(0, 1)), pick(0, stride - 1), groups=pick(1, 2))
    before = optimised(after_conv(lambda m, x: m.layer(x), layer=layer))
    after = rewrite(before, [transposed_as_subpixel])
    assert "ConvTranspose" not in ops(after)
    assert_same_values(before.resized(7, 9), after.resized(7, 9))


@pytest.mark.parametrize("seed", range(15))
def test_random_chains_of_channel_ops_keep_their_values(seed):
    chance = random.Random(seed)
    steps = [
        lambda m, x: x[:, order],
        lambda m, x: torch.cat([x[:, 5:], x[:, :5]], 1),
        lambda m, x: x * m.scale,
        lambda m, x: 2 - x,
        lambda m, x: m.norm(x),
        lambda m, x: m.padded(x),
        lambda m, x: m.grouped(x),
        lambda m, x: F.max_pool2d(x, 3, 1, 1),
        lambda m, x: x + F.silu(x),
    ]
    order, chain = chance.sample(range(8), 8), chance.choices(steps, k=7)

    def forward(m, x):
        for step in chain:
            x = step(m, x)
        return x

    parts = {
        "padded": nn.Conv2d(8, 8, 3, padding=1),
        "grouped": nn.Conv2d(8, 8, 1, groups=2),
        "norm": nn.BatchNorm2d(8),
    }
    graph = optimised(after_conv(forward, scale=nn.Parameter(torch.zeros(8, 1, 1)), **parts), also_at=[(4, 4)])
    assert not {"BatchNormalization", "Gather", "Slice"} & ops(graph).keys()


def test_the_result_is_the_same_on_every_run():
    names = [[(node.name, node.op) for node in optimised(Net(lambda m, x: x[..., ::2, ::2])).nodes] for _ in range(2)]
    assert names[0] == names[1]


@pytest.mark.parametrize("size", [(1, 1), (1, 8), (8, 1)])
@pytest.mark.parametrize("name", [name for name in FREE if "attention" in name])
def test_the_passes_finish_on_a_map_of_one_row_or_column(name, size):
    assert ops(optimised(FREE[name], size))["Conv"]
