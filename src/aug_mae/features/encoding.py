"""How a user's graph becomes a `Graph`, under a stored schema or a new one."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from aug_mae.arrays import Matrix, degree_cap, one_hot, one_hot_degree, varies
from aug_mae.errors import InputError
from aug_mae.features import default_inputs, fingerprints, node_structure
from aug_mae.features.by_relation import WIDTH_ALONE
from aug_mae.features.columns.drift import require_like_training
from aug_mae.features.columns.values import incident_means, joined, kind_blocks
from aug_mae.features.edges import Edges, encode_edges
from aug_mae.features.enrichment import Inputs
from aug_mae.features.schema import Schema, fit_schema, require_same_kind
from aug_mae.features.sources import shared_nodes
from aug_mae.features.weighing import FEATURE_WIDTH
from aug_mae.graph import Graph, to_tensor
from aug_mae.ingest.labels import probe_split
from aug_mae.ingest.raw_graph import RawGraph
from aug_mae.memory import require_memory, require_scratch_space

log = logging.getLogger(__name__)

FAIR_LABELS = 100  # A probe on fewer says more about its luck than about the embeddings.


def encode(
    raw: RawGraph,
    schema: Schema | None,
    *,
    directed: bool = False,
    structure: bool | None = None,
    same_nodes: bool = False,
    enrich: bool = False,
    seed: int = 0,
) -> tuple[Graph, Schema]:
    """The graph under `schema`. If that is None, under a new one that follows the options."""
    is_new = schema is None
    if schema is not None and (option := schema.overruled(directed, structure, same_nodes)):
        raise InputError(f"The stored model was trained without {option}. Leave it out.")
    if is_new and same_nodes:
        _require_described_collection(raw, enrich and structure is not False)
    schema = fit_schema(raw, directed) if schema is None else schema
    require_same_kind(schema, raw)
    adapts = is_new and enrich and structure is not False and not schema.is_collection
    edges, schema = encode_edges(raw, schema, adapts)
    adjacency = edges.adjacency
    blocks = [*schema.columns(raw.attributes), *_matrix_block(schema, raw)]
    context, extra = list[Matrix](), dict[str, Any]()
    if schema.kinds and raw.kinds is not None:
        own, kinds = kind_blocks(schema.kinds, raw, schema.is_bipartite)
        blocks, context = blocks + own, [kinds]
        extra |= {"kinds": raw.kinds, "kind_names": list(raw.by_kind)}

    stored_sketch = schema.sketch  # A new schema has none yet, so its graph is compared with none.
    if is_new:
        schema, digests = _fit_structure(schema, raw, adjacency, blocks, structure, enrich)
    else:
        digests = None if stored_sketch is None else fingerprints.id_digests(raw.node_ids)
    if edges.edge_attr is not None:
        extra["edge_attr"] = to_tensor(edges.edge_attr)
    if enrich if is_new else schema.enrichment is not None:
        given = joined(blocks) if blocks else None
        inputs = _inputs(raw, schema, edges, given, context, digests)
        tables: dict[str, Any] = {"totals": edges.totals, "activity": edges.activity}
        if same_nodes if is_new else schema.identities is not None:
            inputs, schema, tables = _with_identities(inputs, schema, raw.node_ids)
        elif is_new and schema.is_collection and shared_nodes.seem_shared(raw):
            log.info("The graphs share ids. If an id is one node in all, add `same_nodes=True`.")
        features, schema = _enriched(inputs, schema, stored_sketch, structure is False)
        if raw.labels is not None:
            extra |= _for_references(inputs, given, tables)
    else:
        features = _plain_features(schema, blocks + context, adjacency, digests, stored_sketch)

    split = None
    if raw.weights is not None and not raw.weights.all():
        extra["refused_edges"] = np.stack([raw.sources, raw.targets])[:, raw.weights == 0]
    if raw.labels is not None and (raw.offsets is None or raw.split is not None):
        split = probe_split(raw.labels, raw.split, seed, FAIR_LABELS if schema.enrichment else 0)
    graph = Graph.from_arrays(
        features if isinstance(features, np.ndarray) else sp.csr_array(features),
        adjacency,
        "graph" if schema.is_collection else "node",
        raw.offsets,
        raw.labels,
        split,
        class_names=raw.class_names,
        has_own_split=raw.split is not None,
        ids=raw.ids,
        output_order=raw.output_order,
        **extra,
    )
    _describe(graph, raw, schema, sum(block.shape[1] for block in blocks))
    return graph, schema


def _require_described_collection(raw: RawGraph, is_described: bool) -> None:
    if raw.offsets is None:
        raise InputError("`same_nodes=True` is for a collection. Add `graph_id`, or leave it out.")
    if not is_described:
        raise InputError(
            "`same_nodes=True` adds to the structural features of the default recipe. Use that, "
            "without `structure=False`."
        )


def _inputs(
    raw: RawGraph,
    schema: Schema,
    edges: Edges,
    given: Matrix | None,
    context: list[Matrix],
    digests: np.ndarray | None,
) -> Inputs:
    fitted = schema.enrichment
    is_used = given is not None and (varies(given) if fitted is None else fitted.features)
    if edges.edge_attr is not None:
        context = [*context, incident_means(edges.edge_attr, edges.adjacency)]
    tables = [schema.columns, *(kind.columns for kind in schema.kinds.values())]
    return Inputs(
        given if is_used else None,
        digests=digests,
        offsets=raw.offsets,
        context=joined(context) if context else None,
        has_facts=any(table.has_facts for table in tables),
        groups=schema.groups,
        is_directed=schema.directed,
        **vars(edges),
    )


def _for_references(inputs: Inputs, given: Matrix | None, tables: dict[str, Any]) -> dict[str, Any]:
    """`tables` have a row for each example, and are references as they stand."""
    nothing = np.empty((inputs.adjacency.shape[0], 0), np.float32)
    return {
        "given_x": to_tensor(nothing if given is None else given),
        "given_groups": inputs.groups or None,
        "given_relations": inputs.relations or None,
        "given_tables": {name: own for name, own in tables.items() if own is not None} or None,
    }


def _with_identities(
    inputs: Inputs, schema: Schema, ids: np.ndarray
) -> tuple[Inputs, Schema, dict[str, sp.csr_array]]:
    assert inputs.offsets is not None
    graphs = shared_nodes.NamedGraphs(
        ids, inputs.offsets, inputs.adjacency, schema.directed, inputs.features, inputs.edge_attr
    )
    rows, fitted, tables = shared_nodes.describe(graphs, schema.identities)
    return replace(inputs, identities=rows), replace(schema, identities=fitted), tables


def _fit_structure(
    schema: Schema,
    raw: RawGraph,
    adjacency: sp.csr_array,
    blocks: list[Matrix],
    structure: bool | None,
    enrich: bool,
) -> tuple[Schema, np.ndarray | None]:
    """The schema with what features built from the edges need, and the ids' digests if they do."""
    if blocks and not any(map(varies, blocks)):
        log.warning("All nodes have the same features, so features are built from the edges.")
    elif structure is False and not blocks:
        raise InputError("The nodes have no features. Give some, or leave out `structure=False`.")
    elif blocks and not (enrich if structure is None else structure):
        return schema, None
    if raw.offsets is not None:
        return replace(schema, max_degree=degree_cap(adjacency)), None
    digests = fingerprints.id_digests(raw.node_ids)
    return replace(schema, sketch=fingerprints.edge_sketch(adjacency, digests)), digests


def _enriched(
    inputs: Inputs, schema: Schema, stored_sketch: list[int] | None, may_lack_positions: bool
) -> tuple[np.ndarray, Schema]:
    size, width = (
        (inputs.adjacency.shape[0], 0) if inputs.features is None else inputs.features.shape
    )
    what = f"Building features for {size:,} nodes"
    require_memory(450 * size + 30 * inputs.adjacency.nnz, what, "Use part of the graph.")
    widths = [int(group.sum()) for group in inputs.groups.values()] or [width]
    columns = sum(min(own, FEATURE_WIDTH) for own in widths)
    positions = node_structure.position_count(size, width)
    positions += WIDTH_ALONE * (2 * bool(inputs.relations) + schema.directed)
    require_scratch_space(size * (8 * columns + 10 * positions + 650), what)
    is_known = _is_known_graph(
        stored_sketch, inputs.adjacency, inputs.digests, inputs.features is None
    )
    if not is_known and not may_lack_positions:
        raise InputError(
            "This graph has under half of the edges that the model was trained on, so its nodes "
            "would get no positions. Check that its ids are written as in training, or train a new "
            "model. `structure=False` embeds it from its features and degrees alone."
        )
    x, fitted = default_inputs.enrich(inputs, schema.enrichment, schema.has_structure, is_known)
    if schema.has_structure:
        overview = "counts of rings and patterns" if schema.is_collection else "spectral positions"
        log.info("Structural features: degrees and %s.", overview)
    return x, replace(schema, enrichment=fitted)


def _plain_features(
    schema: Schema,
    blocks: list[Matrix],
    adjacency: sp.csr_array,
    digests: np.ndarray | None,
    stored_sketch: list[int] | None,
) -> Matrix:
    """Rows of unit length, for recipes that rebuild the features as they are."""
    scalings = [s for s in (schema.columns.scaling, schema.matrix) if s is not None]
    if any(scaling.is_centred.any() for scaling in scalings):
        # The loss and the scaling below see only a row's direction. This keeps its size in it.
        blocks = [*blocks, np.ones((adjacency.shape[0], 1), np.float32)]
    parts = [normalize(joined(blocks))] if blocks else []
    if schema.max_degree is not None:
        log.info("Structural features: each node's degree, one-hot.")
        parts.append(one_hot_degree(adjacency, schema.max_degree))
    elif digests is not None:
        what = f"Building features for {len(digests):,} nodes"
        require_memory(20 * fingerprints.WIDTH * len(digests), what, "Use part of the graph.")
        _is_known_graph(stored_sketch, adjacency, digests, is_required=True)
        log.info("Structural features: random codes of the ids, diffused along the edges.")
        parts.append(fingerprints.diffused_codes(adjacency, digests))
    return parts[0] if len(parts) == 1 else normalize(joined(parts))


def _is_known_graph(
    sketch: list[int] | None, adjacency: sp.csr_array, digests: np.ndarray | None, is_required: bool
) -> bool:
    if sketch is None or digests is None:
        return True
    share = fingerprints.share_of_sketch(sketch, adjacency, digests)
    if share < 0.5 and is_required:
        raise InputError(
            "The model's features were built from its graph's ids and edges, and do not carry "
            f"over to another graph: this one has about {share:.0%} of those edges. "
            "Train a new model on it."
        )
    return share >= 0.5


def _matrix_block(schema: Schema, raw: RawGraph) -> list[Matrix]:
    if raw.matrix is None:
        return []
    if schema.matrix is not None:
        require_like_training(schema.matrix, raw.matrix, "the features")
        return [schema.matrix(raw.matrix)]
    assert raw.indices is not None
    known = np.array(schema.indices)
    is_known = np.isin(raw.indices, known)
    if is_known[raw.matrix.indices].mean() < 0.5:  # type: ignore[union-attr]
        raise InputError(
            "Most of the features' indices are new to the model. Number them as in training, or "
            "train a new model."
        )
    if not is_known.all():
        log.info("%d feature indices are new to the model, and left out.", (~is_known).sum())
    renumbering = one_hot(np.where(is_known, np.searchsorted(known, raw.indices), -1), len(known))
    return [(raw.matrix @ renumbering).astype(np.float32)]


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
