"""Seeded splits of nodes, and of edges for link prediction."""

import logging
from dataclasses import dataclass

import numpy as np

from aug_mae.arrays import sample_rows
from aug_mae.errors import InputError

log = logging.getLogger(__name__)

NO_SPLIT = -1
TRAIN = 0
VAL = 1
TEST = 2
PARTS = {"train": TRAIN, "val": VAL, "test": TEST}
UNLABELLED = -1


def random_split(size: int, train: float, val: float, rng: np.random.Generator) -> np.ndarray:
    """Shares of training and validation examples, at least one each; the rest are for testing."""
    first = max(1, round(train * size))
    second = first + max(1, round(val * size))
    rank = rng.permutation(size)
    return np.select([rank < first, rank < second], [TRAIN, VAL], TEST).astype(np.int8)


def stratified_split(
    labels: np.ndarray, seed: int, train: float = 0.1, val: float = 0.1
) -> np.ndarray:
    """The same shares within each class. Unlabelled examples are in no part."""
    rng = np.random.default_rng(seed)
    split = np.full(len(labels), NO_SPLIT, np.int8)
    order = labels.argsort(kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        if labels[members[0]] != UNLABELLED:
            split[members] = random_split(len(members), train, val, rng)
    return split


def is_labelled(labels: np.ndarray) -> np.ndarray:
    """Labels are class numbers, measurements as floats, or several columns of 0/1 or of floats."""
    return np.asarray(is_known(labels).any(1)) if labels.ndim == 2 else is_known(labels)


def is_known(labels: np.ndarray) -> np.ndarray:
    """For each single value."""
    return ~np.isnan(labels) if labels.dtype.kind == "f" else labels != UNLABELLED


def strata(labels: np.ndarray) -> np.ndarray:
    """The classes if there are any, else one stratum for all labelled examples."""
    has_classes = labels.ndim == 1 and labels.dtype.kind != "f"
    return labels if has_classes else np.where(is_labelled(labels), 0, UNLABELLED)


def stratified_folds(labels: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each example's fold. A class of one example is in the last."""
    order = np.random.default_rng(seed).permutation(len(labels))
    order = order[strata(labels)[order].argsort(stable=True)]
    folds, classes = order.argsort() % count, strata(labels)
    return np.where(np.bincount(classes)[classes] == 1, count - 1, folds)


def default_split(labels: np.ndarray, level: str, seed: int) -> np.ndarray:
    """10/10/80 for nodes, and 80/10/10 for graphs."""
    return stratified_split(strata(labels), seed, 0.1 if level == "node" else 0.8)


def scaffold_split(scaffolds: list[str], seed: int) -> np.ndarray:
    """80/10/10, with no scaffold in two parts. The common ones train, so the test has rare ones."""
    _, groups, sizes = np.unique(scaffolds, return_inverse=True, return_counts=True)
    order = np.random.default_rng(seed).permutation(len(sizes))
    parts, filled = np.empty(len(sizes), np.int8), [0, 0]
    for group in order[np.argsort(-sizes[order], stable=True)]:
        rooms = ((TRAIN, 0.8), (VAL, 0.1))
        fitting = (p for p, share in rooms if filled[p] + sizes[group] <= share * len(groups))
        parts[group] = part = next(fitting, TEST if filled[TRAIN] else TRAIN)
        if part != TEST:
            filled[part] += sizes[group]
    return parts[groups]


def completed(given: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
    """A user's split among the labelled examples, with a val part if it had none."""
    split = np.where(is_labelled(labels), given, NO_SPLIT).astype(np.int8)
    if VAL not in split and len(train := np.flatnonzero(split == TRAIN)) > 1:
        log.info("The split has no val part, so a fifth of its train part serves as one.")
        drawn = random_split(len(train), 0.2, 0, np.random.default_rng(seed)) == TRAIN
        classes = strata(labels)[train]
        spare = drawn & np.isin(classes, classes[~drawn])  # Their class stays in the train part.
        split[train[spare if spare.any() else drawn]] = VAL
    return split


def sample_of_every_class(rows: np.ndarray, labels: np.ndarray, limit: int) -> np.ndarray:
    """`limit` of `rows` at random, and one of each class that those miss."""
    chosen, classes = sample_rows(len(rows), limit), strata(labels)[rows]
    present, first = np.unique(classes, return_index=True)
    return rows[np.union1d(chosen, first[~np.isin(present, classes[chosen])])]


@dataclass(frozen=True)
class HeldOutLinks:
    """Pairs of nodes (2 x n): removed edges and as many non-edges, each for validation or test."""

    pairs: np.ndarray
    is_edge: np.ndarray
    split: np.ndarray


def hold_out_edges(
    edge_index: np.ndarray, num_nodes: int, share: float, seed: int
) -> tuple[np.ndarray, HeldOutLinks]:
    """Which edges remain once a share of the linked pairs is held out: a third to validate."""
    rng = np.random.default_rng(seed)
    keys = _pair_keys(edge_index[0], edge_index[1], num_nodes)
    linked = np.unique(keys[edge_index[0] != edge_index[1]])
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

    return ~np.isin(keys, removed), HeldOutLinks(
        pairs=np.stack(np.divmod(np.concatenate([removed, unlinked]), num_nodes)),
        is_edge=np.repeat([True, False], count),
        split=np.tile(np.where(np.arange(count) < count // 3, VAL, TEST), 2),
    )


def _pair_keys(first: np.ndarray, second: np.ndarray, num_nodes: int) -> np.ndarray:
    return np.minimum(first, second).astype(np.int64) * num_nodes + np.maximum(first, second)
