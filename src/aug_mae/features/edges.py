"""A graph's edges under a schema: the adjacency, the attributes, and what is made of them."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from aug_mae.arrays import Matrix, as_dense, one_hot
from aug_mae.errors import InputError
from aug_mae.features import edge_weights
from aug_mae.features.columns.values import ValueSchema, joined
from aug_mae.features.relations import Relations, Rule
from aug_mae.features.schema import Schema
from aug_mae.features.sources.activity import Activity
from aug_mae.graph import build_adjacency
from aug_mae.ingest.assembly import ABOUT_DISTANCES
from aug_mae.ingest.raw_graph import RawGraph
from aug_mae.io.table import listed
from aug_mae.memory import require_memory, require_room_for_edges

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Edges:
    """All but `adjacency` are as in `Inputs`."""

    adjacency: sp.csr_array
    edge_attr: np.ndarray | None
    relations: list[sp.csr_array]
    total_weights: np.ndarray | None
    activity: np.ndarray | None


def encode_edges(raw: RawGraph, schema: Schema, adapts: bool) -> tuple[Edges, Schema]:
    """With `adapts`, first fit the default recipe's relations."""
    adjacency, totals = _adjacency_under(raw, schema), None
    _warn_if_complete(raw, adjacency, has_attributes=schema.edges is not None)
    adapts &= adjacency.nnz > 0
    if schema.damps_weights:
        log.info("The weights have a long tail, so they count by their logarithm.")
        totals = edge_weights.log_totals(adjacency, schema.directed)
        adjacency = edge_weights.damped(adjacency)

    values, edge_attr, relations = None, None, list[sp.csr_array]()
    if schema.edges is not None:
        values = _encoded_values(schema.edges, raw, adjacency)
        schema, relations = _relations(schema, raw, values, adjacency, adapts)
        edge_attr = _merged(values, raw, adjacency, schema.directed)

    activity, summaries = None, schema.activity
    is_scored = raw.labels is not None and raw.offsets is None and adjacency.nnz > 0
    if summaries is None and is_scored and (adapts or schema.layout is not None):
        summaries = Activity.fit(raw, values)
    if summaries is not None:
        activity = summaries(raw, values, adjacency, edge_attr, schema.directed)
    return Edges(adjacency, edge_attr, relations, totals, activity), schema


def _warn_if_complete(raw: RawGraph, adjacency: sp.csr_array, has_attributes: bool) -> None:
    if not edge_weights.is_complete(adjacency, raw.offsets):
        return
    if raw.weights is None and not has_attributes:
        log.warning(
            "Nearly all pairs of nodes are linked, so the edges say little without their values. "
            "Give similarities to `weight`, and distances or signed values to `edge_features`."
        )
    elif raw.weights is not None and raw.offsets is None and edge_weights.are_distances(adjacency):
        log.warning("The weights look like distances. %s", ABOUT_DISTANCES)


def _adjacency_under(
    raw: RawGraph, schema: Schema, edges: np.ndarray | slice = slice(None)
) -> sp.csr_array:
    require_room_for_edges(len(raw.sources), f"A graph of {len(raw.sources):,} edges")
    scaled, unit = None, schema.weight_unit
    if raw.weights is not None and unit is not None:  # Bounded, for single precision.
        scaled = np.where(raw.weights > 0, (raw.weights / unit).clip(1e-12, 1e12), 0)[edges]
    ends = raw.sources[edges], raw.targets[edges]
    adjacency = build_adjacency(*ends, raw.num_nodes, scaled, undirected=not schema.directed)
    adjacency.sort_indices()
    return adjacency


def _relations(
    schema: Schema, raw: RawGraph, values: Matrix, adjacency: sp.csr_array, adapts: bool
) -> tuple[Schema, list[sp.csr_array]]:
    def adjacency_of(edges: np.ndarray) -> sp.csr_array:
        own = _adjacency_under(raw, schema, edges)
        return edge_weights.damped(own) if schema.damps_weights else own

    if adapts:
        schema = replace(schema, relations=Relations.fit(values, adjacency, adjacency_of))
    if schema.relations is None or schema.edges is None:
        return schema, []
    names = [_name_of(rule, schema.edges) for rule in schema.relations.rules]
    names += ["the other edges"] * schema.relations.has_rest
    numbered = (f"{number}. {name}" for number, name in enumerate(names, start=1))
    log.info("Relations, each described apart: %s.", "; ".join(numbered))
    return schema, schema.relations(values, adjacency, adjacency_of)


def _name_of(rule: Rule, edges: ValueSchema) -> str:
    """For the message that tells a user which relation a reference's number stands for."""
    feature, low, high = rule
    column = edges.sources[feature]
    if known := edges.columns.categories.get(column):
        return f"{column!r} is {listed([known[feature - edges.sources.index(column)]])}"
    return f"{'low' if low == -np.inf else 'high' if high == np.inf else 'middling'} {column!r}"


def _encoded_values(schema: ValueSchema, raw: RawGraph, adjacency: sp.csr_array) -> Matrix:
    """A row for each edge, as it was listed."""
    width = len(schema.sources)
    if not adjacency.nnz:
        return np.zeros((len(raw.sources), width), np.float32)
    if raw.edge_values is None:
        raise InputError("The model was trained with edge attributes. Add `edge_features`.")
    what = f"{width:,} attributes for each of {adjacency.nnz:,} edges"
    require_memory(16 * width * adjacency.nnz, what, "Name fewer `edge_features`.")
    return joined(schema(raw.edge_values, "each edge"))


def _merged(values: Matrix, raw: RawGraph, adjacency: sp.csr_array, directed: bool) -> np.ndarray:
    """A row for each entry of `adjacency`: the mean of the `values` that were merged into it."""
    if not adjacency.nnz:
        return as_dense(values[:0])
    size = adjacency.shape[0]
    keys = np.repeat(np.arange(size), np.diff(adjacency.indptr)) * size + adjacency.indices
    ways = [(raw.targets, raw.sources), (raw.sources, raw.targets)][: 2 - directed]
    wanted = np.concatenate([into.astype(np.int64) * size + start for into, start in ways])
    entries = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    merged = one_hot(np.where(keys[entries] == wanted, entries, -1), len(keys))
    merged = (merged if directed else merged[: len(raw.sources)] + merged[len(raw.sources) :]).T
    totals = as_dense(merged @ values)
    return (totals / merged.sum(1)[:, None]).astype(np.float32)
