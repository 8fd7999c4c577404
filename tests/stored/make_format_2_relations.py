"""Writes format-2-relations/. Run it with the package as of 0f06552, never with a later one."""

from pathlib import Path

import numpy as np
import pandas as pd

from aug_mae import GraphEmbedder

FOLDER, NODES = Path(__file__).parent / "format-2-relations", 80

if __name__ == "__main__":
    FOLDER.mkdir()
    rng = np.random.default_rng(0)
    edges = pd.DataFrame(rng.integers(NODES, size=(500, 2)), columns=["source", "target"])
    edges["tie"] = rng.choice(["work", "family"], len(edges))
    nodes = pd.DataFrame(rng.normal(size=(NODES, 3)).round(2), columns=["age", "height", "score"])
    nodes = nodes.rename_axis("id").reset_index()
    options = {"hidden_dim": 32, "embedding_dim": 8, "bypass_features": 0}
    embedder = GraphEmbedder(epochs=2, directed=True, edge_features=["tie"], model_options=options)
    z = embedder.fit_transform(edges, features=nodes)
    embedder.save(FOLDER / "model.ckpt")
    for name, table in {"edges": edges, "nodes": nodes, "embeddings": pd.DataFrame(z)}.items():
        table.to_csv(FOLDER / f"{name}.csv", index=False)
