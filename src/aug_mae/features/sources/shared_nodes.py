"""Which nodes and which pairs a graph has, in a collection whose graphs share their nodes.

The layers and the patterns see shapes, and not who stands where. Among the days of one network,
or the connectomes of many people, that is often all that differs.
"""

import logging
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import scipy.sparse as sp

from aug_mae.arrays import Matrix, side_by_side, varies
from aug_mae.errors import InputError
from aug_mae.features import fingerprints
from aug_mae.features.reducers import Condenser
from aug_mae.features.sources import wl_labels
from aug_mae.ingest.raw_graph import RawGraph
from aug_mae.memory import require_memory

log = logging.getLogger(__name__)

MAX_KNOWN, CHANNELS, DIRECTIONS = 50_000, 4, 64


@dataclass(frozen=True, eq=False)
class NamedGraphs:
    """A collection with its nodes' ids."""

    ids: np.ndarray
    offsets: np.ndarray
    adjacency: sp.csr_array
    is_directed: bool
    features: Matrix | None = None
    edge_attr: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Identities:
    """What was fitted to the first collection.

    Attributes:
        known: The keys of the nodes, and of the pairs, that have a column in the tables.
        channels: Narrow the nodes' features and the edges' attributes.
        condensers: For each table that differs between the graphs.
    """

    known: dict[str, np.ndarray] = field(default_factory=dict)
    channels: dict[str, Condenser] = field(default_factory=dict)
    condensers: dict[str, Condenser] = field(default_factory=dict)


def seem_shared(raw: RawGraph) -> bool:
    """Whether most ids recur, and do more than count the nodes of graphs of many sizes."""
    assert raw.offsets is not None
    codes, sizes = pd.factorize(raw.node_ids)[0], np.diff(raw.offsets)
    counts = np.bincount(codes)
    is_early = (-counts).argsort().argsort()[codes] < np.repeat(sizes, sizes)
    is_counting = is_early.mean() > 0.9 and np.median(sizes) < 0.9 * len(counts)
    return bool(np.median(counts[codes]) > 1 and not is_counting)


def describe(
    graphs: NamedGraphs, fitted: Identities | None
) -> tuple[np.ndarray, Identities, dict[str, sp.csr_array]]:
    """A row for each graph, `fitted` or a new state, and the tables that the rows condense."""
    entries = graphs.adjacency.nnz
    require_memory(100 * entries, f"Telling {entries:,} edges apart", "Drop the weakest of them.")
    tables, state = _tables(graphs, fitted)
    if fitted is None:
        differing = {name: table for name, table in tables.items() if _tells_apart(table)}
        if not differing:
            raise InputError(
                "No node or pair that recurs tells the graphs apart, so `same_nodes=True` has "
                "nothing to read. Give a node the same id in every graph, or leave it out."
            )
        condensers = {name: Condenser.fit(table, DIRECTIONS) for name, table in differing.items()}
        state = replace(state, condensers=condensers)
    elif (share := tables["nodes"].nnz / len(graphs.ids)) < 0.5:
        if not share:
            raise InputError("The model knows none of these nodes. Write their ids as in training.")
        log.warning("The model knows only %.0f%% of these nodes. Check their ids.", 100 * share)
    tables = {name: tables[name] for name in state.condensers}
    return side_by_side([state.condensers[name](tables[name]) for name in tables]), state, tables


def _tells_apart(table: sp.csr_array) -> bool:
    return table.nnz > table.shape[1] and varies(table)  # Else nothing recurs, or all does.


def _tables(
    graphs: NamedGraphs, fitted: Identities | None
) -> tuple[dict[str, sp.csr_array], Identities]:
    """With a row for each graph: its nodes, their features, its pairs' weights and attributes."""
    codes, names = pd.factorize(graphs.ids)
    nodes = fingerprints.node_keys(fingerprints.id_digests(names))[codes]
    count, edges = len(graphs.offsets) - 1, graphs.adjacency.tocoo()
    graph_index = np.repeat(np.arange(count), np.diff(graphs.offsets))
    kept = graphs.is_directed | (nodes[edges.row] < nodes[edges.col])
    pairs = wl_labels.pair_patterns(nodes[edges.row[kept]], nodes[edges.col[kept]])
    attributes = None if graphs.edge_attr is None else graphs.edge_attr[kept]
    things = {
        "nodes": (nodes, graph_index, np.ones(len(nodes)), graphs.features),
        "pairs": (pairs, graph_index[edges.row[kept]], edges.data[kept], attributes),
    }
    tables, state = {}, fitted or Identities()
    for name, (keys, rows, weights, values) in things.items():
        if fitted is None and len(keys):
            state.known[name] = wl_labels.common_patterns(keys, rows, MAX_KNOWN)
            if values is not None:
                state.channels[name] = Condenser.fit(values, CHANNELS)
        if (known := state.known.get(name)) is None:
            continue
        tables[name] = wl_labels.pattern_counts(keys, rows, known, weights, count)
        if name in state.channels:
            channels = state.channels[name](values).T
            each = [wl_labels.pattern_counts(keys, rows, known, own, count) for own in channels]
            tables[f"{name}-values"] = sp.hstack(each, format="csr")
    return tables, state
