"""Variations on Focus, and the plain stems to compare them with. Each halves height and width."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from edge_sdk.nn.attention import ChannelWeights
from edge_sdk.nn.conv import Conv, check_groups, same_padding
from edge_sdk.nn.focus import Focus
from edge_sdk.nn.slicing import ANTIDIAGONAL, DIAGONAL, take_slices


class GroupNormFocus(nn.Module):
    """Four slices, a convolution in `groups` groups, GroupNorm over the same groups, and SiLU."""

    def __init__(self, c1: int, c2: int, k: int = 3, groups: int = 4) -> None:
        super().__init__()
        check_groups("GroupNormFocus", groups, sliced=4 * c1, output=c2)
        self.conv = nn.Conv2d(4 * c1, c2, k, padding=same_padding(k), groups=groups, bias=False)
        self.norm = nn.GroupNorm(groups, c2)
        self.act = nn.SiLU()

    def forward(self, x: Tensor) -> Tensor:
        return self.act(self.norm(self.conv(take_slices(x))))


class ShuffleFocus(Focus):
    """Focus, then a channel shuffle: the output takes one channel from each of `groups` groups in turn."""

    def __init__(self, c1: int, c2: int, k: int = 3, groups: int = 4) -> None:
        check_groups("ShuffleFocus", groups, output=c2)
        super().__init__(c1, c2, k)
        self.order = torch.arange(c2).view(groups, -1).T.flatten().tolist()

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x)[:, self.order]


class AttentionFocus(Focus):
    """Focus that scales each sliced channel by a weight computed from the image."""

    def __init__(self, c1: int, c2: int, k: int = 3) -> None:
        super().__init__(c1, c2, k)
        self.weights = ChannelWeights(4 * c1)

    def forward(self, x: Tensor) -> Tensor:
        slices = self.slices(x)
        return self.conv(slices * self.weights(slices))


class CrossStageFocus(nn.Module):
    """One diagonal of each 2x2 cell goes through a k x k Conv and the other through a 1x1; a 1x1 Conv mixes them."""

    def __init__(self, c1: int, c2: int, k: int = 3) -> None:
        super().__init__()
        self.wide = Conv(2 * c1, c2 - c2 // 2, k)
        self.narrow = Conv(2 * c1, c2 // 2)
        self.mix = Conv(c2, c2)

    def forward(self, x: Tensor) -> Tensor:
        return self.mix(torch.cat([self.wide(take_slices(x, DIAGONAL)), self.narrow(take_slices(x, ANTIDIAGONAL))], 1))


class DynamicFocus(nn.Module):
    """Moves between 2x and 4x expansion by a gate that it computes from each image's fine detail.

    The gate scales two slices rather than skip them, so that one graph serves every image.
    """

    def __init__(self, c1: int, c2: int, k: int = 3) -> None:
        super().__init__()
        self.detail = nn.Sequential(nn.Conv2d(2 * c1, 1, 1, bias=False), nn.BatchNorm2d(1))
        nn.init.constant_(self.detail.get_parameter("0.weight"), 1 / (2 * c1))  # more detail opens the gate
        self.conv = Conv(4 * c1, c2, k)

    def forward(self, x: Tensor) -> Tensor:
        kept, optional = take_slices(x, DIAGONAL), take_slices(x, ANTIDIAGONAL)
        gate = F.adaptive_avg_pool2d(self.detail((kept - optional).abs()), 1).sigmoid()
        return self.conv(torch.cat([kept, optional * gate], 1))


class StrideStem(Conv):
    """One convolution of stride 2, as in YOLOv8 and later."""

    def __init__(self, c1: int, c2: int, k: int = 3) -> None:
        super().__init__(c1, c2, k, 2)


class SeparableStem(nn.Module):
    """A depthwise convolution of stride 2 with `multiplier` filters for each input channel, then a 1x1 Conv."""

    def __init__(self, c1: int, c2: int, k: int = 3, multiplier: int = 1) -> None:
        super().__init__()
        self.depthwise = Conv(c1, multiplier * c1, k, 2, g=c1)
        self.pointwise = Conv(multiplier * c1, c2)

    def forward(self, x: Tensor) -> Tensor:
        return self.pointwise(self.depthwise(x))
