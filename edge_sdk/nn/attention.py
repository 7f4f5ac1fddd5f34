"""Attention over channels."""

from torch import Tensor, nn


class ChannelWeights(nn.Module):
    """A weight between 0 and 1 for each channel, from the channels' means: (n, c, h, w) to (n, c, 1, 1)."""

    def __init__(self, c: int) -> None:
        super().__init__()
        hidden = max(8, c // 4)
        self.squeeze = nn.Conv2d(c, hidden, 1, bias=False)
        self.expand = nn.Conv2d(hidden, c, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.expand(self.squeeze(nn.functional.adaptive_avg_pool2d(x, 1)).relu()).sigmoid()
