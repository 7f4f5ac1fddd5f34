"""Focus: stride-2 slices of the image, joined along channels and convolved."""

import torch
from torch import Tensor, nn

from edge_sdk.nn.conv import Conv


class Focus(nn.Module):
    def __init__(self, c1: int, c2: int, k: int = 3) -> None:
        super().__init__()
        self.conv = Conv(4 * c1, c2, k)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(torch.cat([x[..., row::2, column::2] for row, column in ((0, 0), (1, 0), (0, 1), (1, 1))], 1))
