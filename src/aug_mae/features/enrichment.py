"""What the default recipes' inputs are built from, and what is fitted on the way."""

from dataclasses import dataclass, field, replace

import numpy as np
import scipy.sparse as sp

from aug_mae.arrays import Matrix
from aug_mae.features import by_relation, weighing
from aug_mae.features.anchors import Placement
from aug_mae.features.reducers import Condenser, width_of
from aug_mae.features.sources import edge_attributes
from aug_mae.features.weighing import FEATURE_WIDTH

SMOOTHING_OF_POSITIONS = 0.5


@dataclass(frozen=True, eq=False)
class Enrichment:
    """What was fitted to the first data.

    Attributes:
        anchor_keys: Some of its nodes, whose `anchors` keep a grown graph's positions facing the
            same way.
        known_patterns: In a collection, those that are counted.
        likeness: How far beyond chance linked nodes' features are alike.
        rings: For a collection's totals of rings. Some stored models count none.
        profiles: For the moments of its degree profile, which some stored models lack too.
        own_weight: The model's option of that name. None smooths the whole embedding.
        is_noise: Whether the features are words that go neither with each other nor with the
            edges. The degrees then go past the layers too.
        further: For each group of features after the first, which `features` then reads alone.
        outgoing: For a directed graph's outgoing edges, which some stored models leave out.
        is_continuous: If some of a collection's features are: which. The patterns then leave them
            out, and each graph gets its `summaries`.
        nearby: For the neighbours' mean features, unless each of several `relations` has its own.
        placements: For a node's side, and its places as a source and a target, if it gets those.
        reverse_profiles: As `profiles`, against a collection's directed edges. The patterns are
            then counted without direction too.
        edge_summaries: For a collection's weights, and the attributes `is_continuous_on_edges`.
        identities: For what `identities.describe` says of graphs that share their nodes.
        activity: For the summaries of each node's rows among the edges.
        means: For each graph's mean features, if they are more than a collection's layers hold.
        attributes: For the edges' many categories and fine values.
    """

    features: Condenser | None = None
    degrees: Condenser | None = None
    overview: Condenser | None = None
    sizes: Condenser | None = None
    context: Condenser | None = None
    anchor_keys: np.ndarray | None = None
    anchors: np.ndarray | None = None
    known_patterns: np.ndarray | None = None
    likeness: float = 0.0
    rings: Condenser | None = None
    own_weight: float | None = None
    is_noise: bool = False
    profiles: Condenser | None = None
    further: dict[str, Condenser] = field(default_factory=dict)
    outgoing: dict[str, Condenser] = field(default_factory=dict)
    summaries: Condenser | None = None
    is_continuous: np.ndarray | None = None
    relations: by_relation.Description | None = None
    nearby: Condenser | None = None
    placements: dict[str, Placement] = field(default_factory=dict)
    reverse_profiles: Condenser | None = None
    edge_summaries: Condenser | None = None
    is_continuous_on_edges: np.ndarray | None = None
    identities: Condenser | None = None
    activity: Condenser | None = None
    means: Condenser | None = None
    attributes: edge_attributes.Description | None = None

    @property
    def given(self) -> list[Condenser]:
        """Those of the user's features, which give the model's first inputs."""
        return [self.features, *self.further.values()] if self.features else []

    @property
    def given_width(self) -> int:
        return width_of(*self.given)

    def in_columns(self, differences: np.ndarray) -> np.ndarray:
        """Differences between those inputs, as differences in the user's features."""
        first = self.given[0]
        if first.columns is None:
            return first.in_columns(differences)
        found = np.empty((len(differences), len(first.columns)), differences.dtype)
        blocks = np.hsplit(differences, np.cumsum([width_of(part) for part in self.given[:-1]]))
        for part, block in zip(self.given, blocks, strict=True):
            found[:, part.columns] = part.in_columns(block)
        return found

    @property
    def smoothing_share(self) -> float:
        return weighing.smoothing_share(self.likeness)

    @property
    def model_options(self) -> dict[str, float]:
        """What the data says about the model. With no features, positions are what it encodes."""
        is_beside = self.features is not None or self.known_patterns is not None
        bypassed = width_of(self.overview) if is_beside else 0
        bypassed += width_of(self.sizes, self.rings, self.profiles, self.summaries)
        bypassed += width_of(
            self.reverse_profiles, self.edge_summaries, self.identities, self.means
        )
        share = self.smoothing_share if is_beside else SMOOTHING_OF_POSITIONS
        options = {"smoothing_share": share}
        if self.known_patterns is None:  # A node's own block is to lose as few inputs as it can.
            parts = (*self.given, self.context, self.degrees, self.overview)
            options["own_dim"] = width_of(*parts) - bypassed
        if self.own_weight is not None:
            options["own_weight"] = self.own_weight
        if self.is_noise:  # A second copy of them, so not taken from `own_dim`.
            bypassed += width_of(self.degrees)
        bypassed += self.relations.width if self.relations else width_of(self.nearby)
        bypassed += sum(placement.width for placement in self.placements.values())
        bypassed += self.attributes.width if self.attributes else 0
        bypassed += width_of(self.activity, *self.outgoing.values())
        return options | {"bypass_features": bypassed}


@dataclass(frozen=True, eq=False)
class Inputs:
    """What is enriched. `digests` name one graph's nodes, and `offsets` divide a collection.

    Attributes:
        context: Each node's kind, and the mean attributes of its edges.
        has_facts: Whether some features come from a table's numbers, categories or dates.
        groups: The columns of `features` in each group, if there are several.
        relations: The adjacency of each, if the edges fall into several.
        totals: Each node's whole weight, if the adjacency's weights are damped.
        identities: A row for each graph, if they share their nodes.
        activity: For each node, summaries of its rows among the edges.
    """

    features: Matrix | None
    adjacency: sp.csr_array
    digests: np.ndarray | None = None
    offsets: np.ndarray | None = None
    edge_attr: np.ndarray | None = None
    context: Matrix | None = None
    has_facts: bool = False
    groups: dict[str, np.ndarray] = field(default_factory=dict)
    is_directed: bool = False
    relations: list[sp.csr_array] = field(default_factory=list)
    totals: np.ndarray | None = None
    identities: np.ndarray | None = None
    activity: np.ndarray | None = None


@dataclass
class Blocks:
    """The blocks of the model's inputs so far, and the state that a new one is fitted into."""

    state: Enrichment
    is_new: bool
    rows: list[np.ndarray]

    def add(
        self,
        name: str,
        matrix: Matrix,
        share: float,
        width: int = FEATURE_WIDTH,
        emphasis: float = 0.5,
    ) -> None:
        if self.is_new:
            self.state = replace(self.state, **{name: Condenser.fit(matrix, width, emphasis)})  # type: ignore[arg-type]
        self.rows.append(getattr(self.state, name)(matrix))
        self.rows[-1] *= share
