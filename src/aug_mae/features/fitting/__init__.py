"""Choosing and fitting the default recipe's blocks. The thresholds are in `features.defaults`."""

from collections.abc import Sequence

import numpy as np

from aug_mae.errors import InputError
from aug_mae.features import defaults
from aug_mae.features.blocks import Layout
from aug_mae.features.fitting import collection, node_features, one_graph
from aug_mae.features.fitting.builder import Builder, reduced
from aug_mae.features.inputs import Inputs
from aug_mae.io.table import listed

STRUCTURE = (*one_graph.BLOCKS, *(name for name in collection.BLOCKS if name != "degrees"))
BLOCKS = ("features", "context", *STRUCTURE)


def fit_default(graph: Inputs, without: Sequence[str] = ()) -> tuple[Layout, np.ndarray]:
    """The layout for this graph, and the model's input under it.

    `without` names blocks to leave out. The others are chosen as if those had never applied.
    """
    if unknown := [name for name in without if name.partition(":")[0] not in BLOCKS]:
        raise InputError(
            f"`without` names {listed(unknown)}, and the blocks are {', '.join(BLOCKS)}."
        )
    builder = Builder(graph, without)
    features = node_features.add(builder, has_structure=not set(STRUCTURE) <= set(without))
    if graph.context is not None:
        fit = reduced(defaults.FEW_COLUMNS)
        builder.add("context", "context", fit, defaults.CONTEXT_WEIGHT, "encoder")
    if graph.offsets is None:
        one_graph.add(builder, features)
    else:
        collection.add(builder)

    if not (width := builder.width("encoder")):
        raise InputError("`without` leaves the encoder no block to read. Keep one more.")
    options = {"smoothing_share": features.smoothing_share}
    if graph.offsets is None or not builder.width("bypass"):
        options["own_dim"] = width  # So that a node's own block loses as few inputs as it can.
    if features.own_weight is not None:
        options["own_weight"] = features.own_weight
    layout = Layout(builder.blocks, defaults.COLUMN_DEVIATION * width**0.5, options)
    return layout, layout.join(builder.rows)
