import subprocess
import sys

import pytest
import torch
from torch import nn

from edge_sdk import EdgeError
from edge_sdk.nn import Conv, Focus, join_slices, take_slices


def test_slices_are_in_yolov5_order_and_keep_their_channels_together():
    cell = torch.tensor([[0.0, 1], [10, 11]])  # 10 * row + column
    image = torch.stack([cell, cell + 100])[None]
    assert take_slices(image).flatten().tolist() == [0, 100, 10, 110, 1, 101, 11, 111]
    assert Focus(2, 8, expansion=2).slices(image).flatten().tolist() == [0, 100, 11, 111]
    assert Focus(2, 8, expansion=8).slices(image).flatten().tolist()[8:] == [11, 111] * 4


@pytest.mark.parametrize("expansion", [4, 8])
def test_the_inverse_is_exact(expansion):
    for _ in range(20):
        batch, channels, rows, columns = torch.randint(1, 6, (4,)).tolist()
        image = torch.randn(batch, channels, 2 * rows, 2 * columns)
        focus = Focus(channels, 8, expansion=expansion)
        assert focus.slices(image).shape == (batch, expansion * channels, rows, columns)
        assert torch.equal(focus.inverse(focus.slices(image)), image)


def test_a_focus_revived_without_its_constructor_runs():
    built, revived = Focus(3, 8).eval(), Focus.__new__(Focus)
    nn.Module.__init__(revived)
    revived.conv = built.conv
    image = torch.rand(1, 3, 6, 8)
    assert torch.equal(revived(image), built(image))


@pytest.mark.parametrize(("stem_kernel", "focus_kernel", "expansion"), [(3, 3, 4), (6, 3, 4), (3, 3, 8), (2, 1, 4)])
def test_focus_imitates_a_stride_stem(stem_kernel, focus_kernel, expansion):
    stem, focus = Conv(3, 8, stem_kernel, 2), Focus(3, 8, focus_kernel, expansion=expansion)
    image = torch.rand(2, 3, 10, 14)
    stem(image)  # moves BatchNorm off its first values
    assert focus.imitate(stem.conv, stem.bn)
    torch.testing.assert_close(focus.eval()(image), stem.eval()(image))


@pytest.mark.parametrize(
    ("stem", "focus"),
    [
        (Conv(3, 8, 7, 2), Focus(3, 8)),
        (Conv(3, 8, 3, 1), Focus(3, 8)),
        (Conv(3, 16, 3, 2), Focus(3, 8)),
        (Conv(1, 8, 3, 2), Focus(3, 8)),
        (Conv(3, 8, 3, 2), Focus(3, 8, 1)),
        (Conv(3, 8, 3, 2), Focus(3, 8, expansion=2)),
    ],
)
def test_a_stem_that_does_not_fit_changes_nothing(stem, focus):
    before = focus.conv.conv.weight.clone()
    assert not focus.imitate(stem.conv, stem.bn)
    assert torch.equal(focus.conv.conv.weight, before)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Focus(3, 8, expansion=3), "Use 2, 4 or 8"),
        (lambda: Focus(3, 8, 2), "odd kernel"),
        (lambda: Focus(3, 0), "0 output channels"),
        (lambda: Focus(3, 8)(torch.zeros(1, 3, 7, 8)), "7x8.*even"),
        (lambda: Focus(3, 8, expansion=2).inverse(torch.zeros(1, 6, 2, 2)), "drops half"),
        (lambda: join_slices(torch.zeros(1, 6, 2, 2)), "not four equal slices"),
    ],
)
def test_impossible_sizes_are_explained(attempt, message):
    with pytest.raises(EdgeError, match=message):
        attempt()


def test_the_blocks_need_no_ultralytics():
    subprocess.run(
        [sys.executable, "-c", "import sys, edge_sdk.nn; sys.exit('ultralytics' in sys.modules)"], check=True
    )
