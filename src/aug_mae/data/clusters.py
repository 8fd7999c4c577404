"""Dividing a graph into equal parts that keep many edges inside, and joining some into a batch."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from torch_geometric.data import Data

from aug_mae.arrays import main_axes
from aug_mae.features.sources.spectral import symmetric
from aug_mae.graph import Graph
from aug_mae.ops.sparse import SparseMatrix

NODES_PER_BATCH = 2**14
PARTS_PER_BATCH = 4
_WIDTH = 16
_STEPS = 12


def partition(adjacency: sp.csr_array, count: int) -> list[np.ndarray]:
    """Random numbers diffuse along the edges, and the nodes are then halved by where they ended.

    METIS cuts fewer edges, and takes far more time and memory on a large graph.
    """
    walk = symmetric(adjacency).astype(np.float32)
    walk.data /= np.repeat(walk.sum(1), np.diff(walk.indptr))
    places = torch.randn(walk.shape[0], _WIDTH, generator=torch.Generator().manual_seed(0))
    for _ in range(_STEPS):
        places = (SparseMatrix.from_scipy(walk) @ places).lerp_(places, 0.2)
        places -= places.mean(0)
        places /= places.norm(dim=1, keepdim=True).clamp(min=1e-20)
    return _halve(places.numpy(), np.arange(len(places)), count)


def _halve(places: np.ndarray, nodes: np.ndarray, count: int) -> list[np.ndarray]:
    if count == 1:
        return [nodes]
    own, first = places[nodes], count // 2
    cut = len(nodes) * first // count
    order = (own @ main_axes(own, 1)[1][:, 0]).argpartition(cut)
    del own
    halves = np.sort(nodes[order[:cut]]), np.sort(nodes[order[cut:]])
    return _halve(places, halves[0], first) + _halve(places, halves[1], count - first)


def parts_for(graph: Graph, batch_size: int | None) -> list[np.ndarray]:
    size = batch_size or min(NODES_PER_BATCH, -(-graph.num_nodes // 4))
    count = min(PARTS_PER_BATCH * -(-graph.num_nodes // size), graph.num_nodes)
    return partition(graph.adjacency, count)


@dataclass(eq=False)
class ClusterBatches:
    """Turns the numbers of some parts into their subgraph, all of whose nodes count in the loss."""

    graph: Graph
    parts: list[np.ndarray]

    def __call__(self, parts: np.ndarray) -> Data:
        nodes = np.sort(np.concatenate([self.parts[part] for part in np.unique(parts)]))
        batch = self.graph.take_nodes(nodes)
        batch.n_id = torch.from_numpy(nodes)
        # As in a sample, an edge stands for those that were cut beside it.
        targets = batch.edge_index[1].numpy()
        counts = self.graph.first_edges[nodes + 1] - self.graph.first_edges[nodes]
        stands_for = torch.from_numpy(counts[targets] / np.bincount(targets)[targets])
        batch.edge_weight = (stands_for * batch.get("edge_weight", 1)).float()
        return batch
