"""The graph as the sources of the blocks read it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from aug_mae.arrays import Matrix
from aug_mae.features.sources.degrees import degree_profile
from aug_mae.features.sources.rings import ring_counts


@dataclass(frozen=True, eq=False)
class Inputs:
    """One graph, or a collection that `offsets` divide. Row i of an adjacency has i's sources.

    Attributes:
        features: The user's encoded columns, unless they are constant.
        keys: A hash of each node's id. None in a graph other than the one that the model knows.
        context: Each node's kind, and the mean attributes of its incoming edges.
        has_tabular_features: Whether some features are a table's numbers, categories or dates.
        groups: The columns of `features` in each group, if there are several.
        relations: The adjacency of each, if the edges fall into several.
        total_weights: Each node's log total weight, if the adjacency holds log weights.
        activity: For each node, summaries of its rows in the edge list.
        shared_nodes: Tables with a row for each graph, if the graphs share their nodes.
    """

    features: Matrix | None
    adjacency: sp.csr_array
    is_directed: bool = False
    keys: np.ndarray | None = None
    offsets: np.ndarray | None = None
    edge_attr: np.ndarray | None = None
    context: Matrix | None = None
    has_tabular_features: bool = False
    groups: dict[str, np.ndarray] = field(default_factory=dict)
    relations: list[sp.csr_array] = field(default_factory=list)
    total_weights: np.ndarray | None = None
    activity: np.ndarray | None = None
    shared_nodes: dict[str, sp.csr_array] = field(default_factory=dict)

    @property
    def num_nodes(self) -> int:
        return self.adjacency.shape[0]

    @property
    def feature_names(self) -> list[str]:
        """The names of the blocks that the features would give."""
        return [f"features:{group}" for group in self.groups] or ["features"]

    @property
    def bounds(self) -> np.ndarray:
        """`offsets`, where they are known to be there."""
        assert self.offsets is not None
        return self.offsets

    @property
    def graph_index(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.bounds) - 1), np.diff(self.bounds))

    @property
    def reverse(self) -> sp.csr_array:
        return self.adjacency.T.tocsr().astype(np.float32)

    @cached_property
    def each_way(self) -> list[sp.csr_array]:
        """The relations and, in a directed graph, then their reverses."""
        return self.relations + [own.T.tocsr() for own in self.relations if self.is_directed]

    @cached_property
    def rings(self) -> np.ndarray:
        return ring_counts(self.adjacency)

    @cached_property
    def unweighted_profile(self) -> np.ndarray:
        # In single precision, the order of the nodes would show in the sums.
        return degree_profile((self.adjacency != 0).astype(np.float64))
