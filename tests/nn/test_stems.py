import pytest
import torch
from torch.nn import functional as F

from benchmarks.stems import STEMS
from edge_sdk import EdgeError
from edge_sdk.nn import AttentionFocus, CrossStageFocus, DynamicFocus, Focus, GroupNormFocus, ShuffleFocus


@pytest.mark.parametrize("name", STEMS)
@pytest.mark.parametrize("channels", [1, 3])
def test_every_stem_halves_the_image_and_trains_all_of_its_weights(name, channels):
    stem = STEMS[name](channels, 16)
    features = stem(torch.rand(1, channels, 12, 20))
    assert features.shape == (1, 16, 6, 10)
    (features * torch.randn_like(features)).sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in stem.parameters())


def test_shuffle_is_pytorchs_channel_shuffle():
    stem, image = ShuffleFocus(3, 24).eval(), torch.rand(2, 3, 8, 8)
    assert torch.equal(stem(image), F.channel_shuffle(Focus.forward(stem, image), 4))


def test_attention_weights_depend_on_the_image():
    stem = AttentionFocus(3, 8)
    dark, bright = (stem.weights(stem.slices(torch.full((1, 3, 4, 4), level))) for level in (0.1, 0.9))
    assert not torch.allclose(dark, bright)


def test_the_cross_stage_branches_read_different_pixels():
    stem, image = CrossStageFocus(1, 8).eval(), torch.arange(4.0).view(1, 1, 2, 2)
    seen = []
    for branch in (stem.wide, stem.narrow):
        branch.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].flatten().tolist()))
    stem(image)
    assert seen == [[0, 3], [2, 1]]


def test_the_dynamic_gate_opens_for_the_image_with_more_detail():
    stem = DynamicFocus(3, 8)
    images = torch.ones(2, 3, 8, 8)
    images[1, :, ::2, ::2] = 0  # a pixel that is always kept, so the gated ones are still 1
    seen = []
    stem.conv.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][:, 6:].mean((1, 2, 3))))
    stem(images)
    flat, detailed = seen[0]
    assert flat < 0.5 < detailed


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: GroupNormFocus(3, 32, groups=8), "12 sliced and 32 output channels .* 8 groups.* 1, 2, 4"),
        (lambda: ShuffleFocus(3, 18), "18 output channels .* 4 groups"),
        (lambda: CrossStageFocus(3, 1), "0 output channels"),
    ],
)
def test_impossible_groups_are_explained(attempt, message):
    with pytest.raises(EdgeError, match=message):
        attempt()
