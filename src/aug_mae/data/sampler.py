"""Neighbour sampling in NumPy, behind PyG's sampler interface."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.sampler import BaseSampler, NodeSamplerInput, SamplerOutput

from aug_mae.arrays import concatenated_ranges
from aug_mae.graph import Graph


class NeighborSampler(BaseSampler):
    """Draws up to `fanouts[hop]` incoming edges of each node, without replacement.

    The seeds come first among the nodes, and a node is expanded once, at the hop that finds it.
    The work depends on the size of the sample alone, whatever the degrees. Draws follow torch's
    global generator. `edge` in the output indexes the graph's edges.
    """

    def __init__(self, graph: Graph, fanouts: Sequence[int]) -> None:
        self.sources, self.first_edges = graph.edge_index[0], graph.first_edges
        self.fanouts = fanouts
        self._local = np.full(graph.num_nodes, -1, np.int64)

    def sample_from_nodes(self, index: NodeSamplerInput, **kwargs: Any) -> SamplerOutput:
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        offsets, local = self.first_edges, self._local
        found = [index.node.numpy().astype(np.int64)]
        total = len(found[0])
        sources, targets, edges = [], [], []
        try:
            local[found[0]] = np.arange(total)
            for fanout in self.fanouts:
                frontier = found[-1]
                starts = offsets[frontier].astype(np.int64)
                owners, entries = _draw_entries(starts, offsets[frontier + 1] - starts, fanout, rng)
                neighbours = self.sources.numpy()[entries]
                found.append(np.unique(neighbours[local[neighbours] < 0]))
                local[found[-1]] = total + np.arange(len(found[-1]))
                sources.append(local[neighbours])
                targets.append(total - len(frontier) + owners)
                edges.append(entries)
                total += len(found[-1])
        finally:
            nodes = np.concatenate(found)
            local[nodes] = -1
        row, col, edge = (torch.from_numpy(np.concatenate(a)) for a in (sources, targets, edges))
        return SamplerOutput(
            torch.from_numpy(nodes),
            row,
            col,
            edge,
            num_sampled_nodes=[len(hop) for hop in found],
            num_sampled_edges=[len(hop) for hop in edges],
            metadata=(index.input_id, index.time),
        )

    def sample_from_edges(self, *args: Any, **kwargs: Any) -> SamplerOutput:
        raise NotImplementedError("This sampler starts from nodes. Use it in a NodeLoader.")


def _draw_entries(
    starts: np.ndarray, degrees: np.ndarray, fanout: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `fanout` distinct entries of each row, and the row of each."""
    few, many = np.flatnonzero(degrees <= fanout), np.flatnonzero(degrees > fanout)
    # Floyd's algorithm, for all rows at once.
    picks = np.empty((fanout if len(many) else 0, len(many)), np.int64)
    for turn in range(len(picks)):
        last = degrees[many] - fanout + turn
        draw = rng.integers(last + 1)
        picks[turn] = np.where((picks[:turn] == draw).any(0), last, draw)
    owners = np.concatenate([np.repeat(few, degrees[few]), np.tile(many, len(picks))])
    whole_rows = concatenated_ranges(starts[few], degrees[few])
    return owners, np.concatenate([whole_rows, (starts[many] + picks).ravel()])


class SampledBatches:
    """Turns seed nodes into a batch whose `batch_size` first nodes are the seeds."""

    def __init__(self, graph: Graph, fanouts: Sequence[int]) -> None:
        self.graph = graph
        self.sampler = NeighborSampler(graph, fanouts)
        self.counts, self.degree = np.diff(graph.first_edges), graph.degrees

    def __call__(self, seeds: np.ndarray) -> Data:
        sample = self.sampler.sample_from_nodes(NodeSamplerInput(None, torch.from_numpy(seeds)))
        nodes, targets = sample.node.numpy(), sample.col.numpy()
        # A sampled edge stands for those left out beside it. A node then weighs its neighbours
        # against its self-loop as it does on the whole graph, where it is embedded.
        stands_for = self.counts[nodes[targets]] / np.bincount(targets)[targets]
        batch = self.graph.part(nodes, sample.edge.numpy(), sample.row.numpy(), targets)
        batch.edge_weight = (torch.from_numpy(stands_for) * batch.get("edge_weight", 1)).float()
        batch.full_degree = torch.from_numpy(self.degree[nodes])
        batch.n_id, batch.batch_size = sample.node, len(seeds)
        batch.hop_ends = np.cumsum(sample.num_sampled_nodes).tolist()
        return batch
