"""What a node's edges say where relations cannot: in many categories, or in continuous values."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import randomized_svd

from aug_mae.features.anchors import Placement
from aug_mae.features.columns.values import means_each_way
from aug_mae.features.reducers import Condenser, width_of
from aug_mae.features.relations import MAX_RELATIONS
from aug_mae.features.sources import continuous, spectral, wl_labels

WIDTH = 16  # Of each part.
_MIX_SHARE, _POSITION_SHARE = 1.5, 0.7  # Their deviations, where that of the main positions is 1.
_CLEAR = 1.04  # Times the top singular value under random signs. Pure noise seldom reaches it.
_MOST_NUMBERS, _MOST_NODES = 4, 10**6  # The singular vectors' tables are all in memory.


@dataclass(frozen=True, eq=False)
class Description:
    """The mix of categories among a node's edges, and its position by one attribute's values."""

    mixes: Condenser | None = None
    column: int | None = None
    placement: Placement | None = None

    @property
    def width(self) -> int:
        return width_of(self.mixes) + (self.placement.width if self.placement else 0)

    def __call__(
        self,
        adjacency: sp.csr_array,
        edge_attr: np.ndarray,
        is_directed: bool,
        keys: np.ndarray | None,
    ) -> list[np.ndarray]:
        """Without the nodes' `keys`, they get no positions."""
        blocks = [self.mixes(_mixes(adjacency, edge_attr, is_directed))] if self.mixes else []
        if self.placement is None:
            return blocks
        if keys is None:
            return [*blocks, np.zeros((adjacency.shape[0], WIDTH), np.float32)]
        return [*blocks, self.placement(positions(adjacency, edge_attr[:, self.column]), keys)]


def fit(
    adjacency: sp.csr_array,
    edge_attr: np.ndarray,
    is_directed: bool,
    keys: np.ndarray,
    share: float,
    room: int,
) -> tuple[list[np.ndarray], Description]:
    """The blocks and their state. Each is left out if it has nothing to say, or no `room`."""
    blocks, mixes, is_category = [], None, (edge_attr.min(0) == 0) & (edge_attr.max(0) <= 1)
    if is_category.sum() > MAX_RELATIONS and room >= WIDTH:
        rows = _mixes(adjacency, edge_attr, is_directed)
        mixes = Condenser.fit(rows, WIDTH, 0, np.tile(is_category, 1 + is_directed))
        mixes = mixes.times(_MIX_SHARE * share)
        blocks.append(mixes(rows))
    columns = number_columns(adjacency, edge_attr) if room - width_of(mixes) >= WIDTH else []
    clarity = {column: _clarity(adjacency, edge_attr[:, column]) for column in columns}
    if max(clarity.values(), default=0) < _CLEAR:
        return blocks, Description(mixes)
    column = max(clarity, key=clarity.__getitem__)
    found = positions(adjacency, edge_attr[:, column])
    placement = Placement.fit(found, keys, _POSITION_SHARE * share)
    return [*blocks, placement(found, keys)], Description(mixes, column, placement)


def _mixes(adjacency: sp.csr_array, edge_attr: np.ndarray, is_directed: bool) -> np.ndarray:
    """The root of each category's share, which lifts the rare ones."""
    return np.sqrt(np.hstack(means_each_way(edge_attr, adjacency, is_directed)).clip(0))


def number_columns(adjacency: sp.csr_array, edge_attr: np.ndarray) -> list[int]:
    """Those by which the nodes may be placed."""
    if adjacency.shape[0] > _MOST_NODES or not len(edge_attr):
        return []
    return np.flatnonzero(continuous.are_continuous(edge_attr))[:_MOST_NUMBERS].tolist()


def positions(adjacency: sp.csr_array, values: np.ndarray) -> np.ndarray:
    """Alike for nodes that have like values with the same others, such as correlations."""
    return spectral.faded(*_singular(adjacency, values, WIDTH), WIDTH)


def _clarity(adjacency: sp.csr_array, values: np.ndarray) -> float:
    ends = adjacency.tocoo().coords  # An undirected edge has two entries, which get one sign.
    is_flipped = wl_labels.pair_patterns(np.minimum(*ends), np.maximum(*ends)) < 0
    flipped = np.where(is_flipped, -values, values)
    real, by_chance = (_singular(adjacency, own, 1)[0][0] for own in (values, flipped))
    return float(real / max(by_chance, 1e-6))


def _singular(
    adjacency: sp.csr_array, values: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Not eigenvectors, since a high value may mean near, or else far."""
    matrix = sp.csr_array((values, adjacency.indices, adjacency.indptr), adjacency.shape)
    matrix = matrix + matrix.T
    totals = abs(matrix).sum(1)
    scale = sp.diags_array((totals + totals.mean() + 1e-6) ** -0.5)
    count = min(count, len(totals))
    vectors, lengths, _ = randomized_svd(scale @ matrix @ scale, count, n_iter=15, random_state=0)
    return lengths, vectors
