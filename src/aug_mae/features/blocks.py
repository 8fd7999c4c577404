"""The default model's input, as a stored list of named blocks of columns.

`fit_default` makes every choice, and `Layout.transform` only follows the list.
"""

import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from aug_mae.arrays import Matrix, side_by_side
from aug_mae.errors import InputError
from aug_mae.features import graph_sources, node_sources
from aug_mae.features.anchors import Anchors
from aug_mae.features.inputs import Inputs
from aug_mae.features.node_sources import Earlier
from aug_mae.features.reducers import Reducer
from aug_mae.features.sources.degrees import neighbour_means

Route = Literal["encoder", "bypass"]
Source = Callable[..., Matrix]

NODE_SOURCES: dict[str, Source] = {
    "features": node_sources.features,
    "context": node_sources.context,
    "blocks": node_sources.blocks,
    "degrees": node_sources.degrees,
    "degree_classes": node_sources.degree_classes,
    "out_degrees": node_sources.out_degrees,
    "out_edge_means": node_sources.out_edge_means,
    "activity": node_sources.activity,
    "eigenvectors": node_sources.eigenvectors,
    "whitened_walk": node_sources.whitened_walk,
    "sides": node_sources.sides,
    "flow": node_sources.flow,
    "relation_degrees": node_sources.relation_degrees,
    "relation_means": node_sources.relation_means,
    "relation_eigenvectors": node_sources.relation_eigenvectors,
    "edge_categories": node_sources.edge_categories,
    "edge_singular_vectors": node_sources.edge_singular_vectors,
}
GRAPH_SOURCES: dict[str, Source] = {
    "sizes": graph_sources.sizes,
    "ring_totals": graph_sources.ring_totals,
    "degree_moments": graph_sources.degree_moments,
    "out_degree_moments": graph_sources.out_degree_moments,
    "feature_summaries": graph_sources.feature_summaries,
    "feature_means": graph_sources.feature_means,
    "edge_summaries": graph_sources.edge_summaries,
    "shared_nodes": graph_sources.shared_nodes,
    "wl_counts": graph_sources.wl_counts,
}
SOURCES = NODE_SOURCES | GRAPH_SOURCES


@dataclass(frozen=True, eq=False)
class Block:
    """`weight * reducer(source(graph, earlier blocks, **params))`.

    Attributes:
        route: Whether the encoder's layers read it, or it goes past them into the embedding.
        anchors: For a source that is defined only up to a rotation. Such a block is zero in a
            graph that the model does not know.
        averaged_over: Each node gets the mean over these neighbours, taken after the reducer.
    """

    name: str
    source: str
    params: dict[str, Any]
    reducer: Reducer
    weight: float
    route: Route
    anchors: Anchors | None = None
    averaged_over: Literal["sources", "targets"] | None = None

    @staticmethod
    def stored_types(stored: dict[str, Any]) -> dict[str, Any]:
        """The source's signature says how to read its parameters from a checkpoint."""
        if (source := SOURCES.get(stored["source"])) is None:
            raise InputError(
                f"The checkpoint has a block of the unknown source {stored['source']!r}. "
                "Upgrade aug-mae."
            )
        hints = typing.get_type_hints(source).items()
        return {"params": {k: v for k, v in hints if k not in ("graph", "earlier", "return")}}

    @property
    def width(self) -> int:
        return self.reducer.width

    def transform(self, graph: Inputs, earlier: Earlier) -> np.ndarray:
        if self.anchors is None:
            return self.reduce(graph, SOURCES[self.source](graph, earlier, **self.params))
        if graph.keys is None:
            return np.zeros((graph.num_nodes, self.width), np.float32)
        matrix = SOURCES[self.source](graph, earlier, **self.params)
        return self.reduce(graph, self.anchors.aligned(matrix, graph.keys))

    def reduce(self, graph: Inputs, matrix: Matrix) -> np.ndarray:
        """A row for each node, from the source's `matrix`."""
        rows = self.reducer(matrix)
        rows *= self.weight
        if self.averaged_over is not None:
            edges = graph.adjacency if self.averaged_over == "sources" else graph.reverse
            return neighbour_means(edges, rows)
        if self.source in GRAPH_SOURCES:  # Pooling by `sqrt` gives back each graph's own row.
            sizes = np.diff(graph.bounds)
            return np.repeat(rows / np.sqrt(sizes, dtype=np.float32)[:, None], sizes, axis=0)
        return rows


@dataclass(frozen=True, eq=False)
class Layout:
    """The blocks in the order of their columns: the features first, and the bypass last.

    Attributes:
        scale: Multiplies all columns.
        options: The model's options that were measured in the data.
    """

    blocks: list[Block]
    scale: float
    options: dict[str, float]

    def transform(self, graph: Inputs) -> np.ndarray:
        rows: Earlier = {}
        for block in self.blocks:
            rows[block.name] = block.transform(graph, rows)
        return self.join(rows)

    def join(self, rows: Earlier) -> np.ndarray:
        x = side_by_side([rows[block.name] for block in self.blocks])
        x *= np.float64(self.scale)
        return x

    @property
    def model_options(self) -> dict[str, float]:
        bypassed = sum(block.width for block in self.blocks if block.route == "bypass")
        return self.options | {"bypass_features": bypassed}

    @property
    def feature_blocks(self) -> list[Block]:
        return [block for block in self.blocks if block.source == "features"]

    @property
    def feature_width(self) -> int:
        return sum(block.width for block in self.feature_blocks)

    def named(self, *names: str) -> list[Block]:
        return [block for block in self.blocks if is_named(block.name, names)]

    def table(self) -> pd.DataFrame:
        """Each block's name, its columns of the model's input as a slice, its weight and route."""
        ends = np.cumsum([block.width for block in self.blocks]).tolist()
        rows = [
            (block.name, slice(end - block.width, end), block.weight, block.route)
            for block, end in zip(self.blocks, ends, strict=True)
        ]
        return pd.DataFrame(rows, columns=["name", "columns", "weight", "route"])

    def in_columns(self, differences: np.ndarray) -> np.ndarray:
        """Differences in the feature blocks, as differences in the user's encoded columns."""
        reducers = [block.reducer for block in self.feature_blocks]
        if (first := reducers[0]).columns is None:
            return first.in_columns(differences)
        found = np.zeros((len(differences), len(first.columns)), differences.dtype)
        parts = np.hsplit(differences, np.cumsum([own.width for own in reducers[:-1]], dtype=int))
        for reducer, part in zip(reducers, parts, strict=True):
            found[:, reducer.columns] = reducer.in_columns(part)
        return found


def is_named(block: str, names: typing.Iterable[str]) -> bool:
    """`relations` names `relations:degrees` too."""
    return any(f"{block}:".startswith(f"{name}:") for name in names)
