from copy import deepcopy

import pytest
import torch

from edge_sdk import EdgeError
from edge_sdk.nn import C3k2_EVA, EVABlock, EVABottleneck, freeze_gates, record_channel_weights
from tests.nn.user_blocks import EVA


def test_the_block_equals_a_separate_reading_of_the_definition():
    ours, theirs = EVABlock(48), EVA(48)
    gate_first = zip(ours.state_dict(), theirs.state_dict().values(), strict=True)
    ours.load_state_dict({name: value.squeeze() if name == "gate" else value for name, value in gate_first})
    x = torch.randn(2, 48, 5, 7)
    torch.testing.assert_close(ours(x), theirs(x))
    assert ours.gate.item() == pytest.approx(0.1)


def test_each_ablation_drops_its_half():
    x = torch.randn(2, 16, 5, 7)
    fusion_only, refinement_only = EVABlock(16, refinement=False, gate=0.3), EVABlock(16, fusion=False, gate=0.3)
    torch.testing.assert_close(fusion_only(x), x + 0.3 * fusion_only.fusion(x))
    torch.testing.assert_close(refinement_only(x), x + 0.3 * refinement_only.refinement(x) * x)
    sizes = [sum(p.numel() for p in block.parameters()) for block in (fusion_only, refinement_only, EVABlock(16))]
    assert sizes[0] + sizes[1] == sizes[2] + 1  # each has a gate


@pytest.mark.parametrize("dilation", [1, 3])
def test_dilation_sets_how_far_the_block_sees(dilation):
    x = torch.randn(1, 16, 9, 9, requires_grad=True)
    EVABlock(16, dilation=dilation, refinement=False).eval()(x)[0, :, 4, 4].sum().backward()
    assert x.grad[0].abs().sum((0, 1)).nonzero().flatten().tolist() == [4 - dilation, 4, 4 + dilation]


def test_a_frozen_gate_escapes_weight_decay_too_and_learns_once_freed():
    block = EVABlock(16, freeze_gate=True).requires_grad_()
    optimizer = torch.optim.SGD(block.parameters(), 0.1, weight_decay=0.1)

    def gate_after_a_step():
        block(torch.randn(2, 16, 4, 4)).square().mean().backward()
        optimizer.step()
        return block.gate.item()

    assert gate_after_a_step() == pytest.approx(0.1)
    freeze_gates(block, False)
    assert gate_after_a_step() != pytest.approx(0.1)


def test_the_block_runs_in_fp32_under_autocast():
    block = EVABlock(16)
    x = (60_000 * torch.randn(2, 16, 4, 4).sign()).half()  # sums of these overflow FP16
    with torch.autocast("cpu", torch.float16):
        assert not block.fusion(x).isfinite().all()
        found = block(x)
    assert torch.equal(found, block(x.float()))


def test_channel_weights_can_be_distilled():
    stage = C3k2_EVA(16, 32, n=2)
    with record_channel_weights(stage) as weights:
        stage(torch.randn(3, 16, 4, 4))
    assert {name: w.shape for name, w in weights.items()} == {"m.0.eva": (3, 16), "m.1.eva": (3, 16)}
    weights["m.0.eva"].sum().backward()
    assert stage.m[0].eva.refinement.expand.weight.grad.any()
    weights.clear()
    deepcopy(stage)(torch.randn(3, 16, 4, 4))
    assert not weights


@pytest.mark.parametrize(("c2", "shortcut", "added"), [(16, True, True), (16, False, False), (32, True, False)])
def test_the_bottleneck_adds_its_input_only_when_it_can(c2, shortcut, added):
    bottleneck, x = EVABottleneck(16, c2, shortcut).eval(), torch.randn(1, 16, 4, 4)
    torch.nn.init.zeros_(bottleneck.cv3.conv.weight)
    assert torch.equal(bottleneck(x), x if added else torch.zeros(1, c2, 4, 4))


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: EVABlock(20), "20 input and 10 hidden channels .* 4 groups.* 1, 2, 5, 10"),
        (lambda: EVABlock(16, g=0), "0 groups"),
        (lambda: EVABlock(0), "0 input channels"),
        (lambda: EVABlock(16, alpha=0), "alpha is 0"),
        (lambda: EVABlock(16, dilation=0), "dilation 0"),
        (lambda: EVABlock(16, fusion=False, refinement=False), "both"),
        (lambda: C3k2_EVA(16, 16, e=0.01), "leaves none"),
        (lambda: C3k2_EVA(16, 16, n=0), "0 bottlenecks"),
    ],
)
def test_impossible_sizes_are_explained(attempt, message):
    with pytest.raises(EdgeError, match=message):
        attempt()
