"""The public name of `Video`."""

from edge_sdk.media.video import Video

__all__ = ["Video"]
