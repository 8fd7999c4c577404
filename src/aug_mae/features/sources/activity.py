"""What a `groupby` over a log of events says of a node: how often, how much, first and last.

It is a cheap reference, and a block of some stored models.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import scipy.sparse as sp

from aug_mae.arrays import Matrix, as_dense, take_columns
from aug_mae.features import edge_weights
from aug_mae.features.columns.values import means_each_way
from aug_mae.features.sources import continuous
from aug_mae.features.sources.edge_attributes import MAX_NUMBERS
from aug_mae.graph import build_adjacency
from aug_mae.ingest.raw_graph import RawGraph

_SAMPLED_ROWS = 10**6


@dataclass(frozen=True, eq=False)
class Activity:
    """`is_number` marks the edges' attributes that are summarised."""

    counts_rows: bool
    is_number: np.ndarray | None

    @classmethod
    def fit(cls, raw: RawGraph, values: Matrix | None) -> "Activity | None":
        """`values` has a row for each listed edge. None if there is nothing to summarise."""
        is_number = None
        if values is not None and (flags := continuous.are_continuous(values)).any():
            is_number = flags & (flags.cumsum() <= MAX_NUMBERS)
        counts_rows = _has_repeats(raw)
        return cls(counts_rows, is_number) if counts_rows or is_number is not None else None

    def __call__(
        self,
        raw: RawGraph,
        values: Matrix | None,
        adjacency: sp.csr_array,
        edge_attr: np.ndarray | None,
        is_directed: bool,
    ) -> np.ndarray:
        """For a node's incoming edges and, if they differ, its outgoing ones."""
        found = []
        if self.counts_rows:
            ends, ones = (raw.sources, raw.targets), np.ones(len(raw.sources), np.float32)
            counts = build_adjacency(*ends, raw.num_nodes, ones, undirected=not is_directed)
            found.append(edge_weights.log_totals(counts, is_directed))
        if self.is_number is not None and values is not None and edge_attr is not None:
            found += means_each_way(edge_attr[:, self.is_number], adjacency, is_directed)
            found += _extremes(raw, as_dense(take_columns(values, self.is_number)), is_directed)
        return np.column_stack(found).astype(np.float32)


def _has_repeats(raw: RawGraph) -> bool:
    sample = raw.sources % (len(raw.sources) // _SAMPLED_ROWS + 1) == 0
    pairs = raw.sources[sample].astype(np.int64) * raw.num_nodes + raw.targets[sample]
    return len(np.unique(pairs)) < len(pairs)


def _extremes(raw: RawGraph, numbers: np.ndarray, is_directed: bool) -> Iterator[np.ndarray]:
    """A node with no edge gets zero, which is the mean."""
    ways = [[raw.targets], [raw.sources]] if is_directed else [[raw.targets, raw.sources]]
    for column in numbers.T:
        own = np.where(raw.sources != raw.targets, column, np.nan)
        for ends, extreme in product(ways, (np.fmin, np.fmax)):
            found = np.full(raw.num_nodes, np.nan, own.dtype)
            for end in ends:
                extreme.at(found, end, own)
            yield np.nan_to_num(found)
