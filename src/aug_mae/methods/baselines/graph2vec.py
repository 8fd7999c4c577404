"""Graph2vec (Narayanan et al., 2017): doc2vec over each graph's Weisfeiler-Lehman labels.

Unlike the paper, it hashes the labels into a fixed vocabulary, and keeps no vector for each graph.
It infers that from the labels' vectors, as doc2vec does for a new document, so that it can embed
new graphs. The loss is negative sampling's expected value.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data

from aug_mae.errors import InputError
from aug_mae.methods.base import Method
from aug_mae.methods.baselines.views import require_collection
from aug_mae.ops.pooling import with_length
from aug_mae.ops.rows import to_dense

VOCABULARY = 4096
NEGATIVES = 5
INFERENCE_STEPS = 10
_PRIME = 2**31 - 1


class Graph2vec(Method):
    """Reads `hidden_dim` as the width, and `num_layers` as the rounds of relabelling.

    doc2vec takes a step for each word, so a long document's vector moves further. A `pooling` of
    `sqrt` or `sum` lengthens a large graph's vector likewise.
    """

    def __init__(self, in_features: int, **kwargs: Any) -> None:
        if not isinstance(kwargs.get("encoder", ""), str):
            raise InputError("Graph2vec has no `encoder`. Leave it out.")
        super().__init__(in_features, **kwargs)
        self.encoder: LabelVectors = LabelVectors(self.out_features)

    def loss(self, batch: Data) -> Tensor:
        shares = self.label_shares(batch)
        self.encoder.counts += shares.sum(0)
        vectors = self.encoder(shares).detach()
        scores = vectors @ self.encoder.weight.T
        terms = shares * F.softplus(-scores) + self.encoder.noise * F.softplus(scores)
        return terms.sum(1).mean()

    def forward(self, batch: Data) -> Tensor:
        graph = self.prepare(batch)
        vectors = self.encoder(self.label_shares(graph))
        return with_length(
            vectors * self.readout(vectors.new_ones(graph.num_nodes, 1), graph),
            self.embedding_length,
        )

    def label_shares(self, batch: Data) -> Tensor:
        index, edges = require_collection(batch, "Graph2vec"), batch.adjacency
        labels = [_hashed(to_dense(batch.features).argmax(1))]
        for _ in range(self.hparams["num_layers"]):
            messages = _hashed(labels[-1])[edges.pattern.columns] * ~edges.is_loop
            labels.append(_hashed(labels[-1].index_add(0, edges.pattern.rows, messages)))
        cells = (index * VOCABULARY + torch.stack(labels) % VOCABULARY).flatten()
        counts = torch.bincount(cells, minlength=batch.num_graphs * VOCABULARY)
        return F.normalize(counts.view(-1, VOCABULARY).to(self.encoder.weight.dtype), 1)


class LabelVectors(nn.Module):
    """From each graph's shares of the labels to its vector, by gradient steps on the loss."""

    counts: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(VOCABULARY, width) / width**0.5)
        self.register_buffer("counts", torch.full((VOCABULARY,), 1e-6))

    @property
    def noise(self) -> Tensor:
        """How often each label is drawn as a negative, for each true one."""
        return NEGATIVES * F.normalize(self.counts**0.75, 1, 0)

    def forward(self, shares: Tensor) -> Tensor:
        vectors = shares.new_zeros(len(shares), self.weight.shape[1])
        # The negatives' curvature is the same for every graph, and makes the steps near Newton's.
        curvature = self.weight.T @ (self.weight * self.noise[:, None]) / 4
        curvature += torch.eye(len(curvature), device=shares.device) * curvature.trace() / 50
        step = torch.linalg.inv(curvature.float()).to(shares.dtype)
        for _ in range(INFERENCE_STEPS):
            beliefs = (vectors @ self.weight.T).sigmoid()
            vectors = vectors + (shares * (1 - beliefs) - self.noise * beliefs) @ self.weight @ step
        return vectors


def _hashed(values: Tensor) -> Tensor:
    values = (values % _PRIME * 1_103_515_245 + 12_345) % _PRIME
    return (values ^ (values >> 15)) * 1_597_334_677 % _PRIME
