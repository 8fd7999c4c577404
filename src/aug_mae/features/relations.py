"""Dividing a graph's edges into relations: by a category or a flag, else by a sign or a rating."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from aug_mae.arrays import Matrix, as_dense
from aug_mae.features.defaults import MAX_LEVELS, MAX_RELATIONS, MIN_RELATION_SHARE
from aug_mae.features.sources.spectral import symmetric

Rule = tuple[int, float, float]  # A column of the encoded attributes, and a range of its values.
AdjacencyOf = Callable[[np.ndarray], sp.csr_array]


@dataclass(frozen=True)
class Relations:
    """An edge may be in several. With `has_rest`, the edges that are in none make one more."""

    rules: list[Rule]
    has_rest: bool

    @classmethod
    def fit(
        cls, values: Matrix, whole: sp.csr_array, adjacency_of: AdjacencyOf
    ) -> "Relations | None":
        """`values` has a row for each listed edge, and `adjacency_of` takes a mask of those."""
        for candidates in (_by_flags(values), _by_levels(values)):
            rules, seen = [], [symmetric(whole != 0)]
            for rule in candidates:
                own = symmetric(adjacency_of(_members(values, rule)) != 0)
                # A HeteroData often lists each relation a second time, reversed.
                if own.nnz >= MIN_RELATION_SHARE * whole.nnz and all((own != s).nnz for s in seen):
                    rules.append(rule)
                    seen.append(own)
                if len(rules) == MAX_RELATIONS - 1:
                    break
            if rules:
                return cls(rules, _rest(whole, seen[1:]).nnz >= MIN_RELATION_SHARE * whole.nnz)
        return None

    def __call__(
        self, values: Matrix, whole: sp.csr_array, adjacency_of: AdjacencyOf
    ) -> list[sp.csr_array]:
        found = [adjacency_of(_members(values, rule)) for rule in self.rules]
        return [*found, _rest(whole, found)] if self.has_rest else found


def _column(values: Matrix, column: int) -> np.ndarray:
    return as_dense(values[:, [column]]).ravel()


def _members(values: Matrix, rule: Rule) -> np.ndarray:
    own = _column(values, rule[0])
    return (rule[1] < own) & (own <= rule[2])


def _rest(whole: sp.csr_array, parts: Iterable[sp.csr_array]) -> sp.csr_array:
    rest = whole.astype(np.float32)
    for part in parts:
        rest = rest - rest * symmetric(part != 0)
    return rest


def _by_flags(values: Matrix) -> Iterator[Rule]:
    """Columns of 0 and 1, such as a category's. Those that divide the edges most evenly first."""
    shares = (values != 0).sum(0) / values.shape[0]
    is_flag = (values != 0).sum(0) == (values == 1).sum(0)
    evenness = np.minimum(shares, 1 - shares) * is_flag
    for column in np.argsort(-evenness, kind="stable")[: np.sum(evenness >= MIN_RELATION_SHARE)]:
        yield int(column), 0.5, np.inf


def _by_levels(values: Matrix) -> Iterator[Rule]:
    """The column with the fewest values: each of them, or if they are many, those above average."""
    common = np.flatnonzero(4 * (values != 0).sum(0) >= values.shape[0])
    first = as_dense(values[:1000])  # They spare sorting a whole column of measurements.
    coarse = [int(column) for column in common if len(np.unique(first[:, column])) <= MAX_LEVELS]
    counts = {column: len(np.unique(_column(values, column))) for column in coarse}
    if not (few := {column: count for column, count in counts.items() if 1 < count <= MAX_LEVELS}):
        return
    column = min(few, key=few.__getitem__)
    own = _column(values, column)
    if few[column] > MAX_RELATIONS:
        yield column, float(own[own != 0].mean(dtype=float)), np.inf
        return
    cuts = [-np.inf, *(float(a + b) / 2 for a, b in pairwise(np.unique(own))), np.inf]
    yield from ((column, low, high) for low, high in pairwise(cuts))
