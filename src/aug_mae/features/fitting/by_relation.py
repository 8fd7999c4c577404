"""Blocks for each relation by itself, since the layers blend all relations together."""

import numpy as np

from aug_mae.features import defaults
from aug_mae.features.fitting.builder import Builder, reduced
from aug_mae.features.homophily import feature_homophily
from aug_mae.features.reducers import Reducer


def add(builder: Builder, averages_features: bool) -> None:
    builder.add("relations:degrees", "relation_degrees", reduced(), defaults.RELATION_DEGREE_WEIGHT)
    room, weight = defaults.RELATION_WIDTH_ALONE, 1.0
    if averages_features:
        _add_means(builder)
        room = defaults.RELATION_WIDTH_BESIDE_FEATURES - builder.width_of("relations:means")
        weight = defaults.SPECTRAL_WEIGHT
    relations = len(builder.graph.relations)
    if (count := room // relations) < defaults.RELATION_MIN_EIGENVECTORS:
        return
    for relation in range(relations):
        name, share = f"relations:spectral:{relation + 1}", weight / relations**0.5
        builder.add_anchored(name, "relation_eigenvectors", share, relation=relation, count=count)


def _add_means(builder: Builder) -> None:
    """With many features, a relation gets more width and weight the more its ends correlate."""
    rows, ways = builder.feature_rows(), builder.graph.each_way
    reducer, shares = Reducer.fit(rows, defaults.FEW_COLUMNS, 0), np.ones(len(ways))
    if reducer.is_svd:
        shares = np.interp(
            [abs(feature_homophily(rows, way)) for way in ways],
            (defaults.LOW_HOMOPHILY, defaults.HIGH_HOMOPHILY),
            (defaults.RELATION_WEIGHT_WITHOUT_HOMOPHILY, 1),
        )
    widths = (defaults.RELATION_WIDTH_BESIDE_FEATURES * shares / shares.sum()).astype(int).tolist()
    weights = defaults.RELATION_MEANS_WEIGHT * shares.max() * shares / np.linalg.norm(shares)
    for way, (width, weight) in enumerate(zip(widths, weights, strict=True)):
        builder.add(
            f"relations:means:{way + 1}",
            "relation_means",
            reduced(width, exponent=0),
            weight,
            of=builder.feature_names,
            way=way,
            reducer=reducer,
        )
