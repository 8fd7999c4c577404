"""GCC (Qiu et al., 2020), trained end to end with the batch's other samples as negatives.

The paper pretrains on six large graphs of other kinds, which we do not have. This trains on the
collection itself, so it does not test transfer. As the paper does, it ignores the features of
nodes and edges.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data

from aug_mae import losses
from aug_mae.errors import InputError, require_count, require_range
from aug_mae.methods.base import Method
from aug_mae.methods.baselines.views import graph_spans, random_roots, require_collection
from aug_mae.ops.adjacency import Adjacency
from aug_mae.ops.pooling import pool, with_length

EIGENVECTORS = 16
DEGREES = 32


class GCC(Method):
    """InfoNCE between two subgraphs that random walks find around one node of each graph.

    Args:
        in_features: Width of the node features.
        restart: A walk's probability of returning to its start.
        walk_steps: Its length.
        temperature: Temperature of the softmax.
    """

    def __init__(
        self,
        in_features: int,
        *,
        restart: float = 0.8,
        walk_steps: int = 128,
        temperature: float = 0.07,
        **kwargs: Any,
    ) -> None:
        super().__init__(in_features, **kwargs)
        if not isinstance(kwargs.get("encoder", ""), str):
            raise InputError("GCC builds its own inputs, so its `encoder` must be a built-in one.")
        require_range("restart", restart, 0, 1)
        require_count("walk_steps", walk_steps)
        require_range("temperature", temperature, losses.MIN_NCE_TEMPERATURE)
        self.restart, self.walk_steps, self.temperature = restart, walk_steps, temperature

    def build_encoder(self, layer_type: Any, in_features: int) -> nn.Module:
        self.layer_options = replace(self.layer_options, edge_dim=0)
        return super().build_encoder(layer_type, EIGENVECTORS + DEGREES + 1)

    def loss(self, batch: Data) -> Tensor:
        require_collection(batch, "GCC")
        roots = random_roots(*graph_spans(batch)[1:])
        first, second = (self.embed_part(batch, self.walk(batch, roots), roots) for _ in range(2))
        return losses.info_nce(first, second, self.temperature, within_views=False)

    def walk(self, batch: Data, roots: Tensor) -> Tensor:
        """The nodes that each root's walk visits, in increasing order."""
        pattern, path = batch.adjacency.pattern, [roots]
        for draws in torch.rand(self.walk_steps, len(roots), device=self.device):
            here = torch.where(draws < self.restart, roots, path[-1])
            starts = pattern.offsets[here]
            path.append(pattern.columns[random_roots(starts, pattern.offsets[here + 1] - starts)])
        return torch.cat(path).unique()

    def embed_part(self, batch: Data, nodes: Tensor, roots: Tensor) -> Tensor:
        local = torch.full_like(batch.batch, -1)
        local[nodes] = torch.arange(len(nodes), device=self.device)
        ends = local[batch.edge_index]
        ends, index = ends[:, (ends >= 0).all(0)], batch.batch[nodes]
        edges_of = partial(Adjacency.from_edges, num_nodes=len(nodes), dtype=batch.x.dtype)
        adjacency = edges_of(ends)
        # Where eigenvalues are equal, a GPU's solver would choose other vectors than the CPU's.
        on_cpu = adjacency if ends.is_cpu else edges_of(ends.cpu())
        x = structure(on_cpu, index.cpu(), torch.isin(nodes, roots).cpu())
        z = self.encode(x.to(self.device), adjacency)
        return pool(z, index, batch.num_graphs, self.pooling)

    def forward(self, batch: Data) -> Tensor:
        """Each whole graph, with its nodes of the highest degree as the root."""
        graph = self.prepare(batch)
        index, degree = require_collection(graph, "GCC"), graph.adjacency.pattern.offsets.diff()
        is_root = degree == pool(degree[:, None], index, graph.num_graphs, "max")[index, 0]
        nodes = torch.arange(graph.num_nodes, device=self.device)
        return with_length(self.embed_part(graph, nodes, nodes[is_root]), self.embedding_length)


def structure(adjacency: Adjacency, graph_index: Tensor, is_root: Tensor) -> Tensor:
    """The Laplacian's first eigenvectors in each graph, the one-hot degree, and the root's mark."""
    matrix, pattern, vectors, start = adjacency.normalised, adjacency.pattern, [], 0
    for size in graph_index.unique_consecutive(return_counts=True)[1].tolist():
        span = slice(*pattern.offsets[[start, start + size]].tolist())
        ends = pattern.rows[span] - start, pattern.columns[span] - start
        block = matrix.values.new_zeros(size, size).index_put_(ends, matrix.values[span], True)
        own = torch.linalg.eigh((block + block.T).double()).eigenvectors.flip(1)[:, :EIGENVECTORS]
        own = own * own.pow(3).sum(0).sign()
        vectors.append(F.pad(own, (0, EIGENVECTORS - own.shape[1])).to(block.dtype))
        start += size
    degrees = F.one_hot((pattern.offsets.diff() - 1).clamp(max=DEGREES - 1), DEGREES)
    return torch.cat([F.normalize(torch.cat(vectors)), degrees, is_root[:, None]], 1)
