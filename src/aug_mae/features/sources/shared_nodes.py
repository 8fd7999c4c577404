"""Which nodes and which pairs a graph has, in a collection whose graphs share their nodes.

The layers and the WL labels see shapes, and not which node is where. Among the days of one network,
or the connectomes of many people, that is often all that differs.
"""

import logging
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from aug_mae.arrays import Matrix
from aug_mae.errors import InputError
from aug_mae.features import defaults, fingerprints
from aug_mae.features.reducers import Reducer
from aug_mae.features.sources import wl_labels
from aug_mae.ingest.raw_graph import RawGraph
from aug_mae.memory import require_memory

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class NamedGraphs:
    """A collection with its nodes' ids."""

    ids: np.ndarray
    offsets: np.ndarray
    adjacency: sp.csr_array
    is_directed: bool
    features: Matrix | None = None
    edge_attr: np.ndarray | None = None


class _Keyed(NamedTuple):
    """A collection's nodes, or its linked pairs."""

    keys: np.ndarray
    graph_index: np.ndarray
    weights: np.ndarray
    values: Matrix | None


@dataclass(frozen=True, eq=False)
class SharedNodes:
    """Each attribute has an entry for the `nodes` and one for the `pairs`, if there are any.

    Attributes:
        known: The keys that have a column in the tables.
        channels: Reduce the nodes' features and the edges' attributes to a few columns.
    """

    known: dict[str, np.ndarray]
    channels: dict[str, Reducer]

    @classmethod
    def fit(cls, graphs: NamedGraphs) -> "SharedNodes":
        known, channels = {}, {}
        for name, (keys, graph_index, _, values) in _keyed(graphs).items():
            if len(keys):
                known[name] = wl_labels.most_common(
                    keys, graph_index, defaults.SHARED_NODE_MAX_KEYS
                )
            if len(keys) and values is not None:
                channels[name] = Reducer.fit(values, defaults.SHARED_NODE_CHANNELS)
        return cls(known, channels)

    def tables(self, graphs: NamedGraphs) -> dict[str, sp.csr_array]:
        """A row for each graph: its nodes, their features, its pairs' weights and attributes."""
        tables, keyed, count = {}, _keyed(graphs), len(graphs.offsets) - 1
        for name, known in self.known.items():
            keys, graph_index, weights, values = keyed[name]
            summed = partial(wl_labels.counts, keys, graph_index, known, num_graphs=count)
            tables[name] = summed(weights)
            if name in self.channels:
                channels = self.channels[name](values).T
                tables[f"{name}-values"] = sp.hstack(list(map(summed, channels)), format="csr")
        return tables


def seem_shared(raw: RawGraph) -> bool:
    """Whether most ids recur, and do more than count the nodes of graphs of many sizes."""
    assert raw.offsets is not None
    codes, sizes = pd.factorize(raw.node_ids)[0], np.diff(raw.offsets)
    counts = np.bincount(codes)
    is_early = (-counts).argsort().argsort()[codes] < np.repeat(sizes, sizes)
    is_counting = is_early.mean() > 0.9 and np.median(sizes) < 0.9 * len(counts)
    return bool(np.median(counts[codes]) > 1 and not is_counting)


def _keyed(graphs: NamedGraphs) -> dict[str, _Keyed]:
    entries = graphs.adjacency.nnz
    require_memory(100 * entries, f"Telling {entries:,} edges apart", "Drop the weakest of them.")
    codes, names = pd.factorize(graphs.ids)
    nodes = fingerprints.node_keys(fingerprints.id_digests(names))[codes]
    edges = graphs.adjacency.tocoo()
    graph_index = np.repeat(np.arange(len(graphs.offsets) - 1), np.diff(graphs.offsets))
    kept = graphs.is_directed | (nodes[edges.row] < nodes[edges.col])
    pairs = wl_labels.hash_pairs(nodes[edges.row[kept]], nodes[edges.col[kept]])
    attributes = None if graphs.edge_attr is None else graphs.edge_attr[kept]
    return {
        "nodes": _Keyed(nodes, graph_index, np.ones(len(nodes)), graphs.features),
        "pairs": _Keyed(pairs, graph_index[edges.row[kept]], edges.data[kept], attributes),
    }


def require_known_nodes(tables: dict[str, sp.csr_array], num_nodes: int) -> None:
    if not (share := tables["nodes"].nnz / num_nodes):
        raise InputError("The model knows none of these nodes. Write their ids as in training.")
    if share < 0.5:
        log.warning("The model knows only %.0f%% of these nodes. Check their ids.", 100 * share)
