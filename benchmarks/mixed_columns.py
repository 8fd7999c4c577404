"""A graph's words, as a text or as a matrix, beside five columns of random numbers.

One label is the graph's own, and one is made from two of the numbers. The splits and the probe are
the portfolio's, at one training seed.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch

from aug_mae.benchmark.tabulation import markdown
from aug_mae.data.base_module import MemoryDataModule
from aug_mae.features.encoding import encode
from aug_mae.features.schema import Schema
from aug_mae.graph import to_matrix
from aug_mae.ingest.raw_graph import RawGraph
from aug_mae.io.frames import from_frame
from aug_mae.io.numbers import NumberReader
from aug_mae.run.training import quieten_lightning
from portfolio import load, run, scorer_of

GRAPHS = ["wisconsin", "cora", "cora_ml", "blogcatalog"]


def with_numbers(name: str, form: str) -> tuple[RawGraph, list[np.ndarray]]:
    graph, rng = load(name).graph, np.random.default_rng(0)
    ids, words = np.arange(graph.num_nodes), sp.csr_array(to_matrix(graph.given_x))
    table = pd.DataFrame(rng.standard_normal((len(ids), 5)), columns=list("abcde"))
    made_up = pd.qcut(table.a + table.b + rng.normal(0, 0.5, len(ids)), 3, labels=False)
    if form == "text":
        rows = np.split(words.indices, words.indptr[1:-1])
        table["description"], words = [" ".join(f"w{word}" for word in row) for row in rows], None
    raw = RawGraph(*graph.edge_index.numpy(), ids, ids, matrix=words, labels=graph.labels)
    columns = NumberReader(from_frame(table, name))
    return replace(raw, attributes=columns), [graph.labels, made_up.to_numpy(copy=True)]


def measure(name: str, form: str) -> Iterator[str]:
    raw, labels = with_numbers(name, form)
    apart = MemoryDataModule(*encode(raw, None, enrich=True))
    with patch.object(Schema, "groups", {}):
        together = MemoryDataModule(*encode(raw, None, enrich=True))
    found = [run(name, data, {}, seed=0)[0].embeddings() for data in (apart, together)]
    for y in labels:
        scorer = scorer_of(name, apart.graph.replaced(y=torch.from_numpy(y)), ("val", "test"))
        ours, jointly = (100 * scorer(z)["test/accuracy"] for z in found)
        yield f"{ours:.1f} ({100 * scorer.references()['test/reference_accuracy']:.1f})"
        yield f"{jointly:.1f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=GRAPHS)
    names = parser.parse_args().graphs
    quieten_lightning()
    rows = [[f"{n}, {form}", *measure(n, form)] for n in names for form in ("text", "matrix")]
    print(markdown(["", "real label", "together", "made-up label", "the same, together"], rows))
