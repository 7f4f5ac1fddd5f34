"""EVA: two-scale fusion and channel refinement on a gated residual branch, and the C3k2 stage built from it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from edge_sdk.core.errors import EdgeError
from edge_sdk.nn.attention import ChannelWeights
from edge_sdk.nn.conv import Conv, check_groups


class TwoScaleFusion(nn.Module):
    """A 1x1 and a grouped 3x3 view of the input, mixed back to its width."""

    def __init__(self, c: int, hidden: int, g: int, dilation: int) -> None:
        super().__init__()
        self.point = Conv(c, hidden)
        self.local = Conv(c, hidden, 3, g=g, d=dilation)
        self.mix = Conv(2 * hidden, c)

    def forward(self, x: Tensor) -> Tensor:
        return self.mix(torch.cat([self.point(x), self.local(x)], 1))


class EVABlock(nn.Module):
    """`x + gate * w * f`, where `f` fuses two scales of `x` and `w` weighs the channels of `f`.

    `fusion=False` makes `f = x`, and `refinement=False` makes `w = 1`. `gate` is the learned scalar's first value.
    """

    warming_up = False  # holds the gate for a while, apart from `freeze_gate`, which is the user's own choice

    def __init__(
        self,
        c: int,
        alpha: float = 0.5,
        g: int = 4,
        *,
        gate: float = 0.1,
        freeze_gate: bool = False,
        fusion: bool = True,
        refinement: bool = True,
        dilation: int = 1,
    ) -> None:
        super().__init__()
        if alpha <= 0:
            raise EdgeError("EVABlock", f"alpha is {alpha}", "Use a share of the channels above 0, such as 0.5.")
        if not fusion and not refinement:
            raise EdgeError("EVABlock", "both fusion and refinement are off", "Keep one, or leave the block out.")
        hidden = max(8, int(c * alpha))
        check_groups("EVABlock", g if fusion else 1, input=c, hidden=hidden)
        self.fusion = TwoScaleFusion(c, hidden, g, dilation) if fusion else None
        self.refinement = ChannelWeights(c) if refinement else None
        self.gate = nn.Parameter(torch.tensor(float(gate)))
        self.freeze_gate = freeze_gate

    def forward(self, x: Tensor) -> Tensor:
        if torch.is_autocast_enabled(x.device.type):  # in FP16, training this block is reported to give NaN
            with torch.autocast(x.device.type, enabled=False):
                return self.forward(x.to(self.gate.dtype))
        # Ultralytics turns `requires_grad` back on for every parameter, so a frozen gate is detached instead.
        gate = self.gate.detach() if self.training and (self.freeze_gate or self.warming_up) else self.gate
        features = x if self.fusion is None else self.fusion(x)
        # The gate scales the c weights, not the whole map.
        return x + features * (gate if self.refinement is None else gate * self.refinement(features))


class EVABottleneck(nn.Module):
    """1x1 Conv, 3x3 Conv, EVA block, 1x1 Conv. Further keywords go to `EVABlock`."""

    def __init__(
        self, c1: int, c2: int, shortcut: bool = True, e: float = 0.5, alpha: float = 0.5, g: int = 4, **options: Any
    ) -> None:
        super().__init__()
        hidden = _hidden_channels("EVABottleneck", c2, e)
        self.cv1 = Conv(c1, hidden)
        self.cv2 = Conv(hidden, hidden, 3)
        self.eva = EVABlock(hidden, alpha, g, **options)
        self.cv3 = Conv(hidden, c2)
        self.add = shortcut and c1 == c2

    def forward(self, x: Tensor) -> Tensor:
        y = self.cv3(self.eva(self.cv2(self.cv1(x))))
        return x + y if self.add else y


class C3k2_EVA(nn.Module):  # noqa: N801 (the published name)
    """Two 1x1 Convs of the input, one followed by `n` EVA bottlenecks, then mixed. Keywords go to `EVABlock`."""

    def __init__(
        self,
        c1: int,
        c2: int,
        n: int = 1,
        shortcut: bool = True,
        e: float = 0.5,
        alpha: float = 0.5,
        g: int = 4,
        **options: Any,
    ) -> None:
        super().__init__()
        if n < 1:
            raise EdgeError("C3k2_EVA", f"it would hold {n} bottlenecks", "Make n 1 or more.")
        hidden = _hidden_channels("C3k2_EVA", c2, e)
        self.cv1 = Conv(c1, hidden)
        self.cv2 = Conv(c1, hidden)
        self.m = nn.Sequential(*(EVABottleneck(hidden, hidden, shortcut, 1.0, alpha, g, **options) for _ in range(n)))
        self.cv3 = Conv(2 * hidden, c2)

    def forward(self, x: Tensor) -> Tensor:
        return self.cv3(torch.cat([self.cv1(x), self.m(self.cv2(x))], 1))


def freeze_gates(model: nn.Module, frozen: bool = True) -> None:
    """Stop, or resume, the learning of every EVA gate in `model`."""
    for module in model.modules():
        if isinstance(module, EVABlock):
            module.freeze_gate = frozen


@contextmanager
def record_channel_weights(model: nn.Module) -> Iterator[dict[str, Tensor]]:
    """Collect each EVA block's latest channel weights, as (batch, channels) tensors that carry gradients.

    They are kept here and not on the blocks, where they would break the copies that EMA and checkpoints make.
    """
    weights: dict[str, Tensor] = {}

    def record(name: str, _module: nn.Module, _inputs: object, output: Tensor) -> None:
        weights[name] = output.flatten(1)

    with ExitStack() as hooks:
        for name, module in model.named_modules():
            if isinstance(module, EVABlock) and module.refinement is not None:
                hooks.enter_context(module.refinement.register_forward_hook(partial(record, name)))
        yield weights


def _hidden_channels(block: str, c2: int, e: float) -> int:
    if int(c2 * e) < 1:
        raise EdgeError(block, f"e = {e} leaves none of {c2} channels", "Raise e or the width.")
    return int(c2 * e)
