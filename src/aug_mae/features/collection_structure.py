"""A collection's structure as inputs: degrees, and each graph's shape and patterns."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from aug_mae.features import continuous, patterns
from aug_mae.features.blocks import joined
from aug_mae.features.condensing import width_of
from aug_mae.features.degrees import degree_classes, degree_profile, graph_sizes, profile_moments
from aug_mae.features.enriched import Blocks, Enrichment, Inputs
from aug_mae.features.rings import ring_counts

PATTERN_WIDTH, PATTERN_ROUNDS, MAX_PATTERNS, PATTERN_EMPHASIS = 76, 2, 20_000, 0.0
SUMMARY_WIDTH = 24  # They take their room from the patterns.
MOST_RINGS, PROFILE_STEP = 9, 0.5  # What a node's coarse pattern tells apart.
# Each block's deviation, where the features' is 1.
SIZE_SHARE, RING_SHARE, PROFILE_SHARE, SUMMARY_SHARE, PATTERN_SHARE = 1.0, 0.5, 0.7, 1.0, 1.0


def add(blocks: Blocks, inputs: Inputs, offsets: np.ndarray) -> None:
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
