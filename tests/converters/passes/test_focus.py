from itertools import permutations

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from edge_sdk.converters.graph import rewrite
from edge_sdk.converters.passes.focus import focus_convolutions, unfold_focus
from tests.graphs import Net, assert_same_values, ops, optimised

CORNERS = [(0, 0), (1, 0), (0, 1), (1, 1)]


def focus(order, kernel=3, channels=3, **conv):
    def forward(m, x):
        return m.conv(torch.cat([x[..., row::2, column::2] for row, column in order], 1))

    return Net(forward, conv=nn.Conv2d(channels * len(order), 8, kernel, padding=kernel // 2, **conv))


@pytest.mark.parametrize("order", list(permutations(CORNERS))[::3])
def test_any_slice_order_folds_into_one_convolution(order):
    (conv,) = optimised(focus(order), also_at=[(8, 6)]).nodes
    assert (conv["weight"].shape, conv["strides"], conv["pads"]) == ((8, 3, 6, 6), (2, 2), (2, 2, 2, 2))


@pytest.mark.parametrize(
    "model",
    [
        focus(CORNERS, kernel=1),
        focus(CORNERS, channels=1),
        focus(CORNERS, groups=4),
        focus(CORNERS, stride=2),
        focus([(0, 0), (1, 1)]),
        focus([(0, 0), (0, 0), (1, 0), (1, 1)]),
        Net(lambda m, x: m.conv(F.pixel_unshuffle(x, 2)), conv=nn.Conv2d(12, 8, 3)),
    ],
)
def test_variants_fold_and_unfold_exactly(model):
    folded = optimised(model)
    sliced = rewrite(folded, [unfold_focus])
    assert ops(folded) == {"Conv": 1}
    assert ops(sliced) == {"SpaceToDepth": 1, "Conv": 1}
    assert len(focus_convolutions(folded)) == len(focus_convolutions(sliced)) == 1
    assert_same_values(folded, sliced)


@pytest.mark.parametrize(
    "pick",
    [
        lambda x: x[..., ::3, ::3],
        lambda x: x[..., ::2, :],
        lambda x: x[..., 2::2, ::2],
        lambda x: x[..., :8:2, ::2],
        lambda x: x[..., :11, :][..., ::2, ::2],
    ],
    ids=["step 3", "one axis", "late start", "early end", "odd height"],
)
def test_other_slices_are_not_focus(pick):
    graph = optimised(Net(lambda m, x: m.conv(pick(x)), conv=nn.Conv2d(3, 8, 3)))
    assert not focus_convolutions(graph)


def test_a_dilated_convolution_keeps_its_slices_as_one_layer():
    assert ops(optimised(focus(CORNERS, dilation=2))) == {"Affine": 1, "SpaceToDepth": 1, "Conv": 1}
