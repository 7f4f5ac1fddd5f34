"""A small Focus detector of coloured shapes, trained by this project, and the scenes that it knows."""

from pathlib import Path

WEIGHTS = Path(__file__).with_name("shapes.pth")
