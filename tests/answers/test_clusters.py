"""Clusters, and what is said of them."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from aug_mae import GraphEmbedder
from support import community_edges

GROUP = np.arange(400) % 4
EDGES = pd.DataFrame(np.transpose(community_edges(400, 4)), columns=["source", "target"])
RNG = np.random.default_rng(0)
NODES = pd.DataFrame(
    {
        "price": RNG.normal(np.array([4, 0, -4, 0])[GROUP]),
        "noise": RNG.normal(size=400),
        "town": np.where(GROUP == 1, "rome", RNG.choice(["oslo", "bern"], 400)),
        "genres": np.where(GROUP == 3, "jazz|", "")
        + RNG.choice(["pop|folk", "rock|pop", "folk"], 400),
    }
)


def test_the_groups_are_found_and_each_is_named_by_its_own_columns(cli):
    EDGES.to_csv("edges.csv", index=False)
    NODES.to_csv("nodes.csv", index_label="id")
    printed = cli(
        "embed",
        "--edges=edges.csv",
        "--nodes=nodes.csv",
        "--out=z.csv",
        "--epochs=5",
        "--clusters=c.csv",
    )
    found = pd.read_csv("c.csv")
    assert found.columns.tolist() == ["id", "cluster"]
    assert adjusted_rand_score(GROUP, found["cluster"]) > 0.95
    lines = dict(re.findall(r"(?m)^ +(\d): (.*)", printed))
    for node, trait in enumerate(["high price", "town is rome", "low price", "genres has jazz"]):
        cluster = found["cluster"][node]
        assert lines[str(cluster)].startswith(
            f"{(found['cluster'] == cluster).sum()} rows. {trait}"
        )
    assert not any("noise" in line for line in lines.values())


@pytest.mark.parametrize("count", [1, 7])
def test_the_user_may_give_their_number(count):
    embedder = GraphEmbedder(epochs=1).fit(EDGES)
    sizes = embedder.clusters(count)["cluster"].value_counts().sort_index()
    assert (
        sizes.tolist() == sorted(sizes, reverse=True) == embedder.cluster_summary_["size"].tolist()
    )
    assert len(sizes) == count


def test_too_many_are_refused_before_training(cli):
    EDGES.to_csv("edges.csv", index=False)
    command = ["embed", "--edges=edges.csv", "--out=z.csv", "--num_clusters=401"]
    assert "Lower --num_clusters" in cli.error(*command, "--clusters=c.csv")
    assert "Add that" in cli.error(*command)
