"""Alignment, uniformity and effective rank, on samples so that memory stays bounded."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from aug_mae import losses
from aug_mae.arrays import sample_rows

MAX_ROWS = 4096
MAX_PAIRS = 20_000


def same_label_pairs(labels: np.ndarray, count: int = MAX_PAIRS) -> np.ndarray:
    """Pairs (2 x count) drawn evenly from all pairs of two examples with one non-negative label."""
    rng = np.random.default_rng(0)
    known = np.flatnonzero(labels >= 0)
    known = known[labels[known].argsort(kind="stable")]
    _, starts, sizes = np.unique(labels[known], return_index=True, return_counts=True)
    weights = sizes * (sizes - 1.0)
    if not weights.any():
        return np.empty((2, 0), np.int64)
    group = rng.choice(len(sizes), count, p=weights / weights.sum())
    first = rng.integers(sizes[group])
    second = (first + rng.integers(1, sizes[group])) % sizes[group]
    return known[starts[group] + np.stack([first, second])]


def pair_distances(z: Tensor, pairs: np.ndarray) -> Tensor:
    """Distances between unit-length rows, from 0 to 2."""
    blocks = torch.from_numpy(pairs).long().split(MAX_ROWS, dim=1)
    return torch.cat([(F.normalize(z[a]) - F.normalize(z[b])).norm(dim=1) for a, b in blocks])


def alignment(z: Tensor, pairs: np.ndarray) -> float:
    """Mean squared distance within the pairs (Wang and Isola, 2020). Lower is closer."""
    return float(pair_distances(z, pairs).square().mean())


def uniformity(z: Tensor) -> float:
    """From 0 for a single point down to about -4 for rows spread over the sphere."""
    return float(losses.uniformity(z[sample_rows(len(z), MAX_ROWS)]))


def effective_rank(z: Tensor) -> float:
    """The exponential of the entropy of the singular values (Roy and Vetterli, 2007)."""
    rows = z[sample_rows(len(z), MAX_ROWS)].double()
    gram = rows.T @ rows if len(rows) > rows.shape[1] else rows @ rows.T
    singular = torch.linalg.eigvalsh(gram).clamp(min=0).sqrt()
    return float(torch.special.entr(singular / singular.sum().clamp(min=1e-30)).sum().exp())


def context_bound(
    first: Tensor, second: Tensor, target: Tensor, exponent: float
) -> dict[str, float]:
    """Both sides of the theorem, from two reconstructions of the same hidden nodes.

    `reconstruction` is at least `bound` for any three matrices and any exponent of 1 or more.
    """
    first, second, target = (F.normalize(rows) for rows in (first, second, target))
    errors = (1 - (torch.stack([first, second]) * target).sum(2)).clamp(min=0)
    context_alignment = -float((first * second).sum(1).mean())
    return {
        "reconstruction": float(errors.pow(exponent).mean()),
        "context_alignment": context_alignment,
        "bound": exponent / 4 * context_alignment + 1 - 3 * exponent / 4,
    }
