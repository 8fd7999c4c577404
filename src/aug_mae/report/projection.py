"""Embeddings in the plane and on the unit circle."""

import numpy as np
from sklearn.manifold import TSNE
from sklearn.preprocessing import normalize

from aug_mae.answers.search import nearest

_MIN_TSNE_ROWS = 8
_TSNE_INPUTS = 50
_LANDMARKS = 8


def to_plane(z: np.ndarray) -> np.ndarray:
    """t-SNE of the unit-length rows, centred. Too few or identical rows get their main axes."""
    rows = normalize(z.astype(np.float64))
    left, singular, _ = np.linalg.svd(rows - rows.mean(0), full_matrices=False)
    axes = np.pad((left * singular)[:, :_TSNE_INPUTS], ((0, 0), (0, 2)))
    if len(rows) < _MIN_TSNE_ROWS or singular[0] < 1e-6:
        return axes[:, :2]
    tsne = TSNE(perplexity=min(30, (len(rows) - 1) / 3), max_iter=750, random_state=0)
    points = tsne.fit_transform(axes)
    return points - points.mean(0)


def place_among(z: np.ndarray, landmarks: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Each row between the `points` of its nearest landmarks, but never out in a gap."""
    found, cosines = nearest(z, landmarks, _LANDMARKS)
    around = points[found]
    gaps = np.linalg.norm(around - around[:, :1], axis=2)
    closeness = 1 / np.sqrt((1 - cosines).clip(1e-6))
    weights = closeness**4 * (gaps <= 3 * np.median(gaps[:, min(1, gaps.shape[1] - 1)]) + 1e-9)
    return (around * weights[:, :, None]).sum(1) / weights.sum(1, keepdims=True)


def circle_density(points: np.ndarray, bins: int = 360, bandwidth: float = 0.1) -> np.ndarray:
    """A kernel estimate of the points' angles, from 0 to 2 pi. An even spread gives 1."""
    centres = (np.arange(bins) + 0.5) * 2 * np.pi / bins
    angles = np.arctan2(points[:, 1], points[:, 0])
    density = np.exp((np.cos(centres[:, None] - angles) - 1) / bandwidth**2).sum(1)
    return density / density.mean()
