"""Knowing a graph again by its ids, and features for one that has none if it is not enriched.

For those, each node draws a random code from its id, and the codes diffuse along the edges. Nodes
of one community end up with similar mixtures, which degree alone would not give.
"""

import hashlib

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

WIDTH = 128
STEPS = 6
SKETCH_SIZE = 256


def id_digests(ids: np.ndarray) -> np.ndarray:
    """`WIDTH` bits for each node, the same on every machine."""
    digests = (hashlib.blake2b(str(name).encode(), digest_size=WIDTH // 8).digest() for name in ids)
    return np.frombuffer(b"".join(digests), np.uint8).reshape(len(ids), -1)


def diffused_codes(adjacency: sp.csr_array, digests: np.ndarray) -> np.ndarray:
    walk = adjacency.maximum(adjacency.T).astype(np.float32)
    walk = normalize(walk + sp.eye_array(len(digests), dtype=np.float32, format="csr"), "l1")
    codes = np.unpackbits(digests, axis=1).astype(np.float32) * 2 - 1
    total = np.zeros_like(codes)
    for step in range(STEPS):
        codes = walk @ codes
        if step:  # The first step is still mostly a node's own code.
            # What all nodes share grows with each step, and tells none apart.
            total += normalize(codes - codes.mean(0, np.float64).astype(np.float32))
    return normalize(total)


def edge_sketch(adjacency: sp.csr_array, digests: np.ndarray) -> list[int]:
    """A random sample of the edges, by which to know the graph again."""
    keys = _edge_keys(adjacency, digests)
    if len(keys) > 2 * SKETCH_SIZE:  # An edge's key comes twice at most.
        keys.partition(2 * SKETCH_SIZE)
    return np.unique(keys[: 2 * SKETCH_SIZE])[:SKETCH_SIZE].tolist()


def share_of_sketch(sketch: list[int], adjacency: sp.csr_array, digests: np.ndarray) -> float:
    keys = _edge_keys(adjacency, digests)
    return float(np.isin(sketch, keys[keys <= max(sketch)]).mean()) if sketch else 1.0


def node_keys(digests: np.ndarray) -> np.ndarray:
    return (digests[:, :8].copy().view("<u8")[:, 0] >> np.uint64(2)).astype(np.int64)


def _edge_keys(adjacency: sp.csr_array, digests: np.ndarray) -> np.ndarray:
    keys = node_keys(digests)
    sums = np.repeat(keys, np.diff(adjacency.indptr))
    sums += keys[adjacency.indices]
    sums %= 2**62
    return sums
