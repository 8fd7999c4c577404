"""A classifier on the embeddings of nine tenths of a graph, once the model has seen all of it."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.linear_model import LogisticRegression

from aug_mae import GraphEmbedder
from benchmarks.quality.graphs import files_of

if __name__ == "__main__":
    files = files_of("cora_ml")
    edges = pd.read_csv(files["edges"])
    nodes = pd.read_csv(files["nodes"][0])
    x = sp.load_npz(files["features"])
    draws, labels = np.random.default_rng(0).random(len(nodes)), nodes["label"]
    is_old, is_train, is_test = draws < 0.9, draws < 0.2, draws > 0.5
    early = edges[edges.iloc[:, :2].isin(set(nodes["id"][is_old])).all(axis=1)]
    first = GraphEmbedder()
    # The later nodes are there from the start, with no edge, so that all tables have the same rows.
    z = first.fit_transform(early, features=x)
    classifier = LogisticRegression(max_iter=1000).fit(z[is_train], labels[is_train])
    with tempfile.TemporaryDirectory() as folder:
        first.save(path := Path(folder, "model.ckpt"))
        later = {
            "the stored model": first.transform(edges, features=x),
            "a warm start": GraphEmbedder(warm_start=path, random_state=1).fit_transform(
                edges, features=x
            ),
            "a fresh fit": GraphEmbedder(random_state=1).fit_transform(edges, features=x),
        }
    for name, z in later.items():
        print(f"{name}: {classifier.score(z[is_test], labels[is_test]):.1%}")
