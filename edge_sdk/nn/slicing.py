"""Stride-2 slices of an image, and the way back."""

import torch
from torch import Tensor

from edge_sdk.core.errors import EdgeError

Starts = tuple[tuple[int, int], ...]

# The (row, column) at which each slice starts. This is YOLOv5's and YOLOX's order, which is not `pixel_unshuffle`'s.
ALL_SLICES: Starts = ((0, 0), (1, 0), (0, 1), (1, 1))
DIAGONAL: Starts = ((0, 0), (1, 1))
ANTIDIAGONAL: Starts = ((1, 0), (0, 1))


def take_slices(x: Tensor, starts: Starts = ALL_SLICES) -> Tensor:
    """Every second row and column from each start, joined along channels."""
    if not torch.jit.is_tracing() and (x.shape[-2] % 2 or x.shape[-1] % 2):
        raise EdgeError("Focus", f"the input is {x.shape[-2]}x{x.shape[-1]}", "Pad it to an even height and width.")
    return torch.cat([x[..., row::2, column::2] for row, column in starts], 1)


def join_slices(slices: Tensor) -> Tensor:
    """The exact inverse of `take_slices` with all four slices."""
    batch, channels, height, width = slices.shape
    if channels % 4:
        raise EdgeError("Focus", f"{channels} channels are not four equal slices", "Give the slices of one image.")
    image = slices.new_empty(batch, channels // 4, 2 * height, 2 * width)
    for (row, column), part in zip(ALL_SLICES, slices.chunk(4, 1), strict=True):
        image[..., row::2, column::2] = part
    return image
