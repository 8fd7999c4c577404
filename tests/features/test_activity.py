"""A log of events as the edges, against pandas' `groupby`."""

import numpy as np
import pandas as pd
import pytest

from aug_mae import FileDataModule
from support import results

NODES = 400


def payments(seed=0):
    """Some pairs come many times. The last node pays only itself."""
    rng = np.random.default_rng(seed)
    pairs = rng.integers(NODES - 1, size=(1500, 2))
    pairs = np.vstack([np.repeat(pairs, rng.geometric(0.4, 1500), axis=0), [[NODES - 1] * 2]])
    amounts = rng.uniform(-1, 1, len(pairs))
    return pd.DataFrame(pairs, columns=["source", "target"]).assign(amount=amounts)


def load(edges, **options):
    edges.to_csv("edges.csv", index=False)
    pd.DataFrame({"id": range(NODES), "y": np.arange(NODES) % 2}).to_csv("nodes.csv", index=False)
    return FileDataModule("edges.csv", "nodes.csv", label="y", enrich=True, **options).graph


@pytest.mark.parametrize("seed", range(3))
def test_the_summaries_are_those_of_a_groupby(seed):
    edges = payments(seed)
    graph = load(edges, directed=True, edge_features=["amount"])
    amount = edges["amount"]
    edges = edges.assign(amount=(amount - amount.mean()) / amount.std(ddof=0)).query(
        "source != target"
    )
    merged = edges.groupby(["source", "target"], as_index=False).mean()
    ends = ("target", "source")
    columns = [np.log1p(edges.groupby(end).size()) for end in ends]
    columns += [merged.groupby(end)["amount"].mean() for end in ends]
    columns += [edges.groupby(end)["amount"].agg(["min", "max"]) for end in ends]
    expected = pd.concat(columns, axis=1).reindex(graph.ids.astype(int)).fillna(0)
    np.testing.assert_allclose(graph.given_tables["activity"], expected, atol=1e-4)


def test_an_undirected_log_may_list_each_row_both_ways():
    edges = payments().query("source < target")
    turned = edges.rename(columns={"source": "target", "target": "source"})
    once, twice = (
        load(pd.concat(own), edge_features=["amount"]) for own in ([edges], [turned, edges])
    )
    np.testing.assert_allclose(*(own.given_tables["activity"] for own in (once, twice)), atol=1e-4)


def test_a_label_that_counts_the_rows_is_set_beside_their_count(cli):
    (edges := payments()).to_csv("edges.csv", index=False)
    np.log1p(edges.groupby("source").size()).rename("y").to_csv("nodes.csv", index_label="id")
    files = ["--edges=edges.csv", "--nodes=nodes.csv", "--directed", "--label=y"]
    said = cli("embed", *files, "--epochs=1", "--run_dir=run", "--out=z.csv")
    assert "The best cheap reference is 'activity'" in said
    assert results("run")["test/reference_r2"] > 0.9
