"""The citation graphs' public splits with no training: the main directions of smoothed features.

The weighting of the words, the smoothing and the number of directions are chosen on validation.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from aug_mae import NodeDataModule
from aug_mae.arrays import as_dense
from aug_mae.inference.fair_scoring import FairScorer
from aug_mae.ops.adjacency import Adjacency
from aug_mae.ops.lookalikes import lookalike_means
from aug_mae.ops.pooling import smooth

WEIGHTINGS, SMOOTHINGS, DIRECTIONS = ("tfidf", "rescale"), ((4, 0.8), (12, 0.9)), (16, 40, 128)


def candidates(name: str, lookalikes: int) -> Iterator[tuple[str, np.ndarray]]:
    for weighting in WEIGHTINGS:
        graph = NodeDataModule(name, **{weighting: True}).graph
        x = torch.from_numpy(as_dense(graph.features))
        adjacency = Adjacency.from_edges(graph.edge_index, graph.num_nodes)
        alike = lookalike_means(x, lookalikes) if lookalikes else None
        for steps, share in SMOOTHINGS:
            smoothed = smooth(x - x.mean(0), adjacency, steps, share, alike).numpy()
            z = PCA(max(DIRECTIONS), random_state=0).fit_transform(normalize(smoothed))
            for count in DIRECTIONS:
                yield f"{weighting}, {steps} steps, {count} directions", normalize(z[:, :count])


if __name__ == "__main__":
    for name, lookalikes in product(("Cora", "CiteSeer", "PubMed"), (0, 25)):
        graph = NodeDataModule(name).graph
        validate = FairScorer(graph, [graph.split], ("val",))
        tried = candidates(name, lookalikes)
        choice, z = max(tried, key=lambda named: validate(named[1])["val/accuracy"])
        scores = FairScorer(graph, [graph.split])(z)
        title = f"{name} with {lookalikes} look-alikes ({choice}):"
        print(title, *(f"{part} {score:.1%}" for part, score in scores.items()))
