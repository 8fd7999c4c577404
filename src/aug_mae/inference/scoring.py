"""Which protocol scores which data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from aug_mae.arrays import Matrix
from aug_mae.cutting import Cutter
from aug_mae.data.base_module import GRAPHS_PER_BATCH, BaseDataModule
from aug_mae.errors import InputError
from aug_mae.evaluation import svm
from aug_mae.evaluation.clustering import cluster, clustering_scores
from aug_mae.evaluation.links import link_scores
from aug_mae.evaluation.probe import ProbeSettings, linear_probe
from aug_mae.graph import Graph, to_tensor
from aug_mae.inference.fair_scoring import FairScorer
from aug_mae.memory import require_memory
from aug_mae.ops.pooling import Pooling, pool
from aug_mae.ops.rows import as_rows
from aug_mae.splits import PARTS, TEST, TRAIN, VAL, is_known

Protocol = Literal["paper", "fair"]

_IF_TOO_FEW = "Add labels, change the split, or give the label column to `ignore`."
# Raw features come at any scale, which the probe's fixed settings would hold against them.
_RAW_ROW_LENGTHS = (1, 10)


def require_scorable(graph: Graph, protocol: Protocol, parts: tuple[str, ...]) -> None:
    if graph.labels is None:
        return
    if graph.split is not None:
        _require_parts(graph, parts)
    elif graph.has_classes:
        _require_folds(graph.labels, protocol)


def _require_parts(graph: Graph, parts: tuple[str, ...]) -> None:
    labels, split = graph.labels, graph.split
    assert labels is not None
    fewest = 2 if labels.dtype.kind == "f" else 1  # R² compares with the labels' own spread.
    for name in ("train", "val", *parts):
        if (count := np.count_nonzero(split == PARTS[name])) < fewest:
            raise InputError(
                f"The split's {name} part has too few labels for the probe ({count}, where it "
                f"needs {fewest}). {_IF_TOO_FEW}"
            )
    if graph.has_classes and not np.ptp(labels[split == TRAIN]):
        raise InputError(f"The split's train part has only one class. {_IF_TOO_FEW}")


def _require_folds(labels: np.ndarray, protocol: Protocol) -> None:
    sizes = np.sort(np.bincount(labels[labels >= 0], minlength=2))
    if sizes[-1] < svm.MIN_LARGEST_CLASS or sizes[-2] < svm.MIN_SECOND_CLASS:
        raise InputError(
            f"Scoring a collection needs {svm.MIN_LARGEST_CLASS} labelled graphs of one class and "
            f"{svm.MIN_SECOND_CLASS} of another; found {sizes[-1]} and {sizes[-2]}. "
            "Add graphs, or give the label column to `ignore`."
        )
    if protocol == "paper":
        require_memory(
            svm.svm_bytes(int(sizes.sum())),
            f"The SVM on {sizes.sum():,} graphs",
            "Give a `split` column, to be scored by a linear probe.",
        )


def pooled_features(graph: Graph, how: Pooling) -> Matrix:
    """The raw features of each example: a node's own, or those of a graph's nodes, pooled."""
    if "given_x" in graph and graph.given_x.shape[1]:
        graph = graph.replaced(x=graph.given_x)
    if graph.level == "node":
        return graph.features
    chunks = np.array_split(np.arange(graph.num_graphs), -(-graph.num_graphs // GRAPHS_PER_BATCH))
    parts = map(Cutter(graph).graphs, chunks)
    return torch.cat([pool(p.x.to_dense(), p.batch, p.num_graphs, how) for p in parts]).numpy()


@dataclass
class Scorer:
    """Every task's scores for one matrix with a row for each example."""

    data: BaseDataModule
    parts: tuple[str, ...]
    settings: ProbeSettings
    clustering: bool
    device: torch.device
    protocol: Protocol = "paper"

    @property
    def graph(self) -> Graph:
        return self.data.graph

    @cached_property
    def fair(self) -> FairScorer | None:
        if (labels := self.graph.labels) is None or self.graph.fingerprints is not None:
            return None if labels is None else FairScorer.of(self.graph, self.parts, self.data.seed)
        are_flags = labels.ndim == 2 and labels.dtype.kind != "f" and is_known(labels).all()
        if are_flags or (self.protocol == "paper" and self.graph.has_classes):
            return None
        return FairScorer.of(self.graph, self.parts, self.data.seed)

    def __call__(
        self, z: Matrix, is_raw: bool = False, with_references: bool = False
    ) -> dict[str, float]:
        scores: dict[str, float] = {}
        if self.fair is not None:
            scores |= self.fair.beside_references(z) if with_references else self.fair(z)
        elif self.graph.labels is not None:
            scores |= self.svm(z) if self.graph.split is None else self.linear(z, is_raw)
        if self.clustering:
            scores |= self.clusters(z)
        if (links := self.data.held_out_links) is not None:
            for part in self.parts:
                chosen = links.split == PARTS[part]
                found = link_scores(z, links.pairs[:, chosen], links.is_edge[chosen])
                scores |= {f"{part}/{name}": value for name, value in found.items()}
        return scores

    def svm(self, z: Matrix) -> dict[str, float]:
        assert self.graph.labels is not None
        known = self.graph.labels >= 0
        protocols = {"val": svm.svm_validation_accuracy, "test": svm.svm_test_accuracy}
        return {
            f"{p}/accuracy": protocols[p](z[known], self.graph.labels[known]) for p in self.parts
        }

    def linear(self, z: Matrix, is_raw: bool) -> dict[str, float]:
        graph = self.graph
        train, val, test = (
            torch.from_numpy(graph.split == c).nonzero()[:, 0] for c in (TRAIN, VAL, TEST)
        )
        steps = [train]
        if graph.level == "node" and graph.offsets is not None:  # A step for each batch of graphs.
            size = self.data.batch_size or GRAPHS_PER_BATCH
            batch = torch.from_numpy(graph.graph_index)[train] // size
            steps = list(train.split(batch.unique(return_counts=True)[1].tolist()))

        def probe(x: Matrix, test_rows: Tensor | None) -> dict[str, float]:
            rows = as_rows(to_tensor(x)) if sp.issparse(x) else to_tensor(x)
            labels, settings = torch.as_tensor(graph.labels), self.settings
            return linear_probe(
                rows,
                labels,
                steps,
                val,
                test_rows,
                settings,
                seed=self.data.seed,
                device=self.device,
            )

        if is_raw:
            sample = z[train[: 2**14].numpy()]
            length = float(np.sqrt((sample * sample).sum(1)).mean()) or 1
            scales = [1, *(wanted / length for wanted in _RAW_ROW_LENGTHS)]
            z = z * max(scales, key=lambda scale: max(probe(z * scale, None).values()))
        return probe(z, test if "test" in self.parts else None)

    def clusters(self, z: Matrix) -> dict[str, float]:
        labels, split = self.graph.labels, self.graph.split
        assert labels is not None
        found = cluster(z, len(np.unique(labels[labels >= 0])), self.data.seed)
        scores: dict[str, float] = {}
        for part in self.parts:
            rows = labels >= 0 if split is None else split == PARTS[part]
            named = clustering_scores(found[rows], labels[rows])
            scores |= {f"{part}/{name}": value for name, value in named.items()}
        return scores
