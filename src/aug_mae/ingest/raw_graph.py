"""A user's graph with its nodes numbered, before its features are encoded."""

from dataclasses import dataclass, field, replace

import numpy as np

from aug_mae.arrays import Matrix
from aug_mae.io.numbers import NumberReader
from aug_mae.io.table import Column


@dataclass(frozen=True, eq=False)
class Values:
    """What is known about some nodes or edges: a table's columns, a matrix, both or neither.

    Attributes:
        matrix: Has NaN for a missing value.
    """

    attributes: NumberReader | None = None
    matrix: Matrix | None = None


@dataclass(frozen=True, eq=False)
class RawGraph:
    """`offsets`, `labels`, `split`, `class_names`, `ids` and `output_order` are as in `Graph`.

    Attributes:
        node_ids: Tell the nodes apart in later graphs too, whatever their kind.
        attributes: The node table's columns that have no other role, a row for each node.
        matrix: Features given as a matrix, with NaN for a missing value.
        indices: If the matrix came as lists of indices, the index that each column stands for.
        kinds: Each node's place among the keys of `by_kind`, if there are several kinds.
        by_kind: In place of `attributes`, the values of each kind's nodes.
        times: Each edge's rank in time.
        names: The examples' names, if the user gave their column.
        has_number_ids: Whether the `ids`, which are text, came from a column typed as numbers.
    """

    sources: np.ndarray
    targets: np.ndarray
    node_ids: np.ndarray
    ids: np.ndarray
    weights: np.ndarray | None = None
    attributes: NumberReader | None = None
    matrix: Matrix | None = None
    indices: np.ndarray | None = None
    kinds: np.ndarray | None = None
    by_kind: dict[str, Values] = field(default_factory=dict)
    is_bipartite: bool = False
    has_number_ids: bool = False
    edge_values: Values | None = None
    offsets: np.ndarray | None = None
    labels: np.ndarray | None = None
    split: np.ndarray | None = None
    class_names: list[str] | None = None
    output_order: np.ndarray | None = None
    times: np.ndarray | None = None
    names: Column | None = None

    @property
    def num_nodes(self) -> int:
        return len(self.node_ids)

    def with_edges(self, kept: np.ndarray) -> "RawGraph":
        rows, values = np.flatnonzero(kept), self.edge_values
        if values is not None and (reader := values.attributes) is not None:
            values = replace(
                values, attributes=NumberReader(reader.table.take(rows), reader.reading)
            )
        if values is not None and values.matrix is not None:
            values = replace(values, matrix=values.matrix[rows])
        return replace(
            self,
            sources=self.sources[rows],
            targets=self.targets[rows],
            weights=None if self.weights is None else self.weights[rows],
            times=None if self.times is None else self.times[rows],
            edge_values=values,
        )
