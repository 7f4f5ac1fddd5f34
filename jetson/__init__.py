"""Board identity and sensors of NVIDIA Jetson modules. Everything here only reads."""

from edge_sdk.jetson.board import Board
from edge_sdk.jetson.rails import Power

__all__ = ["Board", "Power"]
