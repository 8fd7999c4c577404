"""The blocks of one graph's structure: degrees, eigenvectors, and what lies around each node."""

from typing import Any

import numpy as np

from aug_mae.arrays import sample_rows, take_columns
from aug_mae.features import defaults
from aug_mae.features.blocks import Block, Route
from aug_mae.features.columns.components import relative_sizes
from aug_mae.features.edge_weights import is_complete
from aug_mae.features.fitting import by_relation
from aug_mae.features.fitting.builder import Builder, reduced
from aug_mae.features.fitting.node_features import Findings
from aug_mae.features.reducers import Reducer
from aug_mae.features.sources import edge_attributes
from aug_mae.features.sources.degrees import averaging

BLOCKS = (
    "degrees",
    "spectral",
    "outgoing_edges",
    "relations",
    "neighbour_means",
    "edge_categories",
    "edge_spectral",
)
_FITTED_ROWS = 20_000


def add(builder: Builder, features: Findings) -> None:
    graph, has_features = builder.graph, bool(builder.feature_blocks)
    weight = defaults.DEGREE_WEIGHT if has_features else 1
    builder.add("degrees", "degrees", reduced(), weight, "encoder")
    if features.are_noise:
        builder.add("degrees:bypass", "degrees", reduced(), defaults.DEGREE_WEIGHT_BESIDE_NOISE)

    averages_features = has_features and not features.are_noise
    if graph.is_directed and graph.edge_attr is not None:
        # Messages follow the edges' direction, so none tells a node about these.
        fit = reduced(defaults.EDGE_ATTRIBUTE_WIDTH)
        builder.add("outgoing_edges", "out_edge_means", fit, defaults.OUTGOING_EDGE_WEIGHT)
    if graph.relations and builder.wants("relations"):
        by_relation.add(builder, averages_features)
    elif averages_features and builder.wants("neighbour_means"):
        _add_neighbour_means(builder)
    if graph.edge_attr is not None and len(graph.edge_attr):
        _add_edge_categories(builder, graph.edge_attr)
        if is_complete(graph.adjacency):  # Then the values are all that the edges say.
            for column in edge_attributes.number_columns(graph.adjacency, graph.edge_attr)[:1]:
                options: Any = {"column": column, "count": defaults.EDGE_ATTRIBUTE_WIDTH}
                builder.add_anchored("edge_spectral", "edge_singular_vectors", 1, **options)
    if builder.wants("spectral"):
        _add_spectral(builder)


def eigenvector_count(nodes: int, feature_width: int, bypass_width: int = 0) -> int:
    """A larger graph has more communities. The features and the other blocks come first."""
    wanted = nodes // defaults.NODES_PER_EIGENVECTOR
    if not feature_width:
        room = defaults.MAX_EIGENVECTORS - bypass_width
        return max(defaults.USUAL_EIGENVECTORS, min(wanted, room))
    room = min(
        defaults.MAX_EIGENVECTORS_BESIDE_FEATURES - 2 * feature_width,
        defaults.MAX_BYPASS_WIDTH - bypass_width,
    )
    wanted = max(wanted // 2, defaults.USUAL_EIGENVECTORS)
    return max(defaults.MIN_EIGENVECTORS_BESIDE_FEATURES, min(wanted, room))


def _add_spectral(builder: Builder) -> None:
    """It is fitted last, since it takes the width that is left, and placed after the degrees."""
    width = builder.width_of("features")
    count = eigenvector_count(builder.graph.num_nodes, width, builder.width("bypass"))
    weight = defaults.SPECTRAL_WEIGHT if width else 1
    route: Route = "bypass" if width else "encoder"
    place = sum(block.route == "encoder" for block in builder.blocks)
    if builder.graph.num_nodes >= defaults.WALK_MIN_NODES:
        builder.add_anchored(
            "spectral", "whitened_walk", weight, route, count=count, steps=defaults.WALK_STEPS
        )
    else:
        builder.add_anchored("spectral", "eigenvectors", weight, route, count=count)
    builder.blocks.insert(place, builder.blocks.pop())


def _add_neighbour_means(builder: Builder) -> None:
    """The hops keep what predicts a node's own features, and a label may depend on the rest.

    Words and principal components are left out, since the hops do keep those.
    """
    if not (is_tabular := _are_tabular(builder)).any():
        return
    rows, adjacency = builder.feature_rows(), builder.graph.adjacency
    sample, are_few = sample_rows(len(rows), _FITTED_ROWS), is_tabular.sum() <= defaults.FEW_COLUMNS
    if are_few and (relative_sizes(take_columns(rows[sample], is_tabular)) < 1).any():
        return
    width = defaults.MEANS_WIDTH_OF_FEW_COLUMNS if are_few else defaults.MEANS_WIDTH_OF_MANY_COLUMNS
    reducer = Reducer.fit(averaging(adjacency[sample]) @ rows, width, 0, is_tabular)
    weight = (reducer.width / rows.shape[1]) ** 0.5  # Each column gets the variance of one feature.
    params = {"of": builder.feature_names}
    block = Block(
        "neighbour_means", "blocks", params, reducer, weight, "bypass", averaged_over="sources"
    )
    builder.append(block, rows)


def _are_tabular(builder: Builder) -> np.ndarray:
    """For each column of the feature blocks, whether it comes from a table's values."""
    blocks = builder.feature_blocks
    if builder.graph.groups:
        flags = [block.name == "features:columns" for block in blocks]
    else:
        flags = [builder.graph.has_tabular_features or not blocks[0].reducer.is_svd]
    return np.repeat(flags, [block.width for block in blocks])


def _add_edge_categories(builder: Builder, edge_attr: np.ndarray) -> None:
    """For more categories than relations can hold."""
    is_category = (edge_attr.min(0) == 0) & (edge_attr.max(0) <= 1)
    if is_category.sum() > defaults.MAX_RELATIONS:
        columns = np.tile(is_category, 1 + builder.graph.is_directed)
        fit = reduced(defaults.EDGE_ATTRIBUTE_WIDTH, exponent=0, columns=columns)
        unit = defaults.SPECTRAL_WEIGHT if builder.feature_blocks else 1
        builder.add("edge_categories", "edge_categories", fit, defaults.EDGE_CATEGORY_WEIGHT * unit)
