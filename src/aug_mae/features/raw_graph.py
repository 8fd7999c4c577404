"""A user's graph with its nodes numbered, before its features are encoded."""

from dataclasses import dataclass

import numpy as np

from aug_mae.arrays import Matrix
from aug_mae.io.numbers import NumberReader


@dataclass(frozen=True, eq=False)
class RawGraph:
    """`offsets`, `labels`, `split`, `class_names`, `ids` and `output_order` are as in `Graph`.

    Attributes:
        attributes: The node table's columns that have no other role, a row for each node.
        matrix: Features given as a matrix, with NaN for a missing value.
        indices: If the matrix came as lists of indices, the index that each column stands for.
    """

    sources: np.ndarray
    targets: np.ndarray
    node_ids: np.ndarray
    ids: np.ndarray
    weights: np.ndarray | None = None
    attributes: NumberReader | None = None
    matrix: Matrix | None = None
    indices: np.ndarray | None = None
    offsets: np.ndarray | None = None
    labels: np.ndarray | None = None
    split: np.ndarray | None = None
    class_names: list[str] | None = None
    output_order: np.ndarray | None = None

    @property
    def num_nodes(self) -> int:
        return len(self.node_ids)
