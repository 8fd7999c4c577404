"""A collection's structure as inputs: degrees, and each graph's shape and patterns."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from aug_mae.arrays import sample_rows
from aug_mae.features.columns.values import joined
from aug_mae.features.enrichment import Blocks, Enrichment, Inputs
from aug_mae.features.reducers import width_of
from aug_mae.features.sources import continuous, wl_labels
from aug_mae.features.sources.degrees import (
    degree_classes,
    degree_profile,
    graph_sizes,
    profile_moments,
)
from aug_mae.features.sources.rings import ring_counts
from aug_mae.features.sources.spectral import symmetric

PATTERN_WIDTH, PATTERN_ROUNDS, MAX_PATTERNS, PATTERN_EMPHASIS = 76, 2, 20_000, 0.0
SUMMARY_WIDTH, EDGE_WIDTH, MEANS_WIDTH = 24, 12, 40  # They take their room from the patterns.
FEWEST_PATTERNS = 8  # Where graphs share their nodes, who is in them takes the rest.
_FEW_NUMBERS = 6  # Whose four summaries each fit their room.
MOST_RINGS, PROFILE_STEP = 9, 0.5  # What a node's coarse pattern tells apart.
# Each block's deviation, where the features' is 1.
SIZE_SHARE, RING_SHARE, PROFILE_SHARE = 1.0, 0.5, 0.7
SUMMARY_SHARE, EDGE_SHARE, PATTERN_SHARE = 1.0, 1.0, 1.0
MEANS_SHARE, IDENTITY_SHARE = 4.0, 4.0


def add(blocks: Blocks, inputs: Inputs, offsets: np.ndarray) -> None:
    adjacency, degrees = inputs.adjacency, degree_classes(inputs.adjacency)
    blocks.add("degrees", degrees, 1)
    rings = ring_counts(adjacency) if blocks.is_new or blocks.state.rings else None
    profile = None
    if blocks.is_new or blocks.state.profiles:  # In float32, the nodes' order would show.
        profile = degree_profile((adjacency != 0).astype(np.float64))
    is_directed = inputs.is_directed and (blocks.is_new or bool(blocks.state.reverse_profiles))
    counts, blocks.state = _pattern_counts(
        inputs, degrees, rings, profile, is_directed, blocks.state
    )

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
    if is_directed:
        reverse = degree_profile((adjacency != 0).T.tocsr().astype(np.float64))
        blocks.add("reverse_profiles", profile_moments(reverse, offsets), PROFILE_SHARE)
    _add_edge_summaries(blocks, inputs, offsets)
    width = _add_in_place_of_patterns(blocks, inputs, offsets)
    blocks.add("overview", counts, PATTERN_SHARE, width, PATTERN_EMPHASIS)
    sizes = np.diff(offsets)  # Pooling by `sqrt` then gives back each graph's own row.
    scale = np.sqrt(sizes, dtype=np.float32)[:, None] / 4
    blocks.rows[of_graphs] = [np.repeat(np.hstack(blocks.rows[of_graphs]) / scale, sizes, axis=0)]


def _add_in_place_of_patterns(blocks: Blocks, inputs: Inputs, offsets: np.ndarray) -> int:
    """Returns the width that is left to the patterns."""
    state = blocks.state
    width = PATTERN_WIDTH - width_of(state.summaries, state.reverse_profiles, state.edge_summaries)
    if _has_rich_features(blocks.rows[0], state) if blocks.is_new else state.means:
        means = np.add.reduceat(blocks.rows[0], offsets[:-1]) / np.diff(offsets)[:, None]
        room = (width - FEWEST_PATTERNS) // (1 + (inputs.identities is not None))
        blocks.add("means", means, MEANS_SHARE, min(room, MEANS_WIDTH), 0)
        width -= width_of(blocks.state.means)
    if inputs.identities is not None:
        blocks.add("identities", inputs.identities, IDENTITY_SHARE, width - FEWEST_PATTERNS, 0)
        width -= width_of(blocks.state.identities)
    return width


def _has_rich_features(given: np.ndarray, state: Enrichment) -> bool:
    """Vectors or words, which the layers have no room for. Categories recur, so patterns serve."""
    if state.is_continuous is not None and state.is_continuous.sum() > _FEW_NUMBERS:
        return True
    if all(part.directions is None for part in state.given):
        return False
    rows = given[sample_rows(len(given), 2000)]
    return len(np.unique(rows.round(4), axis=0)) > len(rows) / 4


def _add_edge_summaries(blocks: Blocks, inputs: Inputs, offsets: np.ndarray) -> None:
    """The patterns see no weight, and of an edge's number only whether it is above the mean."""
    if blocks.is_new:
        flags = continuous.are_continuous_on(inputs.edge_attr)
        blocks.state = replace(blocks.state, is_continuous_on_edges=flags)
    elif blocks.state.edge_summaries is None:
        return
    given = inputs.adjacency, inputs.edge_attr, blocks.state.is_continuous_on_edges
    if (summaries := continuous.edge_summaries(*given, offsets)).shape[1]:
        blocks.add("edge_summaries", summaries, EDGE_SHARE, EDGE_WIDTH)


def _pattern_counts(
    inputs: Inputs,
    degrees: sp.csr_array,
    rings: np.ndarray | None,
    profile: np.ndarray | None,
    is_directed: bool,
    state: Enrichment,
) -> tuple[sp.csr_array, Enrichment]:
    assert inputs.offsets is not None
    start = inputs.features
    if state.is_continuous is not None:
        start = continuous.without(start, state.is_continuous)
    undirected = []
    if is_directed:  # With their bits inverted, so that they stay apart from the others.
        both = symmetric(inputs.adjacency != 0)
        own = degree_classes(both) if start is None else start
        undirected = [~wl_labels.node_patterns(own, both, PATTERN_ROUNDS)]
    start = degrees if start is None else start
    found = wl_labels.node_patterns(start, inputs.adjacency, PATTERN_ROUNDS, inputs.edge_attr)
    found = np.vstack([found, *undirected])
    if rings is not None:  # The column of ones keeps these patterns apart from the plain ones.
        marked = joined([start, rings, np.ones((len(rings), 1), np.float32)])
        in_rings = wl_labels.node_patterns(marked, inputs.adjacency, 1, inputs.edge_attr)
        found = np.vstack([found, in_rings])
    if rings is not None and profile is not None:  # Where degrees are high, exact ones never recur.
        coarse = np.hstack([rings.clip(max=MOST_RINGS), profile[:, :3] / PROFILE_STEP])
        found = np.vstack([found, wl_labels.rounded_patterns(coarse)])
    graph_index = np.repeat(np.arange(len(inputs.offsets) - 1), np.diff(inputs.offsets))
    known = state.known_patterns
    known = wl_labels.common_patterns(found, graph_index, MAX_PATTERNS) if known is None else known
    counts = wl_labels.pattern_counts(found, graph_index, known)
    return counts.log1p(), replace(state, known_patterns=known)
