"""The blocks of the user's features, and how much those should count in the embedding."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from aug_mae.arrays import Matrix, sample_rows
from aug_mae.features import defaults, homophily
from aug_mae.features.fitting.builder import Builder, reduced
from aug_mae.features.reducers import Reducer, nonzero_rows

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Findings:
    """The first two are the model's options of those names. With no `own_weight`, all is smoothed.

    Attributes:
        are_noise: Whether the features correlate neither with each other nor with the edges.
    """

    smoothing_share: float
    own_weight: float | None = None
    are_noise: bool = False


def add(builder: Builder, has_structure: bool) -> Findings:
    graph = builder.graph
    if graph.features is None or not any(map(builder.wants, graph.feature_names)):
        builder.graph = replace(graph, features=None)
        is_smoothed = graph.offsets is None or not has_structure
        return Findings(defaults.SMOOTHING_WITHOUT_FEATURES if is_smoothed else 0.0)
    found = _add_groups(builder) if graph.groups else _add_as_one(builder, has_structure)
    return found if graph.offsets is None else Findings(0.0)


def _add_as_one(builder: Builder, has_structure: bool) -> Findings:
    """Words sample a topic that neighbours may share. A table's values must not be blurred."""
    graph = builder.graph
    fit = reduced(exponent=defaults.FEATURE_EXPONENT, skips_zero_rows=graph.offsets is None)
    builder.add("features", "features", fit, 1, "encoder")
    if graph.offsets is not None:
        return Findings(0.0)
    reducer, share = builder.blocks[-1].reducer, _smoothing_of_last(builder)
    if not reducer.is_svd:
        return Findings(share, defaults.OWN_WEIGHT_OF_FEW_FEATURES)
    if reducer.keeps_length or graph.has_tabular_features:
        return Findings(share, round(1 - share, 3))
    if has_structure and not share and _are_noise(graph.features, reducer):
        log.info("The features go neither with each other nor with the edges, so count less.")
        return Findings(share, defaults.NOISE_WEIGHT, are_noise=True)
    return Findings(share)


def _add_groups(builder: Builder) -> Findings:
    """Reduced together, a few numbers would outweigh a text, and a matrix would outweigh both."""
    shares = []
    for group, columns in builder.graph.groups.items():
        if not builder.wants(name := f"features:{group}"):
            continue
        fit = reduced(exponent=defaults.FEATURE_EXPONENT, columns=columns, skips_zero_rows=True)
        builder.add(name, "features", fit, 1, "encoder")
        shares.append(_smoothing_of_last(builder))
    return Findings(max(shares), round(1 - max(shares), 3))


def _smoothing_of_last(builder: Builder) -> float:
    block, adjacency = builder.blocks[-1], builder.graph.adjacency
    found = homophily.feature_homophily(builder.rows[block.name], adjacency, block.reducer.blank)
    bounds = defaults.LOW_HOMOPHILY, defaults.HIGH_HOMOPHILY
    return round(float(np.interp(found, bounds, (0, defaults.MAX_SMOOTHING))), 3)


def _are_noise(features: Matrix, reducer: Reducer) -> bool:
    assert reducer.idf is not None
    if reducer.keeps_length or len(reducer.idf) <= defaults.MAX_WIDTH:
        return False
    rows = features[sample_rows(features.shape[0], defaults.NOISE_TEST_MAX_ROWS)]
    rows = nonzero_rows(reducer.weighted(rows))
    return rows.shape[0] >= defaults.NOISE_TEST_MIN_ROWS and homophily.are_uncorrelated(rows)
