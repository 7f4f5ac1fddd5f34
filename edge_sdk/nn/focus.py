"""Focus: stride-2 slices of the image, joined along channels and convolved."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from edge_sdk.core.errors import EdgeError
from edge_sdk.nn.conv import Conv
from edge_sdk.nn.slicing import DIAGONAL, join_slices, take_slices


class Focus(nn.Module):
    """Halves height and width. The convolution reads `expansion` times the input's channels:

    - 2: the two slices on the diagonal of each 2x2 cell, so half of the pixels.
    - 4: all four slices, as in YOLOv5 and YOLOX.
    - 8: those, then the four slices of the image's 3x3 maximum, an estimate of the local light.
    """

    expansion = 4  # a Focus revived from a YOLOv5 checkpoint has only `conv`

    def __init__(self, c1: int, c2: int, k: int = 3, s: int = 1, *, expansion: int = 4) -> None:
        super().__init__()
        if expansion not in (2, 4, 8):
            raise EdgeError("Focus", f"the expansion is {expansion!r}", "Use 2, 4 or 8.")
        self.expansion = expansion
        self.conv = Conv(expansion * c1, c2, k, s)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(self.slices(x))

    def slices(self, x: Tensor) -> Tensor:
        """What the convolution reads."""
        if self.expansion == 2:
            return take_slices(x, DIAGONAL)
        if self.expansion == 8:
            return torch.cat([take_slices(x), take_slices(F.max_pool2d(x, 3, 1, 1))], 1)
        return take_slices(x)

    def inverse(self, slices: Tensor) -> Tensor:
        """The image that `slices` was given, bit for bit."""
        if self.expansion == 2:
            raise EdgeError("Focus", "2x expansion drops half of the pixels", "Use 4x or 8x to rebuild the image.")
        return join_slices(slices[:, : slices.shape[1] * 4 // self.expansion])

    @torch.no_grad()
    def imitate(self, conv: nn.Conv2d, bn: nn.Module) -> bool:
        """Take on the weights of a stride-2 stem, so as to compute exactly what it does. False if they do not fit."""
        own = self.conv.conv
        size, padding = 2 * own.kernel_size[0], 2 * (own.kernel_size[0] // 2)  # of the equal stride-2 convolution
        if self.expansion == 2 or own.stride != (1, 1) or isinstance(conv.padding, str) or conv.bias is not None:
            return False
        if (conv.stride, conv.dilation, conv.groups) != ((2, 2), (1, 1), 1):
            return False
        if (conv.out_channels, conv.in_channels * self.expansion) != (own.out_channels, own.in_channels):
            return False
        top, left = (padding - side for side in conv.padding)
        margins = (left, size - left - conv.kernel_size[1], top, size - top - conv.kernel_size[0])
        if min(margins) < 0:
            return False
        own.weight.zero_()
        own.weight[:, : 4 * conv.in_channels] = take_slices(F.pad(conv.weight, margins))
        self.conv.bn.load_state_dict(bn.state_dict())
        return True
