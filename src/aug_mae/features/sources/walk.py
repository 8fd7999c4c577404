"""The whitened walk: random codes, averaged over neighbours until whole communities share them.

Eigenvectors hold as many directions as there are columns, and in a large sparse graph the leading
ones sit on a few dense cliques. Random codes mix all of the slow directions, and rows of unit
length give every region its share. Whitening keeps the columns from converging on one another.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from aug_mae import devices
from aug_mae.arrays import row_blocks, sample_rows
from aug_mae.features.sources.spectral import symmetric
from aug_mae.features.sources.wl_labels import hash_pairs
from aug_mae.ops.sparse import SparseMatrix
from aug_mae.progress import with_progress

_STEPS_PER_WHITENING = 10
_WHITENED_ROWS = 50_000
_LEAST_VARIANCE = 1e-3  # Of the mean direction's, so that rounding noise is not blown up.
_BLOCK_VALUES = 2**26


def embedding(adjacency: sp.csr_array, keys: np.ndarray, count: int, steps: int) -> np.ndarray:
    (rows,) = stages(adjacency, keys, count, [steps])
    return rows


def stages(
    adjacency: sp.csr_array, keys: np.ndarray, count: int, stops: Sequence[int]
) -> Iterator[np.ndarray]:
    """The rows after each of those numbers of steps, in one table that the next stage overwrites.

    A node's code comes from its key, so it starts in the same place once the graph has grown.
    """
    edges = symmetric(adjacency).astype(np.float32)
    has_edges, device = np.diff(edges.indptr) > 0, devices.for_inputs(len(keys), count, edges.nnz)
    # Without self-loops, the two sides of a bipartite graph would swap their codes at each step.
    matrix = SparseMatrix.from_scipy(edges + sp.eye_array(len(keys), dtype=np.float32), device)
    z, blocks = devices.table_on(device, len(keys), count), list(row_blocks(len(keys), count))
    for rows in blocks:
        z[rows] = torch.from_numpy(_codes(keys[rows], count) * has_edges[rows, None]).to(device)
    linked = np.flatnonzero(has_edges)[sample_rows(int(has_edges.sum()), _WHITENED_ROWS)]
    sample, is_kept = (torch.from_numpy(own).to(device) for own in (linked, has_edges[:, None]))
    for step in with_progress(range(1, max(stops) + 1), "Walk"):
        if z.numel() <= _BLOCK_VALUES or not z.is_cpu:
            z = matrix @ z
        else:  # In place, since a large table lies on disk.
            for columns in z.split(max(16, _BLOCK_VALUES // len(z)), 1):
                columns[:] = matrix @ columns.contiguous()
        _normalise(z, blocks)
        if step % _STEPS_PER_WHITENING == 0 and len(sample):
            center, whitening = _whitening(z[sample])
            for rows in blocks:
                z[rows] = (z[rows] - center) @ whitening * is_kept[rows]
        if step in stops:
            _normalise(z, blocks)
            yield devices.on_host(z).numpy()


def _codes(keys: np.ndarray, count: int) -> np.ndarray:
    hashes = hash_pairs(keys[:, None], np.arange(-(-count // 8)))
    return np.ascontiguousarray(hashes, "<i8").view(np.int8)[:, :count] + np.float32(0.5)


def _normalise(z: Tensor, blocks: list[slice]) -> None:
    for rows in blocks:
        z[rows].div_(z[rows].norm(dim=1, keepdim=True).clamp_(min=1e-12))


def _whitening(rows: Tensor) -> tuple[Tensor, Tensor]:
    """By the symmetric root, which turns no direction, unlike the principal axes."""
    center = rows.mean(0)
    centred = rows - center
    variances, axes = torch.linalg.eigh((centred.T @ centred).double())
    scale = (variances + _LEAST_VARIANCE * variances.mean() + 1e-12).rsqrt()
    return center, (axes * scale @ axes.T).float()
