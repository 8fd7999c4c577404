"""Collections that make each graph when it is asked for."""

import weakref

import torch
from torch.utils.data import IterableDataset
from torch_geometric.data import Data, Dataset

ALIVE = weakref.WeakValueDictionary()


def graph_at(place):
    """A path or a star. Its first feature is its place."""
    nodes = torch.arange(1, 5 + place % 3)
    edges = torch.stack([nodes, (nodes - 1) * (place % 2)])
    x = torch.tensor([place / 1000, 1.0]).repeat(len(nodes) + 1, 1)
    ALIVE[id(x)] = x
    return Data(x, torch.cat([edges, edges.flip(0)], dim=1), y=torch.tensor([place % 2]))


def places_in(batch):
    return (1000 * batch.x[batch.ptr[:-1], 0]).round().long().tolist()


class Lazy(Dataset):
    def __init__(self, size: int = 100, transform=None):
        super().__init__(transform=transform)
        self.size = size

    def len(self):
        return self.size

    def get(self, index):
        return graph_at(index)


class Iterated(IterableDataset):
    def __init__(self, size: int = 100):
        self.size = size

    def __iter__(self):
        return map(graph_at, range(self.size))
