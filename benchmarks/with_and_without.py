"""The default with and without one of its parts, scored as the portfolio is, at one seed."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch

from aug_mae.data.base_module import MemoryDataModule
from aug_mae.features.encoding import encode
from aug_mae.ingest.raw_graph import RawGraph
from portfolio import run, scorer_of


def compare(
    name: str,
    ends: np.ndarray,
    labels: dict[str, np.ndarray],
    without: AbstractContextManager,
    directed: bool = False,
    **more: Any,
) -> Iterator[list[str]]:
    """For each label: ours, ours `without` the part, and the best cheap reference.

    The references try any weights both damped and as they are.
    """
    first = next(iter(labels.values()))
    ids = np.arange(len(first))
    raw = RawGraph(*ends, ids, ids, labels=first, **more)
    both = [MemoryDataModule(*encode(raw, None, enrich=True, directed=directed))]
    with without:
        both.append(MemoryDataModule(*encode(raw, None, enrich=True, directed=directed)))
    found = [run("", data, {}, seed=0)[0].embeddings() for data in both]
    for label, y in labels.items():
        graphs = [
            data.graph.replaced(y=torch.tensor(y)) for data in both[: 1 + ("weights" in more)]
        ]
        scorers = [scorer_of("", graph, ("val", "test")) for graph in graphs]
        references = (scorer.references() for scorer in scorers)
        best = max(references, key=lambda scores: scores["val/reference_accuracy"])
        scores = [*(scorers[0](z)["test/accuracy"] for z in found), best["test/reference_accuracy"]]
        yield [f"{name}, {label}".removesuffix(", "), *(f"{100 * score:.1f}" for score in scores)]


def score_collection(ours: MemoryDataModule, *others: MemoryDataModule) -> list[str]:
    """Each encoding of one collection, and then the best cheap reference of the first."""
    scorer = scorer_of("MUTAG", ours.graph, ("val", "test"))
    found = (run("MUTAG", data, {}, seed=0)[0].embeddings() for data in (ours, *others))
    scores = [scorer(z)["test/accuracy"] for z in found]
    scores.append(scorer.references()["test/reference_accuracy"])
    return [f"{100 * score:.1f}" for score in scores]
