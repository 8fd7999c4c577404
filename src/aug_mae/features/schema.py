"""What was fitted to a user's first graph. A checkpoint stores it, for later graphs."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from aug_mae.errors import InputError, OtherInputs
from aug_mae.features.blocks import Layout
from aug_mae.features.columns.scaling import Scaling
from aug_mae.features.columns.table import ColumnSchema
from aug_mae.features.columns.values import ValueSchema, fit_edges, fit_kinds
from aug_mae.features.reducers import group_of
from aug_mae.features.relations import Relations
from aug_mae.features.sources.activity import Activity
from aug_mae.features.sources.shared_nodes import SharedNodes
from aug_mae.ingest.raw_graph import RawGraph
from aug_mae.options import EncodingOptions
from aug_mae.storage.plain import from_plain, to_plain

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
        layout: The blocks of the default recipe's input. Other recipes have none.
        kinds: In place of `columns`, the encoding of each kind of node.
        edges: The encoding of the edges' attributes.
        relations: Into which those divide the edges.
        damps_weights: Whether the edges' weights count by their logarithm.
        shared_nodes: In a collection whose graphs share their nodes, those that the model knows.
        activity: How each node's rows among the edges are summarised, if they are.
    """

    is_collection: bool
    directed: bool
    weight_unit: float | None
    columns: ColumnSchema
    matrix: Scaling | None
    indices: list[int] | None
    sketch: list[int] | None = None
    max_degree: int | None = None
    layout: Layout | None = None
    kinds: dict[str, ValueSchema] = field(default_factory=dict)
    is_bipartite: bool = False
    edges: ValueSchema | None = None
    relations: Relations | None = None
    damps_weights: bool = False
    shared_nodes: SharedNodes | None = None
    activity: Activity | None = None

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

    def overruled(self, options: EncodingOptions) -> str | None:
        """The option, if any, that asks for other inputs than the model's."""
        if options.directed and not self.directed:
            return "without `directed=True`"
        if options.same_nodes and self.shared_nodes is None:
            return "without `same_nodes=True`"
        if self.layout is not None and (kept := self.layout.named(*options.without)):
            return f"with the block {kept[0].name!r}, which `without` names"
        # With `structure=False`, such a model embeds a graph that it does not know.
        is_optional = self.sketch is not None and self.layout is not None
        if options.structure in (None, self.has_structure) or is_optional:
            return None
        return f"without `structure={options.structure}`"

    def feature_width(self, width: int) -> int:
        """How many of the first of a model's `width` inputs come from the user's features."""
        if self.layout is None:
            return 0 if self.has_structure else width
        return self.layout.feature_width

    def state(self) -> dict[str, Any]:
        return to_plain(self)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Schema":
        return from_plain(cls, state)


def fit_schema(raw: RawGraph, directed: bool) -> Schema:
    columns, kinds = ColumnSchema.fit(raw.attributes), fit_kinds(raw)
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


def require_same_kind(schema: Schema, raw: RawGraph) -> None:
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
        raise OtherInputs(
            f"The model was trained on {trained}, and this graph has {given}. "
            "Give the same kind of features, or train a new model."
        )
