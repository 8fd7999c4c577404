"""What each relation says about a node by itself, which the layers blend with all the others."""

from dataclasses import dataclass, field, replace

import numpy as np
import scipy.sparse as sp

from aug_mae.arrays import side_by_side
from aug_mae.features import homophily
from aug_mae.features.anchors import Placement
from aug_mae.features.reducers import FEW_COLUMNS, Condenser, width_of
from aug_mae.features.sources import spectral
from aug_mae.features.sources.degrees import neighbour_means
from aug_mae.features.weighing import ALIKE

WIDTH_ALONE, WIDTH_BESIDE_FEATURES, _FEWEST_POSITIONS = 96, 64, 4
# Each part's deviation, where that of the features, or else of the positions, is 1.
_DEGREE_SHARE, _MEANS_SHARE, _POSITION_SHARE, _POSITION_SHARE_ALONE = 0.2, 1.0, 0.25, 1.0
_UNRELATED_WEIGHT = 0.3


@dataclass(frozen=True, eq=False)
class Description:
    """Each relation's degrees, its neighbours' mean features and, if there is room, its positions.

    Attributes:
        features: Narrows the features before they are averaged.
        means: For each relation by its number, and in a directed graph then for its reverse.
    """

    degrees: Condenser
    features: Condenser | None = None
    means: dict[int, Condenser] = field(default_factory=dict)
    positions: dict[int, Placement] = field(default_factory=dict)

    @property
    def width(self) -> int:
        placed = sum(placement.width for placement in self.positions.values())
        return width_of(self.degrees, *self.means.values()) + placed


def describe(
    relations: list[sp.csr_array],
    is_directed: bool,
    features: np.ndarray | None,
    keys: np.ndarray | None,
    fitted: Description | None,
) -> tuple[np.ndarray, Description]:
    """The rows, and `fitted` or a new one. Without the nodes' `keys`, they get no positions."""
    ways = relations + [relation.T.tocsr() for relation in relations if is_directed]
    degrees = np.log1p(np.column_stack([way.sum(1) for way in ways]), dtype=np.float32)
    state = fitted or Description(Condenser.fit(degrees, len(ways)).times(_DEGREE_SHARE))
    blocks = [state.degrees(degrees)]
    if features is not None:
        state = fitted or _fit_means(state, ways, features)
        assert state.features is not None
        narrow, are_many = state.features(features), state.features.directions is not None
        blocks += [state.means[i](_means(way, narrow, are_many)) for i, way in enumerate(ways)]
    if keys is None:
        blocks += [np.zeros((len(degrees), own.width), "f4") for own in state.positions.values()]
    elif fitted is None:
        found, state = _fit_positions(state, relations, keys)
        blocks += found
    else:
        for i, placement in state.positions.items():
            blocks.append(placement(spectral.positions(relations[i], placement.width), keys))
    return side_by_side(blocks), state


def _means(way: sp.csr_array, narrow: np.ndarray, are_many: bool) -> np.ndarray:
    """Many columns are a sample, which a second step makes less noisy. Few are facts."""
    near = neighbour_means(way, narrow)
    return near + neighbour_means(way, near) if are_many else near


def _fit_means(state: Description, ways: list[sp.csr_array], features: np.ndarray) -> Description:
    """Of many features, a relation gets more room and weight if its ends are alike or opposed."""
    condenser = Condenser.fit(features, FEW_COLUMNS, 0)
    narrow, weights = condenser(features), np.ones(len(ways))
    if are_many := condenser.directions is not None:
        likeness = [abs(homophily.likeness(features, way)) for way in ways]
        weights = np.interp(likeness, ALIKE, (_UNRELATED_WEIGHT, 1))
    widths = (WIDTH_BESIDE_FEATURES * weights / weights.sum()).astype(int).tolist()
    shares = _MEANS_SHARE * weights.max() * weights / np.linalg.norm(weights)
    means = {
        i: Condenser.fit(_means(way, narrow, are_many), widths[i], 0).times(shares[i])
        for i, way in enumerate(ways)
    }
    return replace(state, features=condenser, means=means)


def _fit_positions(
    state: Description, relations: list[sp.csr_array], keys: np.ndarray
) -> tuple[list[np.ndarray], Description]:
    room, share = WIDTH_ALONE, _POSITION_SHARE_ALONE
    if state.means:
        room, share = WIDTH_BESIDE_FEATURES - width_of(*state.means.values()), _POSITION_SHARE
    if (count := room // len(relations)) < _FEWEST_POSITIONS:
        return [], state
    found = [spectral.positions(relation, count) for relation in relations]
    share /= len(found) ** 0.5
    placements = {i: Placement.fit(own, keys, share) for i, own in enumerate(found)}
    rows = [placements[i].scaling(own) for i, own in enumerate(found)]
    return rows, replace(state, positions=placements)
