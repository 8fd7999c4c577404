"""The sources that give a row for each node.

A checkpoint names them and holds their parameters, so what one returns must never change.
Some serve stored models alone. `of` names the earlier blocks that a source reads.
"""

import numpy as np

from aug_mae.arrays import Matrix, side_by_side
from aug_mae.features.columns.values import outgoing_means
from aug_mae.features.inputs import Inputs
from aug_mae.features.reducers import Reducer
from aug_mae.features.sources import edge_attributes, spectral, walk
from aug_mae.features.sources.degrees import degree_profile, log_degree_one_hot, neighbour_means
from aug_mae.features.sources.sides import relaxed_max_cut

Earlier = dict[str, np.ndarray]


def features(graph: Inputs, earlier: Earlier) -> Matrix:
    return graph.features


def context(graph: Inputs, earlier: Earlier) -> Matrix:
    return graph.context


def blocks(graph: Inputs, earlier: Earlier, of: list[str]) -> np.ndarray:
    return earlier[of[0]] if len(of) == 1 else side_by_side([earlier[name] for name in of])


def degrees(graph: Inputs, earlier: Earlier) -> np.ndarray:
    profile = degree_profile(graph.adjacency)
    return profile if graph.total_weights is None else np.hstack([profile, graph.total_weights])


def degree_classes(graph: Inputs, earlier: Earlier) -> Matrix:
    return log_degree_one_hot(graph.adjacency)


def out_degrees(graph: Inputs, earlier: Earlier) -> np.ndarray:
    return degree_profile(graph.reverse)


def out_edge_means(graph: Inputs, earlier: Earlier) -> np.ndarray:
    assert graph.edge_attr is not None
    return outgoing_means(graph.edge_attr, graph.adjacency)


def activity(graph: Inputs, earlier: Earlier) -> np.ndarray:
    assert graph.activity is not None
    return graph.activity


def eigenvectors(graph: Inputs, earlier: Earlier, count: int) -> np.ndarray:
    return spectral.embedding(graph.adjacency, count)


def whitened_walk(graph: Inputs, earlier: Earlier, count: int, steps: int) -> np.ndarray:
    assert graph.keys is not None
    return walk.embedding(graph.adjacency, graph.keys, count, steps)


def sides(graph: Inputs, earlier: Earlier) -> np.ndarray:
    assert graph.keys is not None
    return relaxed_max_cut(graph.adjacency, graph.keys)


def flow(graph: Inputs, earlier: Earlier, count: int) -> np.ndarray:
    return spectral.as_target_and_source(graph.adjacency, count)


def relation_degrees(graph: Inputs, earlier: Earlier) -> np.ndarray:
    return np.log1p(np.column_stack([way.sum(1) for way in graph.each_way]), dtype=np.float32)


def relation_means(
    graph: Inputs, earlier: Earlier, of: list[str], way: int, reducer: Reducer
) -> np.ndarray:
    """Many columns, such as words, are a noisy sample, so they are averaged over two hops."""
    near = neighbour_means(graph.each_way[way], reducer(blocks(graph, earlier, of)))
    return near + neighbour_means(graph.each_way[way], near) if reducer.is_svd else near


def relation_eigenvectors(graph: Inputs, earlier: Earlier, relation: int, count: int) -> np.ndarray:
    return spectral.embedding(graph.relations[relation], count)


def edge_categories(graph: Inputs, earlier: Earlier) -> np.ndarray:
    assert graph.edge_attr is not None
    return edge_attributes.category_shares(graph.adjacency, graph.edge_attr, graph.is_directed)


def edge_singular_vectors(graph: Inputs, earlier: Earlier, column: int, count: int) -> np.ndarray:
    assert graph.edge_attr is not None
    return edge_attributes.embedding(graph.adjacency, graph.edge_attr[:, column], count)
