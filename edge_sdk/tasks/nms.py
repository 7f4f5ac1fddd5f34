"""Non-maximum suppression, within each class, of predictions that are sorted by falling confidence."""

import cv2
import numpy as np

_ORIENTED_BLOCK = 128


def suppress(xyxy: np.ndarray, class_id: np.ndarray, iou: float, max_det: int) -> np.ndarray:
    """The indices that are kept."""
    if len(xyxy) < 2:
        return np.arange(len(xyxy))
    corners = xyxy.astype(np.float64)
    apart = class_id[:, None] * (np.ptp(corners) + 1)  # boxes of different classes never touch
    xywh = np.hstack([corners[:, :2] + apart, corners[:, 2:] - corners[:, :2]])
    # Weaker boxes cannot change the fate of stronger ones, so stop once enough have survived.
    kept = np.empty(0, np.int64)
    step = max(2 * max_det, 512)
    for start in range(0, len(xyxy), step):
        rivals = np.concatenate([kept, np.arange(start, min(start + step, len(xyxy)))])
        ranks = np.arange(len(rivals), 0, -1, dtype=np.float32)
        kept = rivals[np.asarray(cv2.dnn.NMSBoxes(xywh[rivals], ranks, 0.0, iou), np.int64)]  # type: ignore[arg-type]
        if len(kept) >= max_det:
            break
    return kept[:max_det]


def suppress_oriented(
    xyxy: np.ndarray, angle: np.ndarray, class_id: np.ndarray, iou: float, max_det: int
) -> np.ndarray:
    """By the rule that these models are validated with: any stronger box that overlaps drops one, kept or not."""
    gaussians, kept = _as_gaussians(xyxy.astype(np.float64), angle), np.empty(0, np.int64)
    for start in range(0, len(xyxy), _ORIENTED_BLOCK):
        block = np.arange(start, min(start + _ORIENTED_BLOCK, len(xyxy)))
        earlier = np.arange(block[-1])
        weaker, stronger = np.nonzero((class_id[block, None] == class_id[earlier]) & (block[:, None] > earlier))
        dropped = weaker[_probabilistic_iou(gaussians[:, block[weaker]], gaussians[:, stronger]) > iou]
        kept = np.concatenate([kept, np.delete(block, dropped)])
        if len(kept) >= max_det:
            break
    return kept[:max_det]


def _as_gaussians(xyxy: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """Rows of x, y, their variances and their covariance, for points spread evenly over each box."""
    along, across = ((xyxy[:, 2:] - xyxy[:, :2]) ** 2 / 12).T
    mean, skew = (along + across) / 2, (along - across) / 2 * np.exp(2j * angle)
    return np.vstack([(xyxy[:, :2] + xyxy[:, 2:]).T / 2, mean + skew.real, mean - skew.real, skew.imag])


def _probabilistic_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One less the Hellinger distance (Llerena et al., 2021, arXiv:2106.06072)."""
    (x, y), middle = first[:2] - second[:2], (first[2:] + second[2:]) / 2
    own, other, shared = (np.maximum(xx * yy - xy**2, 1e-12) for xx, yy, xy in (first[2:], second[2:], middle))
    distance = (middle[1] * x**2 + middle[0] * y**2 - 2 * middle[2] * x * y) / shared
    return 1 - np.sqrt(np.maximum(1 - np.exp(-distance / 8) * np.sqrt(np.sqrt(own * other) / shared), 0))
