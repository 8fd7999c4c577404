"""The blocks of one graph's structure: degrees, eigenvectors, and what lies around each node."""

import numpy as np

from aug_mae.arrays import sample_rows, take_columns
from aug_mae.features import defaults
from aug_mae.features.blocks import Block, Route
from aug_mae.features.columns.components import relative_sizes
from aug_mae.features.fitting import by_relation
from aug_mae.features.fitting.builder import Builder, reduced
from aug_mae.features.fitting.node_features import Findings
from aug_mae.features.reducers import Reducer
from aug_mae.features.sources import edge_attributes, sides
from aug_mae.features.sources.degrees import averaging

BLOCKS = (
    "degrees",
    "spectral",
    "outgoing",
    "relations",
    "neighbour_means",
    "activity",
    "sides",
    "flow",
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
    if graph.is_directed:
        _add_outgoing(builder, averages_features)
    if graph.relations and builder.wants("relations"):
        by_relation.add(builder, averages_features)
    elif averages_features and builder.wants("neighbour_means"):
        _add_neighbour_means(builder)
    if graph.activity is not None:
        fit = reduced(defaults.ACTIVITY_WIDTH)
        builder.add("activity", "activity", fit, defaults.ACTIVITY_WEIGHT)

    unit = defaults.SPECTRAL_WEIGHT if has_features else 1
    if not has_features or features.own_weight is not None:  # Words need the width themselves.
        builder.add_anchored(
            "sides", "sides", defaults.SIDES_WEIGHT * unit, only_if=sides.are_clear
        )
        if graph.is_directed and not builder.width_of("relations"):
            count = defaults.FLOW_EIGENVECTORS
            builder.add_anchored("flow", "flow", defaults.FLOW_WEIGHT * unit, count=count)
    if graph.edge_attr is not None and len(graph.edge_attr):
        _add_edge_attributes(builder, graph.edge_attr, unit)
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
    weight = 1.0
    if width and builder.feature_blocks[0].reducer.is_svd:
        weight = defaults.SPECTRAL_WEIGHT
    elif width:
        weight = defaults.SPECTRAL_WEIGHT_BESIDE_FEW_FEATURES
    route: Route = "bypass" if width else "encoder"
    place = sum(block.route == "encoder" for block in builder.blocks)
    if builder.graph.num_nodes >= defaults.WALK_MIN_NODES:
        builder.add_anchored(
            "spectral", "whitened_walk", weight, route, count=count, steps=defaults.WALK_STEPS
        )
    else:
        builder.add_anchored("spectral", "eigenvectors", weight, route, count=count)
    builder.blocks.insert(place, builder.blocks.pop())


def _add_outgoing(builder: Builder, averages_features: bool) -> None:
    """Messages follow the edges' direction, so none tells a node about its outgoing edges."""
    builder.add("outgoing:degrees", "out_degrees", reduced(), defaults.OUTGOING_DEGREE_WEIGHT)
    if averages_features and builder.wants(name := "outgoing:features"):
        rows, params = builder.feature_rows(), {"of": builder.feature_names}
        reducer = Reducer.fit(rows, defaults.OUTGOING_FEATURE_WIDTH)
        weight = defaults.OUTGOING_FEATURE_WEIGHT
        block = Block(name, "blocks", params, reducer, weight, "bypass", averaged_over="targets")
        builder.append(block, rows)
    if builder.graph.edge_attr is not None:
        fit = reduced(defaults.OUTGOING_EDGE_WIDTH)
        builder.add("outgoing:edges", "out_edge_means", fit, defaults.OUTGOING_EDGE_WEIGHT)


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


def _add_edge_attributes(builder: Builder, edge_attr: np.ndarray, unit: float) -> None:
    """For what relations cannot hold: many categories, or continuous values."""
    graph, width = builder.graph, defaults.EDGE_ATTRIBUTE_WIDTH

    def has_room() -> bool:
        return builder.width("bypass") + width <= defaults.MAX_BYPASS_WIDTH_BESIDE_SPECTRAL

    is_category = (edge_attr.min(0) == 0) & (edge_attr.max(0) <= 1)
    if is_category.sum() > defaults.MAX_RELATIONS and has_room():
        fit = reduced(width, exponent=0, columns=np.tile(is_category, 1 + graph.is_directed))
        builder.add("edge_categories", "edge_categories", fit, defaults.EDGE_CATEGORY_WEIGHT * unit)
    if not (has_room() and builder.wants("edge_spectral")):
        return
    signals = {
        column: edge_attributes.signal(graph.adjacency, edge_attr[:, column])
        for column in edge_attributes.number_columns(graph.adjacency, edge_attr)
    }
    if max(signals.values(), default=0) >= defaults.EDGE_SPECTRAL_MIN_SIGNAL:
        column, weight = max(signals, key=signals.__getitem__), defaults.EDGE_SPECTRAL_WEIGHT * unit
        builder.add_anchored(
            "edge_spectral", "edge_singular_vectors", weight, column=column, count=width
        )
