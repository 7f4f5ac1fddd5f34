"""Seeded pictures with what a poor calibration folder lacks: light, colour, edges, textures and shapes of all sizes."""

from collections.abc import Sequence

import cv2
import numpy as np

_Random = np.random.Generator


def varied_picture(frames: Sequence[np.ndarray], seed: int, height: int, width: int) -> np.ndarray:
    """Parts of the user's frames at other scales, mirrored, in other light and colours: one, or a mosaic of four."""
    random = np.random.default_rng(seed)
    across = int(random.integers(1, 3))
    size = (-(-width // across), -(-height // across))
    tiles = [[_relit(random, _part(random, frames, size)) for _ in range(across)] for _ in range(across)]
    return np.vstack([np.hstack(row) for row in tiles])[:height, :width]


def synthetic_picture(seed: int, height: int, width: int) -> np.ndarray:
    """Shapes, flat or textured, from a few on a calm ground to a heap with a photograph's detail at every scale."""
    random = np.random.default_rng(seed)
    picture = _texture(random, height, width)
    count = int(np.exp(random.uniform(np.log(4), np.log(300))))
    # In a heap, sizes follow the power law of natural scenes.
    radii = max(height, width) * np.exp(random.uniform(np.log(0.03), np.log(0.3), count))
    radii *= np.minimum(1, np.sqrt(12 / np.arange(1, count + 1)))
    for radius in np.sort(radii)[::-1]:
        _paint_shape(random, picture, max(radius, 1.0))
    if random.random() < 0.5:
        picture = cv2.GaussianBlur(picture, (0, 0), random.uniform(0.4, 1))
    return cv2.add(picture, random.integers(0, random.integers(1, 16), picture.shape, np.uint8))


def _part(random: _Random, frames: Sequence[np.ndarray], size: tuple[int, int]) -> np.ndarray:
    frame = frames[int(random.integers(len(frames)))]
    sides = np.array(frame.shape[:2])
    rows, columns = np.ceil(sides * random.uniform(0.5, 1) * random.uniform(0.85, 1, 2)).astype(int)
    top, left = random.integers(0, sides - (rows, columns) + 1)
    part = cv2.resize(frame[top : top + rows, left : left + columns], size)
    return cv2.flip(part, 1) if random.random() < 0.5 else part


def _relit(random: _Random, picture: np.ndarray) -> np.ndarray:
    """Stretched to the whole range, at times beyond it as in harsh light, and tinted differently in each region."""
    darkest, brightest = np.percentile(picture[::4, ::4], (0.5, 99.5))
    gain = random.uniform(0.9, 1.3) * 255 / max(brightest - darkest, 16)
    tint = cv2.resize(
        np.exp(random.normal(0, random.uniform(0, 0.4), (3, 3, 3))).astype(np.float32), picture.shape[1::-1]
    )
    return np.clip((picture - np.float32(darkest)) * (np.float32(gain) * tint), 0, 255).astype(np.uint8)


def _paint_shape(random: _Random, picture: np.ndarray, radius: float) -> None:
    corners = int(random.choice([3, 4, 4, 5, 8, 12, 32, 32]))
    points = np.exp(2j * np.pi * (np.arange(corners) + 0.5) / corners)
    if 4 < corners < 32:
        points *= random.uniform(0.3, 1, corners)
    squeeze = 1 if random.random() < 0.5 else random.uniform(0.1, 1)
    upright = np.pi / 2 * random.integers(4)
    points = (points.real + 1j * squeeze * points.imag) * np.exp(1j * (upright + random.normal(0, 0.3))) * radius
    outline = np.round(np.stack([points.real, points.imag], 1) + random.uniform(0, picture.shape[1::-1])).astype(
        np.int32
    )
    left, top = np.maximum(outline.min(axis=0), 0)
    right, bottom = outline.max(axis=0) + 1
    window = picture[top:bottom, left:right]
    if window.size:
        cover = cv2.fillPoly(np.zeros(window.shape[:2], np.uint8), [outline - (left, top)], 255, cv2.LINE_AA)
        weight = cover.astype(np.float32) / 255
        window[...] = cv2.blendLinear(_texture(random, *window.shape[:2]), window, weight, 1 - weight)


def _texture(random: _Random, height: int, width: int) -> np.ndarray:
    """A colour, flat or with shading, blotches, stripes or checks."""
    gray = random.uniform(-30, 285)
    colour = gray + random.normal(0, random.uniform(0, 90), 3)
    cells = np.ceil(np.array([height, width]) ** random.uniform(0, 0.9, 2 if random.random() < 0.3 else 1))
    rows, columns = np.resize(cells, 2).astype(int)
    contrast = random.uniform(0, 70) if random.random() < 0.6 else 0
    pattern = contrast * (random.normal(size=(rows, columns, 1)) + 0.3 * random.normal(size=(rows, columns, 3)))
    edges = cv2.INTER_NEAREST if random.random() < 0.3 else cv2.INTER_CUBIC
    return cv2.resize(np.clip(colour + pattern, 0, 255).astype(np.uint8), (width, height), interpolation=edges)
