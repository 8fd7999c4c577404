"""Collecting blocks as they are chosen, with their rows in the graph that they are fitted to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from aug_mae.arrays import Matrix
from aug_mae.features import defaults, node_sources
from aug_mae.features.anchors import Anchors
from aug_mae.features.blocks import SOURCES, Block, Route, is_named
from aug_mae.features.inputs import Inputs
from aug_mae.features.reducers import Reducer

Fit = Callable[[Matrix], Reducer]


def reduced(width: int = defaults.MAX_WIDTH, **options: Any) -> Fit:
    return partial(Reducer.fit, width=width, **options)


@dataclass
class Builder:
    graph: Inputs
    without: Sequence[str]
    blocks: list[Block] = field(default_factory=list)
    rows: dict[str, np.ndarray] = field(default_factory=dict)

    def wants(self, name: str) -> bool:
        return not is_named(name, self.without)

    def add(
        self,
        name: str,
        source: str,
        fit: Fit,
        weight: float,
        route: Route = "bypass",
        **params: Any,
    ) -> None:
        if self.wants(name):
            matrix = SOURCES[source](self.graph, self.rows, **params)
            self.append(Block(name, source, params, fit(matrix), float(weight), route), matrix)

    def add_anchored(
        self,
        name: str,
        source: str,
        weight: float,
        route: Route = "bypass",
        **params: Any,
    ) -> None:
        """For a source that is defined only up to a rotation, such as eigenvectors."""
        if not self.wants(name):
            return
        assert self.graph.keys is not None
        matrix = SOURCES[source](self.graph, self.rows, **params)
        reducer, anchors = Reducer.centring(matrix), Anchors.of(matrix, self.graph.keys)
        self.append(Block(name, source, params, reducer, float(weight), route, anchors), matrix)

    def append(self, block: Block, matrix: Matrix) -> None:
        self.blocks.append(block)
        self.rows[block.name] = block.reduce(self.graph, matrix)

    def width(self, route: Route) -> int:
        return sum(block.width for block in self.blocks if block.route == route)

    def width_of(self, *names: str) -> int:
        return sum(block.width for block in self.blocks if is_named(block.name, names))

    @property
    def feature_blocks(self) -> list[Block]:
        return [block for block in self.blocks if block.source == "features"]

    @property
    def feature_names(self) -> list[str]:
        return [block.name for block in self.feature_blocks]

    def feature_rows(self) -> np.ndarray:
        return node_sources.blocks(self.graph, self.rows, self.feature_names)
