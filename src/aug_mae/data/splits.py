"""Seeded splits of nodes, and of edges for link prediction."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from aug_mae.data.graph import NO_SPLIT, TEST, TRAIN, UNLABELLED, VAL
from aug_mae.errors import InputError


def random_split(size: int, train: float, val: float, rng: np.random.Generator) -> np.ndarray:
    """Shares of training and validation examples, at least one each; the rest are for testing."""
    first = max(1, round(train * size))
    second = first + max(1, round(val * size))
    rank = rng.permutation(size)
    return np.select([rank < first, rank < second], [TRAIN, VAL], TEST).astype(np.int8)


def stratified_split(labels: np.ndarray, seed: int) -> np.ndarray:
    """10/10/80 within each class. Unlabelled examples are in no part."""
    rng = np.random.default_rng(seed)
    split = np.full(len(labels), NO_SPLIT, np.int8)
    order = labels.argsort(kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        if labels[members[0]] != UNLABELLED:
            split[members] = random_split(len(members), 0.1, 0.1, rng)
    return split


@dataclass(frozen=True)
class HeldOutLinks:
    """Pairs of nodes (2 x n): removed edges and as many non-edges, each for validation or test."""

    pairs: np.ndarray
    is_edge: np.ndarray
    split: np.ndarray


def hold_out_edges(
    adjacency: sp.csr_array, share: float, seed: int
) -> tuple[sp.csr_array, HeldOutLinks]:
    """Remove a share of the linked pairs both ways: a third to validate, the rest to test."""
    rng = np.random.default_rng(seed)
    num_nodes = adjacency.shape[0]
    entries = adjacency.tocoo()
    keys = _pair_keys(entries.row, entries.col, num_nodes)
    linked = np.unique(keys)
    count = round(share * len(linked))
    if count < 3 or num_nodes * (num_nodes - 1) // 2 - len(linked) < 2 * count:
        raise InputError(
            f"holdout_edges {share} takes {count} of {len(linked)} linked pairs. Link prediction "
            "needs at least 3, and twice as many pairs that are not linked. Change the share."
        )
    removed = rng.choice(linked, count, replace=False)

    unlinked = np.empty(0, np.int64)
    while len(unlinked) < count:
        first, second = rng.integers(num_nodes, size=(2, 2 * count))
        drawn = _pair_keys(first, second, num_nodes)[first != second]
        unlinked = np.union1d(unlinked, drawn[~np.isin(drawn, linked)])
    unlinked = rng.choice(unlinked, count, replace=False)

    remaining = adjacency.copy()
    remaining.data[np.isin(keys, removed)] = 0
    remaining.eliminate_zeros()
    return remaining, HeldOutLinks(
        pairs=np.stack(np.divmod(np.concatenate([removed, unlinked]), num_nodes)),
        is_edge=np.repeat([True, False], count),
        split=np.tile(np.where(np.arange(count) < count // 3, VAL, TEST), 2),
    )


def _pair_keys(first: np.ndarray, second: np.ndarray, num_nodes: int) -> np.ndarray:
    return np.minimum(first, second).astype(np.int64) * num_nodes + np.maximum(first, second)
