"""The blocks of a collection's structure: degrees, and a summary of each graph."""

import numpy as np
import scipy.sparse as sp

from aug_mae.arrays import sample_rows, varies
from aug_mae.errors import InputError
from aug_mae.features import defaults, graph_sources
from aug_mae.features.blocks import Block
from aug_mae.features.fitting.builder import Builder, reduced
from aug_mae.features.reducers import Reducer
from aug_mae.features.sources import continuous, wl_labels

BLOCKS = (
    "degrees",
    "sizes",
    "rings",
    "degree_profile",
    "feature_summaries",
    "edge_summaries",
    "mean_features",
    "shared_nodes",
    "wl",
)
_SAMPLED_ROWS = 2000


def add(builder: Builder) -> None:
    graph, of = builder.graph, builder.feature_names
    if not of:
        builder.add("degrees", "degree_classes", reduced(), 1, "encoder")
    builder.add("sizes", "sizes", reduced(), defaults.SUMMARY_WEIGHT)
    builder.add("rings", "ring_totals", reduced(), defaults.RING_WEIGHT)
    builder.add("degree_profile", "degree_moments", reduced(), defaults.DEGREE_PROFILE_WEIGHT)
    fixed_width = builder.width("bypass")

    is_continuous = continuous.are_continuous(graph.features) if of else np.zeros(0, bool)
    if is_continuous.any():
        fit, weight = reduced(defaults.FEATURE_SUMMARY_WIDTH), defaults.SUMMARY_WEIGHT
        builder.add("feature_summaries", "feature_summaries", fit, weight, of=of)
    _add_edge_summaries(builder)

    def room() -> int:
        """What the WL counts can still give up."""
        return defaults.WL_WIDTH - defaults.WL_MIN_WIDTH - (builder.width("bypass") - fixed_width)

    if of and _are_rich(builder, is_continuous):
        width = min(room() // (2 if graph.shared_nodes else 1), defaults.MEAN_FEATURE_WIDTH)
        fit = reduced(width, exponent=0)
        builder.add("mean_features", "feature_means", fit, defaults.CONTENT_WEIGHT, of=of)
    if graph.shared_nodes and builder.wants("shared_nodes"):
        _add_shared_nodes(builder, room())
    if builder.wants("wl"):
        _add_wl_counts(builder, is_continuous, room() + defaults.WL_MIN_WIDTH)


def _are_rich(builder: Builder, is_continuous: np.ndarray) -> bool:
    """Vectors or words, which the narrow layers lose. Categories recur, so WL labels hold them."""
    if is_continuous.sum() > defaults.MAX_SUMMARISED_NUMBERS:
        return True
    if not any(block.reducer.is_svd for block in builder.feature_blocks):
        return False
    rows = builder.feature_rows()[sample_rows(builder.graph.num_nodes, _SAMPLED_ROWS)]
    return len(np.unique(rows.round(4), axis=0)) > defaults.MIN_DISTINCT_SHARE * len(rows)


def _add_edge_summaries(builder: Builder) -> None:
    """WL labels see no weight, and of an edge's number only whether it is above the mean."""
    is_number = continuous.are_continuous_on(builder.graph.edge_attr)
    if builder.graph.adjacency.dtype != bool or (is_number is not None and is_number.any()):
        fit, weight = reduced(defaults.EDGE_SUMMARY_WIDTH), defaults.SUMMARY_WEIGHT
        builder.add("edge_summaries", "edge_summaries", fit, weight, is_number=is_number)


def _add_shared_nodes(builder: Builder, width: int) -> None:
    reducers = {
        name: Reducer.fit(table, defaults.SHARED_NODE_COMPONENTS)
        for name, table in builder.graph.shared_nodes.items()
        if _tells_graphs_apart(table)
    }
    if not reducers:
        raise InputError(
            "No node or pair that recurs tells the graphs apart, so `same_nodes=True` has "
            "nothing to read. Give a node the same id in every graph, or leave it out."
        )
    fit, weight = reduced(width, exponent=0), defaults.CONTENT_WEIGHT
    builder.add("shared_nodes", "shared_nodes", fit, weight, reducers=reducers)


def _tells_graphs_apart(table: sp.csr_array) -> bool:
    """It does not if no column recurs, or if all graphs have the same row."""
    return table.nnz > table.shape[1] and varies(table)


def _add_wl_counts(builder: Builder, is_continuous: np.ndarray, width: int) -> None:
    graph = builder.graph
    settings = wl_labels.Settings(
        rounds=defaults.WL_ROUNDS,
        is_continuous=is_continuous if is_continuous.any() else None,
        adds_undirected=graph.is_directed,
        adds_rings=builder.wants("rings"),
        adds_coarse=builder.wants("rings") and builder.wants("degree_profile"),
        max_rings=defaults.WL_MAX_RINGS,
        profile_step=defaults.WL_PROFILE_STEP,
    )
    labels = graph_sources.node_labels(graph, settings)
    vocabulary = wl_labels.most_common(labels, graph.graph_index, defaults.WL_MAX_LABELS)
    counts = wl_labels.counts(labels, graph.graph_index, vocabulary).log1p()
    params = {"vocabulary": vocabulary, "settings": settings}
    reducer = Reducer.fit(counts, width, 0)
    builder.append(
        Block("wl", "wl_counts", params, reducer, defaults.SUMMARY_WEIGHT, "bypass"), counts
    )
