"""How a user's graph becomes a `Graph`: fitted once, stored in the checkpoint, then applied."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from aug_mae.arrays import Matrix, as_dense, degree_cap, one_hot, one_hot_degree
from aug_mae.errors import InputError
from aug_mae.features import enrichment, fingerprints
from aug_mae.features.columns import ColumnSchema
from aug_mae.features.enrichment import Enrichment, Inputs
from aug_mae.features.labels import probe_split
from aug_mae.features.raw_graph import RawGraph
from aug_mae.features.scaling import Scaling
from aug_mae.features.storing import from_plain, to_plain
from aug_mae.graph import Graph, build_adjacency, to_tensor
from aug_mae.memory import require_memory
from aug_mae.ops.rows import MAX_SPARSE_DENSITY

log = logging.getLogger(__name__)

MAX_FEATURES = 100_000


@dataclass(frozen=True, eq=False)
class Schema:
    """Holds plain values and arrays only.

    Attributes:
        weight_unit: The weight that counts as 1, if edges are weighted.
        matrix: The scaling of features that came as a matrix.
        indices: The indices that are features, if they came as lists.
        sketch: Edges of the one graph that the structural features belong to, if there are any.
        max_degree: The last one-hot degree, in a collection with structural features.
    """

    is_collection: bool
    directed: bool
    weight_unit: float | None
    columns: ColumnSchema
    matrix: Scaling | None
    indices: list[int] | None
    sketch: list[int] | None = None
    max_degree: int | None = None
    enrichment: Enrichment | None = None

    def state(self) -> dict[str, Any]:
        return to_plain(self)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Schema":
        return from_plain(cls, state)


def encode(
    raw: RawGraph,
    schema: Schema | None,
    *,
    directed: bool = False,
    structure: bool | None = None,
    enrich: bool = False,
    seed: int = 0,
) -> tuple[Graph, Schema]:
    """The graph under `schema`. If that is None, under a new one that follows the options."""
    is_new = schema is None
    schema = _fit_columns(raw, directed) if schema is None else schema
    _require_same_kind(schema, raw)
    adjacency = _adjacency(raw, schema.directed, schema.weight_unit)
    blocks = [*schema.columns(raw.attributes), *_matrix_block(schema, raw)]
    if is_new and blocks and not any(map(_varies, blocks)):
        log.warning("All nodes have the same features, so features are built from the edges.")
        structure = True
    if is_new and structure is False and not blocks:
        raise InputError("The nodes have no features. Give some, or leave out `structure=False`.")
    digests = None
    if is_new and (structure or not blocks or (enrich and structure is None)):
        if raw.offsets is None:
            digests = fingerprints.id_digests(raw.node_ids)
            schema = replace(schema, sketch=fingerprints.edge_sketch(adjacency, digests))
        else:
            schema = replace(schema, max_degree=degree_cap(adjacency))
    elif schema.sketch is not None:
        digests = fingerprints.id_digests(raw.node_ids)

    extra: dict[str, Any] = {}
    if enrich if is_new else schema.enrichment is not None:
        given = _joined(blocks) if blocks else None
        is_used = given is not None and (_varies(given) if is_new else schema.enrichment.features)  # type: ignore[union-attr]
        inputs = Inputs(given if is_used else None, adjacency, digests, raw.offsets)
        features, schema = _enriched(inputs, schema)
        if raw.labels is not None:  # For the cheap references.
            extra["given_x"] = to_tensor(
                np.empty((raw.num_nodes, 0), np.float32) if given is None else given
            )
    else:
        features = _plain_features(schema, blocks, adjacency, digests)

    split = None
    if raw.labels is not None and (raw.offsets is None or raw.split is not None):
        split = probe_split(raw.labels, raw.split, seed)
    graph = Graph.from_arrays(
        features if isinstance(features, np.ndarray) else sp.csr_array(features),
        adjacency,
        "graph" if schema.is_collection else "node",
        raw.offsets,
        raw.labels,
        split,
        class_names=raw.class_names,
        ids=raw.ids,
        output_order=raw.output_order,
        **extra,
    )
    _describe(graph, raw, schema, sum(block.shape[1] for block in blocks))
    return graph, schema


def _fit_columns(raw: RawGraph, directed: bool) -> Schema:
    columns = (
        ColumnSchema([], None, {}) if raw.attributes is None else ColumnSchema.fit(raw.attributes)
    )
    width = len(columns.numbers) + sum(map(len, columns.categories.values()))
    width += 0 if raw.matrix is None else raw.matrix.shape[1]
    if width > MAX_FEATURES:
        raise InputError(
            f"The nodes have {width:,} features, and the limit is {MAX_FEATURES:,}. "
            "Drop the rarest, or give columns to `ignore`."
        )
    unit = None
    if raw.weights is not None:
        positive = raw.weights[raw.weights > 0]
        unit = float(np.median(positive)) if len(positive) else 1.0
    is_matrix = raw.matrix is not None and raw.indices is None
    return Schema(
        is_collection=raw.offsets is not None,
        directed=directed,
        weight_unit=unit,
        columns=columns,
        matrix=Scaling.fit(raw.matrix) if is_matrix else None,
        indices=None if raw.indices is None else raw.indices.tolist(),
    )


def _varies(block: Matrix) -> bool:
    return bool((as_dense(block.max(axis=0)) != as_dense(block.min(axis=0))).any())


def _enriched(inputs: Inputs, schema: Schema) -> tuple[np.ndarray, Schema]:
    size = inputs.adjacency.shape[0]
    width = (
        0 if inputs.features is None else min(inputs.features.shape[1], enrichment.FEATURE_WIDTH)
    )
    require_memory(
        size * (8 * width + 1600), f"Building features for {size:,} nodes", "Use part of the graph."
    )
    is_known = _is_known_graph(schema, inputs.adjacency, inputs.digests, inputs.features is None)
    with_structure = schema.sketch is not None or schema.max_degree is not None
    x, fitted = enrichment.enrich(inputs, schema.enrichment, with_structure, is_known)
    if with_structure:
        overview = "pattern counts" if schema.is_collection else "spectral positions"
        log.info("Structural features: degrees and %s.", overview)
    return x, replace(schema, enrichment=fitted)


def _plain_features(
    schema: Schema, blocks: list[Matrix], adjacency: sp.csr_array, digests: np.ndarray | None
) -> Matrix:
    """Rows of unit length, for recipes that rebuild the features as they are."""
    scalings = [s for s in (schema.columns.scaling, schema.matrix) if s is not None]
    if any(scaling.is_centred.any() for scaling in scalings):
        # The loss and the scaling below see only a row's direction. This keeps its size in it.
        blocks = [*blocks, np.ones((adjacency.shape[0], 1), np.float32)]
    parts = [normalize(_joined(blocks))] if blocks else []
    if schema.max_degree is not None:
        log.info("Structural features: each node's degree, one-hot.")
        parts.append(one_hot_degree(adjacency, schema.max_degree))
    elif digests is not None:
        what = f"Building features for {len(digests):,} nodes"
        require_memory(20 * fingerprints.WIDTH * len(digests), what, "Use part of the graph.")
        _is_known_graph(schema, adjacency, digests, is_required=True)
        log.info("Structural features: random codes of the ids, diffused along the edges.")
        parts.append(fingerprints.diffused_codes(adjacency, digests))
    return parts[0] if len(parts) == 1 else normalize(_joined(parts))


def _is_known_graph(
    schema: Schema, adjacency: sp.csr_array, digests: np.ndarray | None, is_required: bool
) -> bool:
    if schema.sketch is None or digests is None:
        return True
    share = fingerprints.share_of_sketch(schema.sketch, adjacency, digests)
    if share < 0.5 and is_required:
        raise InputError(
            "The model's features were built from its graph's ids and edges, and do not carry "
            f"over to another graph: this one has about {share:.0%} of those edges. "
            "Train a new model on it."
        )
    return share >= 0.5


def _require_same_kind(schema: Schema, raw: RawGraph) -> None:
    if schema.is_collection != (raw.offsets is not None):
        trained, fix = "the nodes of one graph", "Give one graph"
        if schema.is_collection:
            trained, fix = "a collection of graphs", "Give a list of graphs, or `graph_id`"
        raise InputError(f"The model was trained to embed {trained}. {fix}.")
    if (schema.weight_unit is None) != (raw.weights is None):
        trained, fix = ("with", "Add") if raw.weights is None else ("without", "Leave out")
        raise InputError(f"The model was trained {trained} edge weights. {fix} `weight`.")

    def described(indices: Any, width: int | None) -> str:
        if indices is not None:
            return "JSON lists of feature indices"
        return "no feature matrix" if width is None else f"a matrix of {width} features"

    trained = described(schema.indices, schema.matrix and len(schema.matrix.center))  # type: ignore[arg-type]
    given = described(raw.indices, None if raw.matrix is None else raw.matrix.shape[1])
    if trained != given:
        raise InputError(
            f"The model was trained on {trained}, and this graph has {given}. "
            "Give the same kind of features, or train a new model."
        )


def _adjacency(raw: RawGraph, directed: bool, unit: float | None) -> sp.csr_array:
    require_memory(
        64 * len(raw.sources), f"A graph of {len(raw.sources):,} edges", "Use part of the graph."
    )
    weights = None
    if raw.weights is not None and unit is not None:  # Bounded, for single precision.
        weights = np.where(raw.weights > 0, (raw.weights / unit).clip(1e-12, 1e12), 0)
    return build_adjacency(
        raw.sources, raw.targets, raw.num_nodes, weights, undirected=not directed
    )


def _matrix_block(schema: Schema, raw: RawGraph) -> list[Matrix]:
    if raw.matrix is None:
        return []
    if schema.matrix is not None:
        return [schema.matrix(raw.matrix)]
    assert raw.indices is not None
    known = np.array(schema.indices)
    is_known = np.isin(raw.indices, known)
    if not is_known.all():
        log.info("%d feature indices are new to the model, and left out.", (~is_known).sum())
    renumbering = one_hot(np.where(is_known, np.searchsorted(known, raw.indices), -1), len(known))
    return [(raw.matrix @ renumbering).astype(np.float32)]


def _joined(blocks: list[Matrix]) -> Matrix:
    """Side by side, dense or sparse as the layers would want it."""
    height, width = blocks[0].shape[0], sum(block.shape[1] for block in blocks)
    stored = sum(block.size for block in blocks)
    require_memory(
        min(12 * height * width, 120 * stored),
        f"Encoding {width:,} features for {height:,} nodes",
        "Give columns to `ignore`, or use part of the graph.",
    )
    if stored <= MAX_SPARSE_DENSITY * height * width:
        return sp.hstack([sp.csr_array(block) for block in blocks], format="csr")
    return np.hstack([as_dense(block) for block in blocks])


def _describe(graph: Graph, raw: RawGraph, schema: Schema, width: int) -> None:
    adjacency = graph.adjacency
    edges = adjacency.nnz if schema.directed else adjacency.nnz // 2
    log.info(
        "%s%s nodes with %s features, and %s %s%s edges.",
        f"{graph.num_graphs:,} graphs: " if schema.is_collection else "",
        f"{graph.num_nodes:,}",
        f"{width:,}",
        f"{edges:,}",
        "weighted " if graph.is_weighted else "",
        "directed" if schema.directed else "undirected (`directed=True` keeps their direction)",
    )
    loops = int((raw.sources == raw.targets).sum())
    linked = np.diff(adjacency.indptr) + np.bincount(adjacency.indices, minlength=graph.num_nodes)
    counts = {
        "self-loops dropped (every node gets one)": loops,
        "rows merged as repeats or reverses, or of weight 0": len(raw.sources) - loops - edges,
        "nodes with no edge": int((linked == 0).sum()),
    }
    if found := [f"{count:,} {what}" for what, count in counts.items() if count]:
        log.info("%s.", "; ".join(found))
