"""Each node's position in its graph, from the leading eigenvectors of the adjacency."""

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from sklearn.preprocessing import normalize

_EXACT_NODES, _SPARE_VECTORS, _ROUNDS, _DEGREE = 500, 16, 5, 6


def regularised(adjacency: sp.csr_array) -> sp.csr_array:
    """Normalised by degree plus mean degree, so that small loose pieces do not take the lead."""
    matrix = adjacency.maximum(adjacency.T).astype(np.float32).tocsr()
    degrees = matrix.sum(1)
    scale = (degrees + max(degrees.mean(), 1e-6)) ** -0.5
    matrix.data *= scale[matrix.indices] * np.repeat(scale, np.diff(matrix.indptr))
    return matrix


def leading_eigenvectors(matrix: sp.csr_array, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenvalues first. On a large graph they are approximate, at a fixed cost."""
    size = matrix.shape[0]
    if size <= _EXACT_NODES or not matrix.nnz:
        values, vectors = np.linalg.eigh(
            matrix[:_EXACT_NODES, :_EXACT_NODES].toarray().astype(float)
        )
        vectors = np.pad(vectors, ((0, size - len(vectors)), (0, 0)))
    else:
        vectors = np.random.default_rng(0).standard_normal(
            (size, count + _SPARE_VECTORS), np.float32
        )
        low, high = -1.0, 0.0
        for _ in range(_ROUNDS):
            filtered = _damp(matrix, vectors, low, high)
            basis = scipy.linalg.qr(
                filtered, overwrite_a=True, mode="economic", check_finite=False
            )[0]
            values, rotation = np.linalg.eigh(basis.T @ (matrix @ basis))
            vectors = basis @ rotation
            low, high = -1.05 * float(values[-1]), max(float(values[0]), 0.0)
    vectors = vectors[:, ::-1][:, :count].astype(np.float32)
    skew = np.einsum("ij,ij,ij->j", vectors, vectors, vectors)
    return values[::-1][:count], vectors * np.where(skew < 0, -1, 1).astype(np.float32)


def _damp(matrix: sp.csr_array, vectors: np.ndarray, low: float, high: float) -> np.ndarray:
    """A Chebyshev polynomial of the matrix, which is small from `low` to `high` and grows above."""
    center, radius = (high + low) / 2, (high - low) / 2
    previous, current = vectors, (matrix @ vectors - center * vectors) / radius
    for _ in range(_DEGREE - 1):
        following = matrix @ current
        following -= center * current
        following *= 2 / radius
        following -= previous
        previous, current = current, following
    return current


def positions(adjacency: sp.csr_array, count: int) -> np.ndarray:
    """Rows of unit length, in which the weakest directions fade out. No edge gives a zero row."""
    matrix = regularised(adjacency)
    values, vectors = leading_eigenvectors(matrix, count)
    vectors *= np.sqrt((values - max(0.98 * values[-1], 0)).clip(0)).astype(np.float32)
    vectors[np.linalg.norm(vectors, axis=1) < 1e-7] = 0  # Rounding noise has no direction.
    return np.pad(normalize(vectors, copy=False), ((0, 0), (0, count - vectors.shape[1])))
