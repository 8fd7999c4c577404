"""One graph's structure as inputs: each node's degrees, its position, and what lies around it."""

import logging
from dataclasses import replace

import numpy as np

from aug_mae.features import by_relation, fingerprints, nearby, outgoing
from aug_mae.features.anchors import Anchors, Placement
from aug_mae.features.enrichment import Blocks, Enrichment, Inputs
from aug_mae.features.reducers import Condenser, width_of
from aug_mae.features.sources import edge_attributes, sides, spectral
from aug_mae.features.sources.degrees import degree_profile, neighbour_means

log = logging.getLogger(__name__)

POSITIONS_ALONE, NODES_A_POSITION = (64, 192), 100
FEWEST_POSITIONS, ROOM_BESIDE_FEATURES, MOST_BYPASSED = 32, 160, 176
MOST_BESIDE_POSITIONS = 160  # With the fewest positions, all that `hops` lets past its layers.
# Each block's deviation, where the features' is 1. With no features, the positions' is.
DEGREE_SHARE, POSITION_SHARE, DEGREE_SHARE_BESIDE_NOISE = 0.15, 0.25, 0.3
POSITION_WEIGHT_BESIDE_FEW, ACTIVITY_SHARE, ACTIVITY_WIDTH = 0.7, 0.5, 16
PLACEMENT_SHARES = {"sides": 0.25, "flow": 0.5}  # Of the positions' share.


def add(blocks: Blocks, inputs: Inputs, is_known: bool) -> None:
    """A graph that is not the one that the state was fitted to gets no positions."""
    assert inputs.digests is not None
    keys = fingerprints.node_keys(inputs.digests) if is_known else None
    has_features, degrees = inputs.features is not None, degree_profile(inputs.adjacency)
    if inputs.totals is not None:
        degrees = np.hstack([degrees, inputs.totals])
    blocks.add("degrees", degrees, DEGREE_SHARE if has_features else 1)
    place, share = len(blocks.rows), POSITION_SHARE if has_features else 1
    if blocks.state.is_noise and blocks.state.degrees:
        blocks.rows.append(blocks.state.degrees(degrees) * DEGREE_SHARE_BESIDE_NOISE)
    _add_surroundings(blocks, inputs, keys)
    if inputs.activity is not None:
        blocks.add("activity", inputs.activity, ACTIVITY_SHARE, ACTIVITY_WIDTH)
    _add_placements(blocks, inputs, keys, share)
    _add_attributes(
        blocks, inputs, keys, share, MOST_BESIDE_POSITIONS - _width(blocks.rows[place:])
    )
    taken = _width(blocks.rows[place:])
    found, blocks.state = _positions(inputs, blocks.state, keys, taken)
    assert blocks.state.overview is not None
    blocks.rows.insert(place, blocks.state.overview(found))
    blocks.rows[place] *= share


def _width(blocks: list[np.ndarray]) -> int:
    return sum(block.shape[1] for block in blocks)


def _add_surroundings(blocks: Blocks, inputs: Inputs, keys: np.ndarray | None) -> None:
    state, adjacency = blocks.state, inputs.adjacency
    given = None if inputs.features is None or state.is_noise else blocks.rows[0]
    if inputs.is_directed and (blocks.is_new or state.outgoing):
        rows, parts = outgoing.describe(adjacency, given, inputs.edge_attr, state.outgoing)
        blocks.rows.append(rows)
        state = replace(state, outgoing=parts)
    if inputs.relations:
        rows, description = by_relation.describe(
            inputs.relations, inputs.is_directed, given, keys, state.relations
        )
        blocks.rows.append(rows)
        state = replace(state, relations=description)
    elif given is not None:
        if blocks.is_new:
            state = replace(state, nearby=nearby.fit(adjacency, given, _facts(inputs, state)))
        if state.nearby is not None:
            blocks.rows.append(neighbour_means(adjacency, state.nearby(given)))
    blocks.state = state


def _facts(inputs: Inputs, state: Enrichment) -> np.ndarray:
    """Which of the condensed features come from a table's columns, and not from words."""
    are_facts = [name == "columns" for name in inputs.groups]
    are_facts = are_facts or [inputs.has_facts or state.given[0].directions is None]
    return np.repeat(are_facts, [width_of(part) for part in state.given])


def _add_placements(blocks: Blocks, inputs: Inputs, keys: np.ndarray | None, share: float) -> None:
    """Sides and flow, which the positions miss. Words alone get neither, as they need the room."""
    state, adjacency = blocks.state, inputs.adjacency
    if keys is None:
        size = adjacency.shape[0]
        blocks.rows += [np.zeros((size, own.width), "f4") for own in state.placements.values()]
        return
    may_add = blocks.is_new and (inputs.features is None or state.own_weight is not None)
    found: dict[str, np.ndarray] = {}
    if may_add or "sides" in state.placements:
        opposed = sides.opposed(adjacency, keys)
        if not may_add or sides.are_clear(opposed):
            found["sides"] = opposed
    if (may_add and inputs.is_directed and not inputs.relations) or "flow" in state.placements:
        found["flow"] = spectral.sending_and_receiving(adjacency)
    placements = state.placements or {
        name: Placement.fit(rows, keys, PLACEMENT_SHARES[name] * share)
        for name, rows in found.items()
    }
    blocks.rows += [placements[name](rows, keys) for name, rows in found.items()]
    blocks.state = replace(state, placements=placements)


def _add_attributes(
    blocks: Blocks, inputs: Inputs, keys: np.ndarray | None, share: float, room: int
) -> None:
    if inputs.edge_attr is None:
        return
    edges = inputs.adjacency, inputs.edge_attr, inputs.is_directed
    if blocks.is_new and keys is not None and len(inputs.edge_attr):
        rows, fitted = edge_attributes.fit(*edges, keys, share, room)
        blocks.rows += rows
        blocks.state = replace(blocks.state, attributes=fitted)
    elif blocks.state.attributes is not None:
        blocks.rows += blocks.state.attributes(*edges, keys)


def position_count(nodes: int, features: int, taken: int = 0) -> int:
    """A larger graph has more communities. Features come first, and each takes the room of two.

    `taken` columns go past the layers beside the positions.
    """
    fewest, most = POSITIONS_ALONE
    if not features:
        return max(fewest, min(nodes // NODES_A_POSITION, most - taken))
    wanted = max(nodes // NODES_A_POSITION // 2, fewest)
    room = min(ROOM_BESIDE_FEATURES - 2 * features, MOST_BYPASSED - taken)
    return max(FEWEST_POSITIONS, min(wanted, room))


def _positions(
    inputs: Inputs, state: Enrichment, keys: np.ndarray | None, taken: int
) -> tuple[np.ndarray, Enrichment]:
    size = inputs.adjacency.shape[0]
    if keys is None:
        assert state.overview is not None
        log.info("This is another graph than the model's, so its nodes get no positions.")
        return np.broadcast_to(state.overview.center, (size, len(state.overview.center))), state
    if state.anchor_keys is not None and state.anchors is not None:
        found = spectral.positions(inputs.adjacency, state.anchors.shape[1])
        return Anchors(state.anchor_keys, state.anchors).aligned(found, keys), state
    found = spectral.positions(inputs.adjacency, position_count(size, state.given_width, taken))
    are_few = state.features is not None and state.features.directions is None
    overview = Condenser.centring(found).times(POSITION_WEIGHT_BESIDE_FEW if are_few else 1)
    anchors = Anchors.of(found, keys)
    return found, replace(state, overview=overview, anchor_keys=anchors.keys, anchors=anchors.rows)
