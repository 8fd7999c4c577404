"""Condensing a user's features, and measuring how much they should count in the embedding."""

import logging
from dataclasses import dataclass, field, replace

import numpy as np
import scipy.sparse as sp

from aug_mae.arrays import Matrix, sample_rows, side_by_side
from aug_mae.features import homophily
from aug_mae.features.reducers import Condenser, without_blanks

log = logging.getLogger(__name__)

FEATURE_WIDTH, FEATURE_EMPHASIS = 256, 0.75
# A node's own block in the embedding, if its features are few or noise.
FEW_WEIGHT, NOISE_WEIGHT = 0.5, 0.15
# Smoothing sets in at this likeness of linked nodes, and is at its fullest from the second on.
ALIKE, MAX_SMOOTHING = (0.08, 0.2), 0.75


@dataclass(frozen=True, eq=False)
class Weighed:
    """The condensed `rows`, and the fields of `Enrichment` that were fitted to them."""

    rows: np.ndarray
    features: Condenser
    likeness: float = 0.0
    own_weight: float | None = None
    is_noise: bool = False
    further: dict[str, Condenser] = field(default_factory=dict)


def smoothing_share(likeness: float) -> float:
    return round(float(np.interp(likeness, ALIKE, (0, MAX_SMOOTHING))), 3)


def weigh(
    features: Matrix, adjacency: sp.csr_array, has_facts: bool, with_structure: bool
) -> Weighed:
    """Words sample a topic that neighbours may share. Other columns are facts, not to blur."""
    condenser = Condenser.fit(features, FEATURE_WIDTH, FEATURE_EMPHASIS, has_gaps=True)
    rows = condenser(features)
    found = Weighed(rows, condenser, homophily.likeness(rows, adjacency, condenser.blank))
    if condenser.directions is None:
        return replace(found, own_weight=FEW_WEIGHT)
    if condenser.keeps_length or has_facts:
        return _kept_sharp(found)
    if with_structure and _are_noise(features, condenser, found.likeness):
        log.info("The features go neither with each other nor with the edges, so count less.")
        return replace(found, own_weight=NOISE_WEIGHT, is_noise=True)
    return found


def weigh_apart(
    features: Matrix, adjacency: sp.csr_array, groups: dict[str, np.ndarray]
) -> Weighed:
    """Condensed together, a few numbers would drown a text, and a matrix would drown both."""
    parts, blocks, likeness = {}, [], []
    for name, columns in groups.items():
        part = Condenser.fit(features, FEATURE_WIDTH, FEATURE_EMPHASIS, columns, has_gaps=True)
        block = part(features)
        likeness.append(homophily.likeness(block, adjacency, part.blank))
        if name != "columns" and _are_noise(features, part, likeness[-1]):
            log.info("The features from the %s look like noise, so count less.", name)
            part = part.times(NOISE_WEIGHT)
            block = part(features)
        parts[name] = part
        blocks.append(block)
    rows, first = side_by_side(blocks), parts.pop(next(iter(parts)))
    return _kept_sharp(Weighed(rows, first, max(likeness), further=parts))


def _kept_sharp(found: Weighed) -> Weighed:
    return replace(found, own_weight=round(1 - smoothing_share(found.likeness), 3))


def _are_noise(features: Matrix, condenser: Condenser, likeness: float) -> bool:
    assert condenser.rarity is not None
    if (
        condenser.keeps_length
        or smoothing_share(likeness)
        or len(condenser.rarity) <= FEATURE_WIDTH
    ):
        return False
    rows = features[sample_rows(features.shape[0], homophily.COMPARED_ROWS)]
    rows = without_blanks(condenser.weighted(rows))
    return rows.shape[0] >= homophily.FEWEST_ROWS and homophily.are_unrelated(rows)
