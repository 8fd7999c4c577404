"""Dividing a graph into equal parts that keep many edges inside, and joining some into a batch."""

import numpy as np
import scipy.sparse as sp
import torch
from torch_geometric.data import Data

from aug_mae.arrays import main_axes
from aug_mae.cutting import Cutter
from aug_mae.devices import CPU
from aug_mae.features.sources.spectral import symmetric
from aug_mae.graph import Graph
from aug_mae.ops.sparse import SparseMatrix

NODES_PER_BATCH = 2**14
NODES_PER_SHORT_BATCH = 2**12  # Where an epoch is a few batches, smaller ones teach as much.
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


def parts_for(graph: Graph, batch_size: int | None, is_short: bool) -> list[np.ndarray]:
    usual = NODES_PER_SHORT_BATCH if is_short else NODES_PER_BATCH
    size = batch_size or min(usual, -(-graph.num_nodes // 4))
    count = min(PARTS_PER_BATCH * -(-graph.num_nodes // size), graph.num_nodes)
    return partition(graph.adjacency, count)


class ClusterBatches:
    """Turns the numbers of some parts into their subgraph, all of whose nodes count in the loss."""

    def __init__(self, graph: Graph, parts: list[np.ndarray], device: torch.device = CPU) -> None:
        self.cutter = Cutter(graph, device)
        self.parts = [torch.from_numpy(part).to(device) for part in parts]

    def __call__(self, parts: np.ndarray) -> Data:
        nodes = torch.cat([self.parts[part] for part in np.unique(parts)]).sort().values
        batch = self.cutter.nodes(nodes)
        self.cutter.weigh_for_cut_edges(batch, nodes)
        batch.n_id = nodes
        return batch
