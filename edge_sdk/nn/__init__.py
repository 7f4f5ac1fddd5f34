"""Trainable blocks that deploy to every target."""

from edge_sdk.nn.conv import Conv
from edge_sdk.nn.focus import Focus

__all__ = ["Conv", "Focus"]
