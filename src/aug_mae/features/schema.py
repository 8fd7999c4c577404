"""How a user's graph becomes a `Graph`: fitted once, stored in the checkpoint, then applied."""

import logging
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from aug_mae.arrays import Matrix, degree_cap, one_hot, one_hot_degree, varies
from aug_mae.errors import InputError
from aug_mae.features import enrichment, fingerprints, node_structure, weights
from aug_mae.features.blocks import (
    ValueSchema,
    edge_attributes,
    encoded_edges,
    fit_edges,
    fit_kinds,
    incident_means,
    joined,
    kind_blocks,
)
from aug_mae.features.by_relation import WIDTH_ALONE
from aug_mae.features.columns import ColumnSchema
from aug_mae.features.condensing import group_of
from aug_mae.features.enriched import Enrichment, Inputs
from aug_mae.features.labels import probe_split
from aug_mae.features.raw_graph import RawGraph
from aug_mae.features.relations import Relations
from aug_mae.features.scaling import Scaling
from aug_mae.features.storing import from_plain, to_plain
from aug_mae.features.weighing import FEATURE_WIDTH
from aug_mae.graph import Graph, build_adjacency, to_tensor
from aug_mae.io.table import listed
from aug_mae.memory import require_memory, require_room_for_edges, require_scratch_space

log = logging.getLogger(__name__)

MAX_FEATURES = 100_000
FAIR_LABELS = 100  # A probe on fewer says more about its luck than about the embeddings.


@dataclass(frozen=True, eq=False)
class Schema:
    """Holds plain values and arrays only.

    Attributes:
        weight_unit: The weight that counts as 1, if edges are weighted.
        matrix: The scaling of features that came as a matrix.
        indices: The indices that are features, if they came as lists.
        sketch: Edges of the one graph that the structural features belong to, if there are any.
        max_degree: The last one-hot degree, in a collection with structural features.
        kinds: In place of `columns`, the encoding of each kind of node.
        edges: The encoding of the edges' attributes.
        relations: Into which those divide the edges. Some stored models have none.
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
    kinds: dict[str, ValueSchema] = field(default_factory=dict)
    is_bipartite: bool = False
    edges: ValueSchema | None = None
    relations: Relations | None = None
    damps_weights: bool = False

    @property
    def sources(self) -> list[str]:
        """For each of the user's features, the column that it comes from."""
        names = ValueSchema(self.columns, self.matrix).sources
        names += [f"feature {index}" for index in self.indices or ()]
        return names + [name for kind in self.kinds.values() for name in kind.sources]

    @property
    def groups(self) -> dict[str, np.ndarray]:
        """If the features fall into several groups: which are in each, the widest first."""
        indices = len(self.indices or ())
        names = ValueSchema(self.columns, self.matrix).groups
        names += [group_of(indices, "matrix")] * indices
        names += [name for kind in self.kinds.values() for name in kind.groups]
        if len(counts := Counter(names)) < 2:
            return {}
        return {name: np.array(names) == name for name, _ in counts.most_common()}

    @property
    def has_structure(self) -> bool:
        return self.sketch is not None or self.max_degree is not None

    def overruled(self, directed: bool, structure: bool | None) -> str | None:
        """The option, if any, that asks for other inputs than the model's."""
        if directed and not self.directed:
            return "`directed=True`"
        return None if structure in (None, self.has_structure) else f"`structure={structure}`"

    def given_width(self, width: int) -> int:
        """How many of the first of a model's `width` inputs come from the user's features."""
        if self.enrichment is None:
            return 0 if self.has_structure else width
        return self.enrichment.given_width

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
    if schema is not None and (option := schema.overruled(directed, structure)):
        log.warning("%s has no effect, since the stored model was trained otherwise.", option)
    schema = _fit_columns(raw, directed) if schema is None else schema
    _require_same_kind(schema, raw)
    adjacency, totals = _adjacency(raw, schema), None
    if is_new and enrich and structure is not False and not schema.is_collection:
        schema = replace(schema, damps_weights=weights.have_long_tail(adjacency))
    if schema.damps_weights:
        log.info("The weights have a long tail, so they count by their logarithm.")
        totals = weights.log_totals(adjacency, schema.directed)
        adjacency = weights.damped(adjacency)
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
    edge_attr, relations = None, list[sp.csr_array]()
    if schema.edges is not None:
        finds_relations = is_new and enrich and bool(schema.sketch)
        schema, edge_attr, relations = _encode_edges(schema, raw, adjacency, finds_relations)
        extra["edge_attr"] = to_tensor(edge_attr)
    if enrich if is_new else schema.enrichment is not None:
        given = joined(blocks) if blocks else None
        is_used = given is not None and (varies(given) if is_new else schema.enrichment.features)  # type: ignore[union-attr]
        context += [] if edge_attr is None else [incident_means(edge_attr, adjacency)]
        inputs = Inputs(
            given if is_used else None,
            adjacency,
            digests,
            raw.offsets,
            edge_attr,
            context=joined(context) if context else None,
            groups=schema.groups,
            relations=relations,
            totals=totals,
        )
        features, schema = _enriched(inputs, schema, stored_sketch)
        if raw.labels is not None:  # For the cheap references.
            nothing = np.empty((raw.num_nodes, 0), np.float32)
            extra["given_x"] = to_tensor(nothing if given is None else given)
            extra["given_groups"] = inputs.groups or None
            extra["given_relations"] = relations or None
            extra["given_totals"] = totals
    else:
        features = _plain_features(schema, blocks + context, adjacency, digests, stored_sketch)

    split = None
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
        ids=raw.ids,
        output_order=raw.output_order,
        **extra,
    )
    _describe(graph, raw, schema, sum(block.shape[1] for block in blocks))
    return graph, schema


def _encode_edges(
    schema: Schema, raw: RawGraph, adjacency: sp.csr_array, finds_relations: bool
) -> tuple[Schema, np.ndarray, list[sp.csr_array]]:
    """The schema, the attributes of each entry of `adjacency`, and each relation's adjacency."""
    assert schema.edges is not None
    values, names = encoded_edges(schema.edges, raw, adjacency), schema.edges.sources

    def adjacency_of(edges: np.ndarray) -> sp.csr_array:
        own = _adjacency(raw, schema, edges)
        return weights.damped(own) if schema.damps_weights else own

    if finds_relations:
        schema = replace(schema, relations=Relations.fit(values, adjacency, adjacency_of))
    relations = []
    if schema.relations is not None:
        relations = schema.relations(values, adjacency, adjacency_of)
        columns = dict.fromkeys(names[rule[0]] for rule in schema.relations.rules)
        log.info("Relations, each described apart: %d, by %s.", len(relations), listed(columns))
    return schema, edge_attributes(values, raw, adjacency, schema.directed), relations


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


def _fit_columns(raw: RawGraph, directed: bool) -> Schema:
    columns, kinds = ColumnSchema.fit(raw.attributes, raw.text), fit_kinds(raw)
    width = sum(columns.widths.values()) + sum(len(kind.sources) for kind in kinds.values())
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
        kinds=kinds,
        is_bipartite=raw.is_bipartite,
        edges=fit_edges(raw.edge_values),
    )


def _enriched(
    inputs: Inputs, schema: Schema, stored_sketch: list[int] | None
) -> tuple[np.ndarray, Schema]:
    size, width = (
        (inputs.adjacency.shape[0], 0) if inputs.features is None else inputs.features.shape
    )
    what = f"Building features for {size:,} nodes"
    require_memory(450 * size + 30 * inputs.adjacency.nnz, what, "Use part of the graph.")
    widths = [int(group.sum()) for group in inputs.groups.values()] or [width]
    columns = sum(min(own, FEATURE_WIDTH) for own in widths)
    positions = node_structure.position_count(size, width)
    positions += 2 * WIDTH_ALONE * bool(inputs.relations)
    require_scratch_space(size * (8 * columns + 10 * positions + 650), what)
    is_known = _is_known_graph(
        stored_sketch, inputs.adjacency, inputs.digests, inputs.features is None
    )
    tables = [schema.columns, *(kind.columns for kind in schema.kinds.values())]
    has_facts = any(table.has_facts for table in tables)
    inputs = replace(inputs, has_facts=has_facts, is_directed=schema.directed)
    x, fitted = enrichment.enrich(inputs, schema.enrichment, schema.has_structure, is_known)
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


def _require_same_kind(schema: Schema, raw: RawGraph) -> None:
    if schema.is_collection != (raw.offsets is not None):
        trained, fix = "the nodes of one graph", "Give one graph"
        if schema.is_collection:
            trained, fix = "a collection of graphs", "Give a list of graphs, or `graph_id`"
        raise InputError(f"The model was trained to embed {trained}. {fix}.")
    if (schema.weight_unit is None) != (raw.weights is None):
        trained, fix = ("with", "Add") if raw.weights is None else ("without", "Leave out")
        raise InputError(f"The model was trained {trained} edge weights. {fix} `weight`.")

    def sorted_by(is_bipartite: bool, kinds: Any) -> str:
        return "two sides" if is_bipartite else "several kinds of node" if kinds else "one kind"

    trained = sorted_by(schema.is_bipartite, schema.kinds)
    if trained != (given := sorted_by(raw.is_bipartite, raw.by_kind)):
        raise InputError(
            f"The model was trained on a graph with {trained}, and this one has {given}. "
            "Give `bipartite`, `type` and `nodes` as in training."
        )
    if schema.edges is None and raw.edge_values is not None:
        log.info("The model reads no edge attributes, so they are left out.")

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


def _adjacency(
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
