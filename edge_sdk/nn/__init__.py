"""Trainable blocks that deploy to every target. docs/blocks.md defines each."""

from edge_sdk.nn.conv import Conv
from edge_sdk.nn.eva import C3k2_EVA, EVABlock, EVABottleneck, freeze_gates, record_channel_weights
from edge_sdk.nn.focus import Focus
from edge_sdk.nn.registration import MODELS, freeze_gates_for, register
from edge_sdk.nn.slicing import join_slices, take_slices
from edge_sdk.nn.stems import (
    AttentionFocus,
    CrossStageFocus,
    DynamicFocus,
    GroupNormFocus,
    SeparableStem,
    ShuffleFocus,
    StrideStem,
)

__all__ = [
    "MODELS",
    "AttentionFocus",
    "C3k2_EVA",
    "Conv",
    "CrossStageFocus",
    "DynamicFocus",
    "EVABlock",
    "EVABottleneck",
    "Focus",
    "GroupNormFocus",
    "SeparableStem",
    "ShuffleFocus",
    "StrideStem",
    "freeze_gates",
    "freeze_gates_for",
    "join_slices",
    "record_channel_weights",
    "register",
    "take_slices",
]
