"""The citation graphs' public splits with no training: the main directions of smoothed features.

The weighting of the words, the smoothing and the number of directions are chosen on validation.
"""

from collections.abc import Iterator

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from aug_mae import NodeDataModule
from aug_mae.arrays import as_dense
from aug_mae.inference.fair_scoring import FairScorer
from aug_mae.ops.adjacency import Adjacency
from aug_mae.ops.pooling import smooth

WEIGHTINGS, SMOOTHINGS, DIRECTIONS = ("tfidf", "rescale"), ((4, 0.8), (12, 0.9)), (16, 40, 128)


def candidates(name: str) -> Iterator[tuple[str, np.ndarray]]:
    for weighting in WEIGHTINGS:
        graph = NodeDataModule(name, **{weighting: True}).graph
        x = torch.from_numpy(as_dense(graph.features))
        adjacency = Adjacency.from_edges(graph.edge_index, graph.num_nodes)
        for steps, share in SMOOTHINGS:
            smoothed = smooth(x - x.mean(0), adjacency, steps, share).numpy()
            z = PCA(max(DIRECTIONS), random_state=0).fit_transform(normalize(smoothed))
            for count in DIRECTIONS:
                yield f"{weighting}, {steps} steps, {count} directions", normalize(z[:, :count])


if __name__ == "__main__":
    for name in ("Cora", "CiteSeer", "PubMed"):
        graph = NodeDataModule(name).graph
        validate = FairScorer(graph, [graph.split], ("val",))
        choice, z = max(candidates(name), key=lambda named: validate(named[1])["val/accuracy"])
        scores = FairScorer(graph, [graph.split])(z)
        print(f"{name} ({choice}):", *(f"{part} {score:.1%}" for part, score in scores.items()))
