"""Look-alikes, exactly and by the index."""

import numpy as np
import pandas as pd
import torch
from sklearn.metrics.pairwise import cosine_similarity

from aug_mae.answers import search
from support import EXAMPLES


def test_look_alikes_are_the_largest_cosines(cli):
    cli("embed", "--edges", EXAMPLES / "edges.csv", "--epochs=2", "--out=z.csv", "--similar=s.csv")
    z, found = pd.read_csv("z.csv", index_col=0), pd.read_csv("s.csv")
    assert found.columns.tolist() == ["source", "target", "rank", "score"]
    cosines = pd.DataFrame(cosine_similarity(z) - 9 * np.eye(len(z)), z.index, z.index)
    for source, own in found.groupby("source"):
        assert own["rank"].tolist() == list(range(1, 11))
        np.testing.assert_allclose(own["score"], cosines[source].nlargest(10), atol=1e-5)
        np.testing.assert_allclose(own["score"], cosines[source][own["target"]], atol=1e-5)


def test_the_index_finds_nearly_what_the_exact_search_does(monkeypatch):
    rng = np.random.default_rng(0)
    z = (rng.normal(size=(2000, 12)) @ rng.normal(size=(12, 100))).astype(np.float32)
    exact = search.similar(z, np.arange(2000), None, 10)[0]
    monkeypatch.setattr(search, "is_exact_cheaper", lambda *_: False)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    found = search.similar(z, np.arange(2000), None, 10)[0]
    assert (found[:, :, None] == exact[:, None]).any(2).mean() > 0.95

    np.testing.assert_array_equal(search.similar(z, np.arange(2000), None, 10)[0], found)


def test_the_index_serves_only_many_queries_among_many_rows():
    sizes = [(5000, 5000), (10, 10**6), (60_000, 60_000)]
    assert [search.is_exact_cheaper(*own, 256, 11) for own in sizes] == [True, True, False]
