"""Writes format-3-walk/. Never run it again: the files stand for what users have."""

from pathlib import Path

import numpy as np
import pandas as pd

from aug_mae import GraphEmbedder
from aug_mae.features import defaults

FOLDER, NODES = Path(__file__).parent / "format-3-walk", 200

if __name__ == "__main__":
    FOLDER.mkdir()
    defaults.WALK_MIN_NODES, defaults.USUAL_EIGENVECTORS = 0, 8
    sources = np.repeat(np.arange(NODES), 2)
    targets = (sources + np.random.default_rng(0).integers(1, 5, len(sources))) % NODES
    edges = pd.DataFrame({"source": sources, "target": targets})
    embedder = GraphEmbedder(epochs=2, model_options={"hidden_dim": 8})
    z = embedder.fit_transform(edges)
    embedder.save(FOLDER / "model.ckpt")
    for name, table in {"edges": edges, "embeddings": pd.DataFrame(z)}.items():
        table.to_csv(FOLDER / f"{name}.csv", index=False)
