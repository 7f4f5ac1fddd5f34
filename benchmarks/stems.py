from collections.abc import Callable
from functools import partial

from torch import nn

import edge_sdk.nn as blocks

STEMS: dict[str, Callable[[int, int], nn.Module]] = {
    "StrideStem": blocks.StrideStem,
    "SeparableStem": blocks.SeparableStem,
    "Focus 2x": partial(blocks.Focus, expansion=2),
    "Focus": blocks.Focus,
    "Focus 8x": partial(blocks.Focus, expansion=8),
    "GroupNormFocus": blocks.GroupNormFocus,
    "ShuffleFocus": blocks.ShuffleFocus,
    "AttentionFocus": blocks.AttentionFocus,
    "CrossStageFocus": blocks.CrossStageFocus,
    "DynamicFocus": blocks.DynamicFocus,
}
