"""Seeded pictures for checking a model when the user gave none."""

import cv2
import numpy as np

from edge_sdk.core.letterbox import Input


def probe_image(height: int, width: int, channels: int, seed: int = 0) -> np.ndarray:
    """Detail at every scale and some hard edges, as in a photograph. White noise would excite few layers."""
    random = np.random.default_rng(seed)
    octaves = [random.normal(size=(side, side, 3)).astype(np.float32) / side**0.3 for side in (3, 7, 17, 41, 97, 233)]
    picture = np.clip(120 + 60 * sum(cv2.resize(octave, (width, height)) for octave in octaves), 0, 255).astype(
        np.uint8
    )
    for _ in range(12):
        centre = (int(random.integers(width)), int(random.integers(height)))
        axes = random.integers(1, max(height, width) // 6 + 2, 2).tolist()
        cv2.ellipse(
            picture, centre, axes, random.uniform(0, 180), 0, 360, random.integers(0, 256, 3).tolist(), cv2.FILLED
        )
    return np.ascontiguousarray(picture[..., :channels])


def overflow_probes(spec: Input) -> list[np.ndarray]:
    """Ordinary pictures, and the extremes that a camera can give."""
    pictures = [probe_image(spec.height, spec.width, spec.channels, seed) for seed in range(2)]
    harsh = np.where(pictures[0] > 120, 255, 0).astype(np.uint8)
    return [*pictures, harsh, np.zeros_like(harsh), np.full_like(harsh, 255)]
