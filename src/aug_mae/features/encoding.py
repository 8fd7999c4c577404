"""How a user's graph becomes a `Graph`, under a stored schema or a new one."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from aug_mae.arrays import Matrix, degree_cap, one_hot, one_hot_degree, varies
from aug_mae.errors import InputError, OtherInputs
from aug_mae.features import defaults, fingerprints
from aug_mae.features.blocks import is_named
from aug_mae.features.columns.drift import require_like_training
from aug_mae.features.columns.values import incident_means, joined, kind_blocks
from aug_mae.features.describing import names_of_nodes, sample_columns
from aug_mae.features.edges import Edges, encode_edges
from aug_mae.features.fitting import STRUCTURE, fit_default
from aug_mae.features.fitting.one_graph import eigenvector_count
from aug_mae.features.inputs import Inputs
from aug_mae.features.schema import Schema, fit_schema, require_same_kind
from aug_mae.features.sources import shared_nodes
from aug_mae.graph import Graph, to_tensor
from aug_mae.ingest.labels import probe_split
from aug_mae.ingest.raw_graph import RawGraph
from aug_mae.memory import require_memory, require_scratch_space
from aug_mae.options import EncodingOptions

log = logging.getLogger(__name__)

FAIR_LABELS = 100  # A probe on fewer says more about its luck than about the embeddings.


def encode(
    raw: RawGraph,
    schema: Schema | None,
    options: EncodingOptions | None = None,
    *,
    enrich: bool = False,
    seed: int = 0,
) -> tuple[Graph, Schema]:
    """The graph under `schema`. If that is None, under a new one that follows the options.

    With `enrich`, a new schema has the default recipe's blocks.
    """
    stored, options = schema, options or EncodingOptions()
    if stored is None:
        _require_applicable(options, raw, enrich)
    elif difference := stored.overruled(options):
        raise InputError(f"The stored model was trained {difference}. Leave it out.")
    schema = stored or fit_schema(raw, options.directed)
    require_same_kind(schema, raw)
    adapts = stored is None and enrich and options.structure is not False
    edges, schema = encode_edges(raw, schema, adapts and not schema.is_collection)
    adjacency = edges.adjacency
    columns = [*schema.columns(raw.attributes), *_matrix_block(schema, raw)]
    context, extra = list[Matrix](), dict[str, Any]()
    if schema.kinds and raw.kinds is not None:
        own, kinds = kind_blocks(schema.kinds, raw, schema.is_bipartite)
        columns, context = columns + own, [kinds]
        extra |= {"kinds": raw.kinds, "kind_names": list(raw.by_kind)}
    if edges.edge_attr is not None:
        extra["edge_attr"] = to_tensor(edges.edge_attr)

    if stored is None:
        schema, digests = _fit_structure(schema, raw, adjacency, columns, options.structure, enrich)
    else:
        digests = None if stored.sketch is None else fingerprints.id_digests(raw.node_ids)
    if enrich if stored is None else stored.layout is not None:
        given = joined(columns) if columns else None
        extra["column_sample"] = None if given is None else sample_columns(given, schema)
        inputs = _inputs(raw, schema, edges, given, context, digests)
        _require_room(inputs)
        if stored is None:
            x, inputs, schema = _fit_blocks(raw, inputs, schema, options)
        else:
            x, inputs = _follow_blocks(raw, inputs, schema, digests, options)
        if raw.labels is not None:
            extra |= _for_references(inputs, given, schema)
    else:
        sketch = None if stored is None else stored.sketch
        x = _plain_features(schema, columns + context, adjacency, digests, sketch)

    split = None
    if raw.weights is not None and not raw.weights.all():
        extra["refused_edges"] = np.stack([raw.sources, raw.targets])[:, raw.weights == 0]
    if raw.times is not None:
        extra["timed_edges"] = np.stack([raw.sources, raw.targets, raw.times])
    extra["names"] = names_of_nodes(raw, schema) if stored is None else raw.names
    if raw.labels is not None and (raw.offsets is None or raw.split is not None):
        split = probe_split(raw.labels, raw.split, seed, FAIR_LABELS if schema.layout else 0)
    graph = Graph.from_arrays(
        x if isinstance(x, np.ndarray) else sp.csr_array(x),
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
    _describe(graph, raw, schema, sum(block.shape[1] for block in columns))
    return graph, schema


def _require_applicable(options: EncodingOptions, raw: RawGraph, enrich: bool) -> None:
    if options.without and not enrich:
        raise InputError("`without` names blocks of the default recipe. Use that, or leave it out.")
    if options.same_nodes and raw.offsets is None:
        raise InputError("`same_nodes=True` is for a collection. Add `graph_id`, or leave it out.")
    if options.same_nodes and (not enrich or options.structure is False):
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
    layout = schema.layout
    is_used = given is not None and (varies(given) if layout is None else layout.feature_blocks)
    if edges.edge_attr is not None:
        context = [*context, incident_means(edges.edge_attr, edges.adjacency)]
    tables = [schema.columns, *(kind.columns for kind in schema.kinds.values())]
    return Inputs(
        given if is_used else None,
        is_directed=schema.directed,
        keys=None if digests is None else fingerprints.node_keys(digests),
        offsets=raw.offsets,
        context=joined(context) if context else None,
        has_tabular_features=any(table.is_tabular for table in tables),
        groups=schema.groups,
        **vars(edges),
    )


def _require_room(inputs: Inputs) -> None:
    size, width = inputs.num_nodes, 0 if inputs.features is None else inputs.features.shape[1]
    what = f"Building features for {size:,} nodes"
    require_memory(450 * size + 30 * inputs.adjacency.nnz, what, "Use part of the graph.")
    widths = [int(group.sum()) for group in inputs.groups.values()] or [width]
    columns = sum(min(own, defaults.MAX_WIDTH) for own in widths)
    vectors = eigenvector_count(size, width)
    vectors += defaults.RELATION_WIDTH_ALONE * (2 * bool(inputs.relations) + inputs.is_directed)
    require_scratch_space(size * (8 * columns + 10 * vectors + 650), what)


def _fit_blocks(
    raw: RawGraph, inputs: Inputs, schema: Schema, options: EncodingOptions
) -> tuple[np.ndarray, Inputs, Schema]:
    if all(is_named(name, options.without) for name in inputs.feature_names):
        inputs = replace(inputs, features=None)
    if options.same_nodes:
        graphs = _named_graphs(raw, inputs)
        known = shared_nodes.SharedNodes.fit(graphs)
        schema = replace(schema, shared_nodes=known)
        inputs = replace(inputs, shared_nodes=known.tables(graphs))
    elif schema.is_collection and shared_nodes.seem_shared(raw):
        log.info("The graphs share ids. If an id is one node in all, add `same_nodes=True`.")
    layout, x = fit_default(
        inputs, (*options.without, *(() if schema.has_structure else STRUCTURE))
    )
    log.info("Blocks of the input: %s.", ", ".join(f"{b.name} ({b.width})" for b in layout.blocks))
    return x, inputs, replace(schema, layout=layout)


def _follow_blocks(
    raw: RawGraph,
    inputs: Inputs,
    schema: Schema,
    digests: np.ndarray | None,
    options: EncodingOptions,
) -> tuple[np.ndarray, Inputs]:
    assert schema.layout is not None
    if schema.shared_nodes is not None:
        tables = schema.shared_nodes.tables(_named_graphs(raw, inputs))
        shared_nodes.require_known_nodes(tables, raw.num_nodes)
        inputs = replace(inputs, shared_nodes=tables)
    is_anchored = any(block.anchors is not None for block in schema.layout.blocks)
    sketch = schema.sketch if is_anchored else None
    if not _is_known_graph(sketch, inputs.adjacency, digests, inputs.features is None):
        if options.structure is not False:
            raise OtherInputs(
                "This graph has under half of the edges that the model was trained on, so its "
                "nodes would get no spectral embedding. Check that its ids are written as in "
                "training, or train a new model. `structure=False` embeds it from its features and "
                "degrees alone."
            )
        log.info("This is another graph than the model's, so its spectral blocks are zero.")
        inputs = replace(inputs, keys=None)
    return schema.layout.transform(inputs), inputs


def _named_graphs(raw: RawGraph, inputs: Inputs) -> shared_nodes.NamedGraphs:
    return shared_nodes.NamedGraphs(
        raw.node_ids,
        inputs.bounds,
        inputs.adjacency,
        inputs.is_directed,
        inputs.features,
        inputs.edge_attr,
    )


def _for_references(inputs: Inputs, given: Matrix | None, schema: Schema) -> dict[str, Any]:
    """What the cheap references read. The tables have a row for each example."""
    assert schema.layout is not None
    tables = {"totals": inputs.total_weights, "activity": inputs.activity}
    for block in schema.layout.named("shared_nodes"):
        tables |= {name: inputs.shared_nodes[name] for name in block.params["reducers"]}
    nothing = np.empty((inputs.num_nodes, 0), np.float32)
    return {
        "given_x": to_tensor(nothing if given is None else given),
        "given_groups": inputs.groups or None,
        "given_relations": inputs.relations or None,
        "given_tables": {name: own for name, own in tables.items() if own is not None} or None,
    }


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
        raise OtherInputs(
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
