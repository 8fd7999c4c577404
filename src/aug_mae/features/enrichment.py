"""The inputs of the default recipes: condensed features, degrees, and a view of the whole graph.

That view is each node's spectral position or, in a collection, its graph's shape and patterns.
"""

import logging
from dataclasses import dataclass, field, replace

import numpy as np
import scipy.sparse as sp

from aug_mae.arrays import Matrix, side_by_side
from aug_mae.features import (
    by_relation,
    continuous,
    fingerprints,
    outgoing,
    patterns,
    spectral,
    weighing,
)
from aug_mae.features.anchors import Anchors
from aug_mae.features.blocks import joined
from aug_mae.features.condensing import FEW_COLUMNS, Condenser, width_of
from aug_mae.features.degrees import degree_classes, degree_profile, graph_sizes, profile_moments
from aug_mae.features.rings import ring_counts
from aug_mae.features.weighing import FEATURE_WIDTH

log = logging.getLogger(__name__)

PATTERN_WIDTH, PATTERN_ROUNDS, MAX_PATTERNS = 76, 2, 20_000
SUMMARY_WIDTH, SUMMARY_SHARE = 24, 1.0  # They take their room from the patterns.
MOST_RINGS, PROFILE_STEP = 9, 0.5  # What a node's coarse pattern tells apart.
POSITIONS_ALONE, NODES_A_POSITION = (64, 192), 100
FEWEST_POSITIONS, ROOM_BESIDE_FEATURES = 32, 160
# Each block's deviation, where the features' is 1.
DEGREE_SHARE, POSITION_SHARE, PATTERN_SHARE, CONTEXT_SHARE = 0.15, 0.25, 1.0, 0.5
SIZE_SHARE, RING_SHARE, PROFILE_SHARE, DEGREE_SHARE_BESIDE_NOISE = 1.0, 0.5, 0.7, 0.3
PATTERN_EMPHASIS = 0.0
POSITION_WEIGHT_BESIDE_FEW, SMOOTHING_OF_POSITIONS = 0.7, 0.5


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
        share = self.smoothing_share if is_beside else SMOOTHING_OF_POSITIONS
        options = {"smoothing_share": share}
        if self.known_patterns is None:  # A node's own block is to lose as few inputs as it can.
            parts = (*self.given, self.context, self.degrees, self.overview)
            options["own_dim"] = width_of(*parts) - bypassed
        if self.own_weight is not None:
            options["own_weight"] = self.own_weight
        if self.is_noise:  # A second copy of them, so not taken from `own_dim`.
            bypassed += width_of(self.degrees)
        bypassed += self.relations.width if self.relations else 0
        return options | {"bypass_features": bypassed + width_of(*self.outgoing.values())}


@dataclass(frozen=True, eq=False)
class Inputs:
    """What is enriched. `digests` name one graph's nodes, and `offsets` divide a collection.

    Attributes:
        context: Each node's kind, and the mean attributes of its edges.
        has_facts: Whether some features come from a table's numbers, categories or dates.
        groups: The columns of `features` in each group, if there are several.
        relations: The adjacency of each, if the edges fall into several.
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


@dataclass
class _Blocks:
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


def enrich(
    inputs: Inputs, fitted: Enrichment | None, with_structure: bool, is_known_graph: bool = True
) -> tuple[np.ndarray, Enrichment]:
    """The model's `x`, and the state that encodes new data likewise: `fitted`, or a new one."""
    blocks = _Blocks(fitted or Enrichment(), fitted is None, [])
    if inputs.features is not None and fitted is None:
        blocks.state, blocks.rows = _fit_features(inputs, with_structure)
    elif inputs.features is not None:
        given = [part(inputs.features) for part in blocks.state.given]
        blocks.rows = given if len(given) == 1 else [side_by_side(given)]
    if inputs.context is not None:
        blocks.add("context", inputs.context, CONTEXT_SHARE, FEW_COLUMNS)
    if with_structure and inputs.offsets is not None:
        _add_collection(blocks, inputs, inputs.offsets)
    elif with_structure:
        _add_graph(blocks, inputs, is_known_graph)
    x, bypassed = side_by_side(blocks.rows), blocks.state.model_options["bypass_features"]
    x *= np.sqrt(x.shape[1] - bypassed) / 2  # About 0.5 a column.
    return x, blocks.state


def _add_graph(blocks: _Blocks, inputs: Inputs, is_known: bool) -> None:
    has_features, degrees = inputs.features is not None, degree_profile(inputs.adjacency)
    blocks.add("degrees", degrees, DEGREE_SHARE if has_features else 1)
    assert inputs.digests is not None
    keys = fingerprints.node_keys(inputs.digests) if is_known else None
    found, state = _positions(inputs, blocks.state, keys)
    assert state.overview is not None
    blocks.rows.append(state.overview(found))
    blocks.rows[-1] *= POSITION_SHARE if has_features else 1
    if state.is_noise and state.degrees:
        blocks.rows.append(state.degrees(degrees) * DEGREE_SHARE_BESIDE_NOISE)
    given = blocks.rows[0] if has_features and not state.is_noise else None
    if inputs.is_directed and (blocks.is_new or state.outgoing):
        rows, parts = outgoing.describe(inputs.adjacency, given, inputs.edge_attr, state.outgoing)
        blocks.rows.append(rows)
        state = replace(state, outgoing=parts)
    if inputs.relations:
        rows, description = by_relation.describe(
            inputs.relations, inputs.is_directed, given, keys, state.relations
        )
        blocks.rows.append(rows)
        state = replace(state, relations=description)
    blocks.state = state


def _add_collection(blocks: _Blocks, inputs: Inputs, offsets: np.ndarray) -> None:
    adjacency, degrees = inputs.adjacency, degree_classes(inputs.adjacency)
    blocks.add("degrees", degrees, 1)
    rings = ring_counts(adjacency) if blocks.is_new or blocks.state.rings else None
    profile = None
    if blocks.is_new or blocks.state.profiles:  # In float32, the nodes' order would show.
        profile = degree_profile((adjacency != 0).astype(np.float64))
    counts, blocks.state = _pattern_counts(inputs, degrees, rings, profile, blocks.state)

    of_graphs = slice(len(blocks.rows), None)
    blocks.add("sizes", graph_sizes(adjacency, offsets), SIZE_SHARE)
    if rings is not None:
        blocks.add("rings", np.log1p(np.add.reduceat(rings, offsets[:-1])), RING_SHARE)
    if profile is not None:
        blocks.add("profiles", profile_moments(profile, offsets), PROFILE_SHARE)
    if blocks.state.is_continuous is not None:
        given = blocks.rows[0] * blocks.rows[0].shape[1] ** 0.5  # About 1 a column.
        summaries = continuous.summaries(given, adjacency, offsets[:-1])
        blocks.add("summaries", summaries, SUMMARY_SHARE, SUMMARY_WIDTH)
    width = PATTERN_WIDTH - width_of(blocks.state.summaries)
    blocks.add("overview", counts, PATTERN_SHARE, width, PATTERN_EMPHASIS)
    sizes = np.diff(offsets)  # Pooling by `sqrt` then gives back each graph's own row.
    scale = np.sqrt(sizes, dtype=np.float32)[:, None] / 4
    blocks.rows[of_graphs] = [np.repeat(np.hstack(blocks.rows[of_graphs]) / scale, sizes, axis=0)]


def _fit_features(inputs: Inputs, with_structure: bool) -> tuple[Enrichment, list[np.ndarray]]:
    features, adjacency = inputs.features, inputs.adjacency
    if inputs.groups:
        found = weighing.weigh_apart(features, adjacency, inputs.groups)
    elif inputs.offsets is None:
        found = weighing.weigh(features, adjacency, inputs.has_facts, with_structure)
    else:
        condenser = Condenser.fit(features, FEATURE_WIDTH, weighing.FEATURE_EMPHASIS)
        found = weighing.Weighed(condenser(features), condenser)
    state = Enrichment(found.features, further=found.further)
    if inputs.offsets is None:
        state = replace(
            state, likeness=found.likeness, own_weight=found.own_weight, is_noise=found.is_noise
        )
    elif (flags := continuous.are_continuous(features)).any():
        state = replace(state, is_continuous=flags)
    return state, [found.rows]


def position_count(nodes: int, features: int, has_relations: bool = False) -> int:
    """A larger graph has more communities. Features come first, and each takes the room of two."""
    if not features:
        most = by_relation.WIDTH_ALONE if has_relations else POSITIONS_ALONE[1]
        return int(np.clip(nodes // NODES_A_POSITION, POSITIONS_ALONE[0], most))
    wanted = max(nodes // NODES_A_POSITION // 2, POSITIONS_ALONE[0])
    room = ROOM_BESIDE_FEATURES - 2 * features - has_relations * by_relation.WIDTH_BESIDE_FEATURES
    return max(FEWEST_POSITIONS, min(wanted, room))


def _positions(
    inputs: Inputs, state: Enrichment, keys: np.ndarray | None
) -> tuple[np.ndarray, Enrichment]:
    size = inputs.adjacency.shape[0]
    if keys is None:
        assert state.overview is not None
        log.info("This is another graph than the model's, so its nodes get no positions.")
        return np.broadcast_to(state.overview.center, (size, len(state.overview.center))), state
    if state.anchor_keys is not None and state.anchors is not None:
        return Anchors(state.anchor_keys, state.anchors).positions(inputs.adjacency, keys), state
    count = position_count(size, state.given_width, bool(inputs.relations))
    found = spectral.positions(inputs.adjacency, count)
    are_few = state.features is not None and state.features.directions is None
    overview = Condenser.centring(found).times(POSITION_WEIGHT_BESIDE_FEW if are_few else 1)
    anchors = Anchors.of(found, keys)
    return found, replace(state, overview=overview, anchor_keys=anchors.keys, anchors=anchors.rows)


def _pattern_counts(
    inputs: Inputs,
    degrees: sp.csr_array,
    rings: np.ndarray | None,
    profile: np.ndarray | None,
    state: Enrichment,
) -> tuple[sp.csr_array, Enrichment]:
    assert inputs.offsets is not None
    start = inputs.features
    if state.is_continuous is not None:
        start = continuous.without(start, state.is_continuous)
    start = degrees if start is None else start
    found = patterns.node_patterns(start, inputs.adjacency, PATTERN_ROUNDS, inputs.edge_attr)
    if rings is not None:  # The column of ones keeps these patterns apart from the plain ones.
        marked = joined([start, rings, np.ones((len(rings), 1), np.float32)])
        in_rings = patterns.node_patterns(marked, inputs.adjacency, 1, inputs.edge_attr)
        found = np.vstack([found, in_rings])
    if rings is not None and profile is not None:  # Where degrees are high, exact ones never recur.
        coarse = np.hstack([rings.clip(max=MOST_RINGS), profile[:, :3] / PROFILE_STEP])
        found = np.vstack([found, patterns.rounded_patterns(coarse)])
    graph_index = np.repeat(np.arange(len(inputs.offsets) - 1), np.diff(inputs.offsets))
    known = state.known_patterns
    known = patterns.common_patterns(found, graph_index, MAX_PATTERNS) if known is None else known
    counts = patterns.pattern_counts(found, graph_index, known)
    return counts.log1p(), replace(state, known_patterns=known)
