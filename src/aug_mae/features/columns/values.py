"""Blocks of features: those of each kind of node, and those of the edges."""

import logging
from dataclasses import dataclass, field

import numpy as np
import scipy.sparse as sp

from aug_mae.arrays import Matrix, as_dense, one_hot
from aug_mae.errors import InputError
from aug_mae.features.columns.drift import require_like_training
from aug_mae.features.columns.scaling import Scaling
from aug_mae.features.columns.table import ColumnSchema
from aug_mae.features.reducers import group_of
from aug_mae.ingest.raw_graph import RawGraph, Values
from aug_mae.io.table import listed
from aug_mae.memory import require_memory
from aug_mae.ops.rows import MAX_SPARSE_DENSITY

log = logging.getLogger(__name__)

MAX_EDGE_FEATURES = 2000


@dataclass(frozen=True, eq=False)
class ValueSchema:
    columns: ColumnSchema = field(default_factory=ColumnSchema)
    matrix: Scaling | None = None

    @classmethod
    def fit(cls, values: Values) -> "ValueSchema":
        scaling = None if values.matrix is None else Scaling.fit(values.matrix)
        return cls(ColumnSchema.fit(values.attributes), scaling)

    @property
    def sources(self) -> list[str]:
        """For each feature, the column that it comes from."""
        names = [name for name, width in self.columns.widths.items() for _ in range(width)]
        return names + [f"x{i}" for i in range(len(self.matrix.center) if self.matrix else 0)]

    @property
    def groups(self) -> list[str]:
        width = len(self.matrix.center) if self.matrix else 0
        return self.columns.groups + [group_of(width, "matrix")] * width

    def __call__(self, values: Values, what: str) -> list[Matrix]:
        blocks = self.columns(values.attributes)
        if self.matrix is None:
            return blocks
        if values.matrix is None or values.matrix.shape[1] != len(self.matrix.center):
            raise InputError(
                f"The model was trained on {len(self.matrix.center)} features for {what}, and "
                "this graph has others. Give the same, or train a new model."
            )
        require_like_training(self.matrix, values.matrix, f"the features of {what}")
        return [*blocks, self.matrix(values.matrix)]


def fit_kinds(raw: RawGraph) -> dict[str, ValueSchema]:
    schemas = {}
    for kind, (name, values) in enumerate(raw.by_kind.items()):
        log.info("Kind %r: %s nodes.", name, f"{np.count_nonzero(raw.kinds == kind):,}")
        schemas[name] = ValueSchema.fit(values)
    return schemas


def kind_blocks(
    schemas: dict[str, ValueSchema], raw: RawGraph, is_bipartite: bool
) -> tuple[list[Matrix], sp.csr_array]:
    """Each kind's features in columns of its own, and each node's kind, one-hot."""
    assert raw.kinds is not None
    names = list(schemas if is_bipartite else raw.by_kind)  # Sides go by their place.
    if new := [name for name in names if name not in schemas]:
        raise InputError(
            f"The model knows the kinds {listed(schemas, 8)}, and not {listed(new)}. "
            "Name them as in training, or train a new model."
        )
    given, blocks = dict(zip(names, raw.by_kind.values(), strict=True)), []
    for name, schema in schemas.items():
        if name not in given:
            blocks.append(sp.csr_array((raw.num_nodes, len(schema.sources)), dtype=np.float32))
        elif own := schema(given[name], f"the kind {name!r}"):
            is_member = raw.kinds == names.index(name)
            places = one_hot(np.where(is_member, is_member.cumsum() - 1, -1), is_member.sum())
            blocks.append(places @ joined(own))
    codes = np.array([list(schemas).index(name) for name in names])[raw.kinds]
    return [block for block in blocks if block.shape[1]], one_hot(codes, len(schemas))


def fit_edges(values: Values | None) -> ValueSchema | None:
    if values is None:
        return None
    log.info("Edge attributes:")
    schema = ValueSchema.fit(values)
    if len(schema.sources) > MAX_EDGE_FEATURES:
        raise InputError(
            f"The edges have {len(schema.sources):,} features, and the limit is "
            f"{MAX_EDGE_FEATURES:,}. Group their categories, or name fewer `edge_features`."
        )
    asked = [] if values.attributes is None else values.attributes.table.names
    if unused := [name for name in asked if name not in schema.columns.names]:
        log.warning("`edge_features` %s tell no edges apart, and are left out.", listed(unused))
    return schema if schema.sources else None


def incident_means(attributes: np.ndarray, adjacency: sp.csr_array) -> np.ndarray:
    """For each node, the mean of the attributes of the edges into it."""
    counts = np.diff(adjacency.indptr)
    shares = np.repeat(1 / counts.clip(1), counts).astype(np.float32)
    members = shares, np.arange(adjacency.nnz), adjacency.indptr
    return sp.csr_array(members, (len(counts), adjacency.nnz)) @ attributes


def outgoing_means(attributes: np.ndarray, adjacency: sp.csr_array) -> np.ndarray:
    """For each node, the mean of the attributes of the edges out of it."""
    members = one_hot(adjacency.indices, adjacency.shape[0]).T
    return members @ attributes / members.sum(1).clip(1)[:, None]


def means_each_way(
    attributes: np.ndarray, adjacency: sp.csr_array, is_directed: bool
) -> list[np.ndarray]:
    """Over a node's incoming edges and, if they differ, over its outgoing ones."""
    ways = (incident_means, outgoing_means)[: 1 + is_directed]
    return [means(attributes, adjacency) for means in ways]


def joined(blocks: list[Matrix]) -> Matrix:
    """Side by side, dense or sparse as the layers would want it."""
    if len(blocks) == 1 and isinstance(blocks[0], np.ndarray):
        return blocks[0]
    height, width = blocks[0].shape[0], sum(block.shape[1] for block in blocks)
    stored = sum(block.size for block in blocks)
    require_memory(
        min(12 * height * width, 120 * stored),
        f"Encoding {width:,} features for {height:,} rows",
        "Give columns to `ignore`, or use part of the graph.",
    )
    if stored <= MAX_SPARSE_DENSITY * height * width:
        return sp.hstack([sp.csr_array(block) for block in blocks], format="csr")
    return np.hstack(list(map(as_dense, blocks)))
