"""The one form of every graph in the package: a PyG `Data` with its edges sorted by target."""

import re
import warnings
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch_geometric.data import Data

from aug_mae.arrays import Examples, Matrix
from aug_mae.cutting import Cutter
from aug_mae.splits import NO_SPLIT, TEST, TRAIN, VAL, is_labelled

Level: TypeAlias = Literal["node", "graph"]

MASKS = {TRAIN: "train_mask", VAL: "val_mask", TEST: "test_mask"}
EDGE_VALUES = ("edge_weight", "edge_attr")
_DEFAULTS: dict[str, Any] = {"inductive": False, "has_own_split": False}
_DEFAULTS |= dict.fromkeys(("class_names", "ids", "output_order", "kinds", "kind_names"))
_DEFAULTS |= dict.fromkeys(("refused_edges", "further", "fingerprints", "skipped"))
_DEFAULTS |= dict.fromkeys(("timed_edges", "names", "column_sample"))
_NOT_FURTHER = re.compile(
    r"x|edge_index|edge_weight|edge_attr|batch|ptr|y|(train|val|test)_mask|edge_label(_index)?"
)

# torch says so of a batch that comes from a worker, and 2.11 even given `check_invariants`.
warnings.filterwarnings(
    "ignore", "Sparse invariant checks are implicitly", module=r"aug_mae\.|torch\.multiprocessing"
)


class Graph(Data):
    """One graph, or several side by side, with SciPy and NumPy views of its tensors.

    It has PyG's usual attributes, and never changes once it is made. With several graphs, `ptr`
    holds the first node of each, and `batch` is there if each graph is one example. `y`, the
    masks and the attributes below belong to the examples.

    Attributes:
        inductive: Whether pretraining must see the training nodes only.
        has_own_split: Whether the user's files gave the split.
        class_names: The name of each class in `y`.
        ids: The user's own name for each example.
        output_order: The examples in the order in which the user listed them.
        kinds: Each node's place in `kind_names`, if the nodes are of several kinds.
        refused_edges: The pairs (2 x n) that the user listed with a weight of 0.
        timed_edges: The source, the target and the rank in time of each row that the user listed.
        names: An Arrow column with a name for each example, which the report shows.
        column_sample: The user's own features of some nodes, by which clusters are described.
        further: The other attributes that a user's module may read, each with its owner.
        fingerprints: A row for each molecule, for the cheap reference.
        skipped: The place and the id of each row of the user's file that gave no example.
    """

    def __getattr__(self, key: str) -> Any:
        return self.get(key, _DEFAULTS[key]) if key in _DEFAULTS else super().__getattr__(key)

    @classmethod
    def from_arrays(
        cls,
        features: Matrix,
        adjacency: sp.csr_array,
        level: Level = "node",
        offsets: np.ndarray | None = None,
        labels: np.ndarray | None = None,
        split: np.ndarray | None = None,
        **attributes: Any,
    ) -> "Graph":
        """Row i of `adjacency` holds the sources of the edges into node i: booleans, or weights."""
        # PyG expects 64 bits. A huge graph keeps to 32, which halves its memory.
        edge_index = np.empty((2, adjacency.nnz), np.int64 if adjacency.nnz < 2**25 else np.int32)
        edge_index[0] = adjacency.indices
        nodes = np.arange(adjacency.shape[0], dtype=edge_index.dtype)
        edge_index[1] = np.repeat(nodes, np.diff(adjacency.indptr))
        tensors = {"edge_index": edge_index, "y": labels, **_grouping(offsets, level)}
        tensors["edge_weight"] = None if adjacency.dtype == bool else adjacency.data
        graph = cls(x=to_tensor(features), **_as_tensors(tensors), **masks_of(split), **attributes)
        graph.__dict__.update(adjacency=adjacency, first_edges=adjacency.indptr)
        if sp.issparse(features):
            graph.__dict__.update(_sparse_features=features)
        return graph

    def replaced(self, **changes: Any) -> "Graph":
        """A graph with some attributes changed, or left out if None. It shares the others."""
        graph = Graph(**{k: v for k, v in (self.to_dict() | changes).items() if v is not None})
        views = ["_sparse_features"] * ("x" not in changes)
        views += ["adjacency", "first_edges"] * (not {"edge_index", "edge_weight"} & set(changes))
        graph.__dict__.update({name: vars(self)[name] for name in views if name in vars(self)})
        return graph

    def with_edges(self, kept: np.ndarray) -> "Graph":
        values = {name: self[name][kept] for name in self.names_by_owner()[1]}
        return self.replaced(edge_index=self.edge_index[:, kept], **values)

    def with_split(self, split: np.ndarray) -> "Graph":
        return self.replaced(**masks_of(split))

    # Views. Keep no `tensor.numpy()`: sending the tensor to another process frees that memory.

    @property
    def features(self) -> Matrix:
        return to_matrix(self.x) if self.x.layout == torch.strided else self._sparse_features

    @cached_property
    def _sparse_features(self) -> sp.csr_array:
        return to_matrix(self.x)

    @cached_property
    def adjacency(self) -> sp.csr_array:
        """With no self-loops, and with parallel edges merged."""
        sources, targets = self.edge_index.numpy()
        weights = None if self.edge_weight is None else self.edge_weight.numpy()
        return build_adjacency(sources, targets, self.num_nodes, weights, undirected=False)

    @cached_property
    def first_edges(self) -> np.ndarray:
        """Where each node's incoming edges begin in `edge_index`, and where the last one's end."""
        return np.searchsorted(self.edge_index[1].numpy(), np.arange(self.num_nodes + 1))

    @cached_property
    def degrees(self) -> np.ndarray:
        """Each node's incoming weight, self-loops aside."""
        sources, targets = self.edge_index.numpy()
        counted = sources != targets
        if self.edge_weight is None:
            loops = np.bincount(targets[~counted], minlength=self.num_nodes)
            return (np.diff(self.first_edges) - loops).astype(np.float32)
        weights = counted * self.edge_weight.numpy()
        return np.bincount(targets, weights, self.num_nodes).astype(np.float32)

    @cached_property
    def split(self) -> np.ndarray | None:
        if "train_mask" not in self:
            return None
        masks = [self[name].numpy() for name in MASKS.values()]
        return np.select(masks, list(MASKS), NO_SPLIT).astype(np.int8)

    @property
    def labels(self) -> Any:
        return None if self.y is None else self.y.numpy()

    @property
    def offsets(self) -> np.ndarray | None:
        return self.ptr.numpy() if "ptr" in self else None

    @property
    def level(self) -> Level:
        return "node" if self.batch is None else "graph"

    @property
    def num_graphs(self) -> int:
        return len(self.ptr) - 1 if "ptr" in self else 1

    @property
    def num_examples(self) -> int:
        return self.num_nodes if self.level == "node" else self.num_graphs

    @property
    def has_classes(self) -> bool:
        return self.y is not None and self.y.ndim == 1 and not self.y.is_floating_point()

    @property
    def is_weighted(self) -> bool:
        return self.edge_weight is not None

    @property
    def labelled_kinds(self) -> list[str] | None:
        if self.kinds is None or self.y is None:
            return None
        return [self.kind_names[kind] for kind in np.unique(self.kinds[is_labelled(self.labels)])]

    def examples(self) -> Examples:
        ids = np.arange(self.num_examples) if self.ids is None else self.ids
        order = np.arange(self.num_examples) if self.output_order is None else self.output_order
        kinds = None if self.kinds is None else np.array(self.kind_names, object)[self.kinds]
        return Examples(ids, order, kinds)

    @property
    def graph_index(self) -> np.ndarray:
        sizes = [self.num_nodes] if self.offsets is None else np.diff(self.offsets)
        return np.repeat(np.arange(len(sizes)), sizes)

    # Parts

    def to_data(self) -> "Graph":
        """All that a model reads, and nothing else."""
        read = ("x", "edge_index", *EDGE_VALUES, "batch", "ptr", "further", *(self.further or ()))
        return self.replaced(**{name: None for name in self.to_dict() if name not in read})

    def for_pretraining(self) -> "Graph":
        return self.for_training().to_data()

    def for_training(self) -> "Graph":
        """Of an inductive set, the training nodes alone."""
        if not self.inductive:
            return self
        nodes = np.flatnonzero(self.split == TRAIN)
        offsets = None if self.offsets is None else np.unique(np.searchsorted(nodes, self.offsets))
        return self.take_nodes(nodes).replaced(**_as_tensors(_grouping(offsets, self.level)))

    def take_nodes(self, nodes: np.ndarray) -> "Graph":
        return Cutter(self).nodes(nodes)

    def like(self, **tensors: Any) -> "Graph":
        """A part of this graph."""
        return Graph(**tensors, **({"further": self.further} if self.further else {}))

    def names_by_owner(self) -> list[list[str]]:
        """The tensors with a row for each node, for each edge and for each graph, but for `x`."""
        owners = dict.fromkeys(("y", *MASKS.values()), self.level)
        owners |= dict.fromkeys(EDGE_VALUES, "edge") | (self.further or {})  # type: ignore[arg-type]
        return [
            [name for name, owner in owners.items() if owner == wanted and name in self]
            for wanted in ("node", "edge", "graph")
        ]


def further_attributes(data: Data) -> dict[str, str]:
    """Its tensors beyond the usual ones and the labels. Each is of a node, an edge or a graph."""
    if isinstance(data, Graph):
        return data.further or {}
    names = (k for k, v in data if torch.is_tensor(v) and not _NOT_FURTHER.fullmatch(k))
    return {
        name: "node" if data.is_node_attr(name) else "edge" if data.is_edge_attr(name) else "graph"
        for name in names
    }


def _grouping(offsets: np.ndarray | None, level: Level) -> dict[str, np.ndarray | None]:
    if offsets is None or level == "node":
        return {"ptr": offsets}
    return {"ptr": offsets, "batch": np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))}


def _as_tensors(arrays: dict[str, Any]) -> dict[str, Tensor]:
    return {name: torch.as_tensor(array) for name, array in arrays.items() if array is not None}


def masks_of(split: np.ndarray | None) -> dict[str, Tensor]:
    return {} if split is None else _as_tensors({n: split == code for code, n in MASKS.items()})


def build_adjacency(
    sources: np.ndarray,
    targets: np.ndarray,
    num_nodes: int,
    weights: np.ndarray | None = None,
    *,
    undirected: bool,
) -> sp.csr_array:
    """Drops self-loops and merges repeated edges, whose weights add up.

    In an undirected graph, an edge that is listed both ways takes the larger of its two weights.
    """
    values = sources != targets
    if weights is not None:
        values = (values * weights).astype(np.float32)
    index = np.int32 if max(num_nodes, 2 * len(values)) < 2**31 else np.int64
    ends = (targets.astype(index, copy=False), sources.astype(index, copy=False))
    adjacency = sp.csr_array((values, ends), shape=(num_nodes, num_nodes))
    adjacency.eliminate_zeros()
    return adjacency.maximum(adjacency.T).tocsr() if undirected else adjacency


def to_tensor(matrix: Matrix) -> Tensor:
    if isinstance(matrix, np.ndarray):
        return torch.from_numpy(matrix)
    matrix.sum_duplicates()
    entries = matrix.tocoo()
    return torch.sparse_coo_tensor(
        torch.from_numpy(np.stack(entries.coords)).long(),
        torch.from_numpy(entries.data),
        matrix.shape,
        is_coalesced=True,
        check_invariants=False,
    )


def to_matrix(x: Tensor) -> Matrix:
    x = x.detach().cpu()
    x = x.float() if x.dtype in (torch.bfloat16, torch.half) else x
    if x.layout == torch.strided:
        return x.numpy()
    entries = x.to_sparse_coo().coalesce()
    places = entries.indices().int().numpy()  # Some of scikit-learn takes no wider ones.
    return sp.csr_array((entries.values().numpy(), tuple(places)), x.shape)
