"""The unit that every block here is made of."""

from torch import Tensor, nn

from edge_sdk.core.errors import EdgeError


class Conv(nn.Module):
    """A convolution without bias, BatchNorm and SiLU, padded so that only the stride changes the size."""

    def __init__(self, c1: int, c2: int, k: int = 1, s: int = 1, *, g: int = 1, d: int = 1) -> None:
        super().__init__()
        check_groups("Conv", g, input=c1, output=c2)
        self.conv = nn.Conv2d(c1, c2, k, s, same_padding(k, d, s), dilation=d, groups=g, bias=False)
        self.bn: nn.Module = nn.BatchNorm2d(c2)
        self.act: nn.Module = nn.SiLU()

    def forward(self, x: Tensor) -> Tensor:
        return self.act(self.bn(self.conv(x)))


def same_padding(k: int, d: int = 1, s: int = 1) -> int:
    """The padding that makes the output the input's size over the stride."""
    if min(k, d, s) < 1:
        raise EdgeError("Conv", f"the kernel is {k}, the dilation {d} and the stride {s}", "Make each 1 or more.")
    if s == 1 and d * (k - 1) % 2:
        raise EdgeError("Conv", f"no padding lets a {k}x{k} kernel keep the input's size", "Use an odd kernel size.")
    return d * (k - 1) // 2


def check_groups(block: str, groups: int, **channels: int) -> None:
    """Refuse a group count that does not divide each of the named channel counts."""
    for name, count in channels.items():
        if count < 1:
            raise EdgeError(block, f"it would have {count} {name} channels", "Make the block wider.")
    if groups < 1 or any(count % groups for count in channels.values()):
        sizes = " and ".join(f"{count} {name}" for name, count in channels.items())
        fitting = [n for n in range(1, min(channels.values()) + 1) if not any(c % n for c in channels.values())]
        raise EdgeError(
            block,
            f"{sizes} channels cannot be split into {groups} groups",
            f"Change the width, or use one of these group counts: {', '.join(map(str, fitting))}.",
        )
