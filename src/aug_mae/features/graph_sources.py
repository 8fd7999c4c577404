"""The sources that give a row for each graph of a collection.

A checkpoint names them and holds their parameters, so what one returns must never change.
"""

import numpy as np
import scipy.sparse as sp

from aug_mae.arrays import Matrix, side_by_side
from aug_mae.features.columns.values import joined
from aug_mae.features.inputs import Inputs
from aug_mae.features.node_sources import Earlier, blocks
from aug_mae.features.reducers import Reducer
from aug_mae.features.sources import continuous, wl_labels
from aug_mae.features.sources.degrees import (
    degree_profile,
    graph_sizes,
    log_degree_one_hot,
    profile_moments,
)
from aug_mae.features.sources.spectral import symmetric


def sizes(graph: Inputs, earlier: Earlier) -> np.ndarray:
    return graph_sizes(graph.adjacency, graph.bounds)


def ring_totals(graph: Inputs, earlier: Earlier) -> np.ndarray:
    return np.log1p(np.add.reduceat(graph.rings, graph.bounds[:-1]))


def degree_moments(graph: Inputs, earlier: Earlier) -> np.ndarray:
    return profile_moments(graph.unweighted_profile, graph.bounds)


def out_degree_moments(graph: Inputs, earlier: Earlier) -> np.ndarray:
    reverse = (graph.adjacency != 0).T.tocsr().astype(np.float64)
    return profile_moments(degree_profile(reverse), graph.bounds)


def feature_summaries(graph: Inputs, earlier: Earlier, of: list[str]) -> np.ndarray:
    rows = blocks(graph, earlier, of)
    rows = rows * rows.shape[1] ** 0.5  # Each column then has a variance of about 1.
    return continuous.summaries(rows, graph.adjacency, graph.bounds[:-1])


def feature_means(graph: Inputs, earlier: Earlier, of: list[str]) -> np.ndarray:
    sums = np.add.reduceat(blocks(graph, earlier, of), graph.bounds[:-1])
    return sums / np.diff(graph.bounds)[:, None]


def edge_summaries(graph: Inputs, earlier: Earlier, is_number: np.ndarray | None) -> np.ndarray:
    return continuous.edge_summaries(graph.adjacency, graph.edge_attr, is_number, graph.bounds)


def shared_nodes(graph: Inputs, earlier: Earlier, reducers: dict[str, Reducer]) -> np.ndarray:
    return side_by_side([reduce(graph.shared_nodes[name]) for name, reduce in reducers.items()])


def wl_counts(
    graph: Inputs,
    earlier: Earlier,
    vocabulary: np.ndarray,
    settings: wl_labels.Settings,
) -> sp.csr_array:
    return wl_labels.counts(node_labels(graph, settings), graph.graph_index, vocabulary).log1p()


def node_labels(graph: Inputs, settings: wl_labels.Settings) -> np.ndarray:
    """Each node's Weisfeiler-Lehman labels, with a row for each round and each variant."""
    adjacency, rounds = graph.adjacency, settings.rounds
    discrete = graph.features
    if settings.is_continuous is not None:
        discrete = continuous.without(discrete, settings.is_continuous)

    def start_in(edges: sp.csr_array) -> Matrix:
        return log_degree_one_hot(edges) if discrete is None else discrete

    start = start_in(adjacency)
    labels = [wl_labels.refine(start, adjacency, rounds, graph.edge_attr)]
    if settings.adds_undirected:  # Inverting the bits keeps these labels apart from the others.
        both = symmetric(adjacency != 0)
        labels.append(~wl_labels.refine(start_in(both), both, rounds))
    if settings.adds_rings:  # So does the column of ones.
        marked = joined([start, graph.rings, np.ones((graph.num_nodes, 1), np.float32)])
        labels.append(wl_labels.refine(marked, adjacency, 1, graph.edge_attr))
    if settings.adds_coarse:  # Where degrees are high, no exact label recurs.
        log_degrees = graph.unweighted_profile[:, :3] / settings.profile_step
        coarse = np.hstack([graph.rings.clip(max=settings.max_rings), log_degrees])
        labels.append(wl_labels.hash_rounded(coarse))
    return np.vstack(labels)
