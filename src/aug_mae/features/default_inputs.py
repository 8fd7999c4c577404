"""The inputs of the default recipes: condensed features, then what the edges say."""

from dataclasses import replace

import numpy as np

from aug_mae.arrays import side_by_side
from aug_mae.features import collection_structure, node_structure, weighing
from aug_mae.features.enrichment import Blocks, Enrichment, Inputs
from aug_mae.features.reducers import FEW_COLUMNS, Condenser
from aug_mae.features.sources import continuous
from aug_mae.features.weighing import FEATURE_WIDTH

CONTEXT_SHARE = 0.5  # Its deviation, where the features' is 1.


def enrich(
    inputs: Inputs, fitted: Enrichment | None, with_structure: bool, is_known_graph: bool = True
) -> tuple[np.ndarray, Enrichment]:
    """The model's `x`, and the state that encodes new data likewise: `fitted`, or a new one."""
    blocks = Blocks(fitted or Enrichment(), fitted is None, [])
    if inputs.features is not None and fitted is None:
        blocks.state, blocks.rows = _fit_features(inputs, with_structure)
    elif inputs.features is not None:
        given = [part(inputs.features) for part in blocks.state.given]
        blocks.rows = given if len(given) == 1 else [side_by_side(given)]
    if inputs.context is not None:
        blocks.add("context", inputs.context, CONTEXT_SHARE, FEW_COLUMNS)
    if with_structure and inputs.offsets is not None:
        collection_structure.add(blocks, inputs, inputs.offsets)
    elif with_structure:
        node_structure.add(blocks, inputs, is_known_graph)
    x, bypassed = side_by_side(blocks.rows), blocks.state.model_options["bypass_features"]
    x *= np.sqrt(x.shape[1] - bypassed) / 2  # About 0.5 a column.
    return x, blocks.state


def _fit_features(inputs: Inputs, with_structure: bool) -> tuple[Enrichment, list[np.ndarray]]:
    features, adjacency = inputs.features, inputs.adjacency
    if inputs.groups:
        found = weighing.weigh_apart(features, adjacency, inputs.groups)
    elif inputs.offsets is None:
        found = weighing.weigh(features, adjacency, inputs.has_facts, with_structure)
    else:
        condenser = Condenser.fit(features, FEATURE_WIDTH, weighing.FEATURE_EMPHASIS)
        found = weighing.Weighed(condenser(features), condenser)
    state = Enrichment(found.features, further=found.further)
    if inputs.offsets is None:
        state = replace(
            state, likeness=found.likeness, own_weight=found.own_weight, is_noise=found.is_noise
        )
    elif (flags := continuous.are_continuous(features)).any():
        state = replace(state, is_continuous=flags)
    return state, [found.rows]
