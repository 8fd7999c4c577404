"""The spectral embedding: the leading eigenvectors of the regularised adjacency."""

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.preprocessing import normalize
from torch import Tensor

from aug_mae import devices
from aug_mae.arrays import row_blocks
from aug_mae.memory import new_table
from aug_mae.ops.sparse import SparseMatrix
from aug_mae.progress import with_progress

_EXACT_NODES = 500
_SPARE_VECTORS = 16
_ROUNDS = 5
_DEGREE = 6  # Of the Chebyshev filter.
_COLUMNS = 16  # Filtered at a time.
_TIE = 1e-5


def regularised(adjacency: sp.csr_array) -> sp.csr_array:
    """Normalised by degree plus mean degree, so that small loose pieces do not take the lead."""
    matrix = symmetric(adjacency).astype(np.float32)
    degrees = matrix.sum(1)
    scale = (degrees + max(degrees.mean(), 1e-6)) ** -0.5
    matrix.data *= scale[matrix.indices]
    matrix.data *= np.repeat(scale, np.diff(matrix.indptr))
    return matrix


def is_symmetric(adjacency: sp.csr_array) -> bool:
    """By two products with random numbers, which take far less time and memory than a transpose."""
    probe = np.random.default_rng(0).random(adjacency.shape[0])
    return np.allclose(adjacency @ probe, probe @ adjacency, rtol=1e-9, atol=0)


def symmetric(adjacency: sp.csr_array) -> sp.csr_array:
    """With each edge both ways."""
    return adjacency if is_symmetric(adjacency) else adjacency.maximum(adjacency.T).tocsr()


def leading_eigenvectors(matrix: sp.csr_array, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenvalues first. On a large graph they are approximate, at a fixed cost."""
    size = matrix.shape[0]
    if size <= _EXACT_NODES or not matrix.nnz:
        corner = matrix[:_EXACT_NODES, :_EXACT_NODES].toarray().astype(float)
        values, vectors = np.linalg.eigh(corner)
        vectors = np.pad(vectors[:, ::-1], ((0, size - len(vectors)), (0, 0))).astype(np.float32)
        values = values[::-1]
    else:
        device = devices.for_inputs(size, width := count + _SPARE_VECTORS, matrix.nnz)
        values, vectors = _filtered_subspace(SparseMatrix.from_scipy(matrix, device), width)
    _settle_tie(values, vectors, count)
    vectors = vectors[:, :count]
    vectors *= np.where(np.einsum("ij,ij,ij->j", vectors, vectors, vectors) < 0, -1, 1).astype("f4")
    return values[:count], vectors


def _settle_tie(values: np.ndarray, vectors: np.ndarray, count: int) -> None:
    """Like pieces of a graph share an eigenvalue, and rounding would pick which of them are kept.

    Seeded mixes of them all take their places, so that a stored model works on any machine.
    """
    if count >= len(values) or values[count] <= _TIE:  # Only positive values get any weight.
        return
    tied = np.flatnonzero(np.abs(values - values[count - 1]) <= _TIE)
    if count not in tied:  # All that tie are kept.
        return
    blocks, rng = list(row_blocks(*vectors.shape)), np.random.default_rng(0)
    spaces = (vectors[rows, tied] for rows in blocks)
    mixes = np.linalg.qr(sum(own.T @ rng.standard_normal(own.shape) for own in spaces))[0]
    for rows in blocks:
        vectors[rows, tied] = vectors[rows, tied] @ mixes


def _filtered_subspace(matrix: SparseMatrix, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Chebyshev-filtered subspace iteration, on two tables and a few columns at a time."""
    vectors, device = torch.from_numpy(new_table(len(matrix), width)), matrix.values.device
    np.random.default_rng(0).standard_normal(dtype=np.float32, out=vectors.numpy())
    vectors, images = vectors.to(device), devices.table_on(device, *vectors.shape)
    low, high, blocks = -1.0, 0.0, list(row_blocks(*vectors.shape))
    for _ in with_progress(range(_ROUNDS), "Eigenvectors"):
        for own, image in zip(vectors.split(_COLUMNS, 1), images.split(_COLUMNS, 1), strict=True):
            filtered = _damp(matrix, own.contiguous(), low, high)
            own[:], image[:] = filtered, matrix @ filtered
        gram, action = torch.zeros(2, width, width, dtype=torch.float64, device=device)
        for rows in blocks:
            own = vectors[rows].double()
            gram, action = gram + own.T @ own, action + own.T @ images[rows].double()
        lengths, axes = torch.linalg.eigh(gram)
        basis = axes * lengths.clamp(min=1e-11 * lengths[-1]).rsqrt()
        values, rotation = torch.linalg.eigh(basis.T @ (action + action.T) @ basis / 2)
        for rows in blocks:
            vectors[rows] = vectors[rows].double() @ (basis @ rotation).flip(1)
        low, high = -1.05 * float(values[-1]), max(float(values[0]), 0.0)
    return values.flip(0).cpu().numpy(), devices.on_host(vectors).numpy()


def _damp(matrix: SparseMatrix, vectors: Tensor, low: float, high: float) -> Tensor:
    """A Chebyshev polynomial of the matrix, which is small from `low` to `high` and grows above."""
    center, radius = (high + low) / 2, (high - low) / 2
    previous, current = vectors, (matrix @ vectors).sub_(vectors, alpha=center).div_(radius)
    for _ in range(_DEGREE - 1):
        following = (matrix @ current).sub_(current, alpha=center).mul_(2 / radius).sub_(previous)
        previous, current = current, following
    return current


def embedding(adjacency: sp.csr_array, count: int) -> np.ndarray:
    values, vectors = leading_eigenvectors(matrix := regularised(adjacency), count)
    vectors[np.diff(matrix.indptr) == 0] = 0  # Unit length would blow up the solver's error there.
    return faded(values, vectors, count)


def faded(values: np.ndarray, vectors: np.ndarray, count: int) -> np.ndarray:
    """Rows of unit length, in which the weakest directions fade out."""
    weights = np.sqrt((values - max(0.98 * values[-1], 0)).clip(0)).astype(np.float32)
    out = new_table(len(vectors), count)
    for rows in row_blocks(*out.shape):
        block = vectors[rows] * weights
        block[np.linalg.norm(block, axis=1) < 1e-7] = 0  # Rounding noise has no direction.
        out[rows] = np.pad(normalize(block), ((0, 0), (0, count - block.shape[1])))
    return out


def as_target_and_source(adjacency: sp.csr_array, count: int) -> np.ndarray:
    """In a directed graph, each node's embedding as a target, and beside it that as a source."""
    apart = sp.block_array([[None, adjacency], [adjacency.T, None]], format="csr")
    return np.hstack(np.vsplit(embedding(apart, count), 2))
