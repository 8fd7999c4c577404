"""Neighbour sampling with tensor operations, behind PyG's sampler interface."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.sampler import BaseSampler, NodeSamplerInput, SamplerOutput

from aug_mae.cutting import Cutter
from aug_mae.devices import CPU
from aug_mae.graph import Graph
from aug_mae.ops.sparse import Pattern


class NeighborSampler(BaseSampler):
    """Draws up to `fanouts[hop]` incoming edges of each node, without replacement.

    The seeds come first among the nodes, and a node is expanded once, at the hop that finds it.
    The work depends on the size of the sample alone, whatever the degrees. Draws follow torch's
    global generator. `edge` in the output indexes the graph's edges.
    """

    def __init__(self, graph: Graph, fanouts: Sequence[int], device: torch.device = CPU) -> None:
        self.cutter, self.fanouts = Cutter(graph, device), fanouts

    def sample_from_nodes(self, index: NodeSamplerInput, **kwargs: Any) -> SamplerOutput:
        pattern, device = self.cutter.edges, self.cutter.device
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        found, sources, targets, edges = [index.node.long().to(device)], [], [], []
        with self.cutter.numbering() as local:
            local[found[0]] = torch.arange(total := len(found[0]), device=device)
            for fanout in self.fanouts:
                owners, entries = _draw_entries(pattern, found[-1], fanout, rng)
                targets.append(total - len(found[-1]) + owners)
                neighbours = pattern.columns.index_select(0, entries).long()
                found.append(neighbours.masked_select(local[neighbours] < 0).unique())
                local[found[-1]] = torch.arange(
                    total, total := total + len(found[-1]), device=device
                )
                sources.append(local[neighbours])
                edges.append(entries)
            local.index_fill_(0, nodes := torch.cat(found), -1)
        return SamplerOutput(
            nodes,
            *map(torch.cat, (sources, targets, edges)),
            num_sampled_nodes=[len(hop) for hop in found],
            num_sampled_edges=[len(hop) for hop in edges],
            metadata=(index.input_id, index.time),
        )

    def sample_from_edges(self, *args: Any, **kwargs: Any) -> SamplerOutput:
        raise NotImplementedError("This sampler starts from nodes. Use it in a NodeLoader.")


def _draw_entries(
    pattern: Pattern, rows: Tensor, fanout: int, rng: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """Up to `fanout` distinct entries of each of the rows, after each one's place in `rows`."""
    starts = pattern.offsets[rows]
    degrees = pattern.offsets[rows + 1] - starts
    few, many = (flags.nonzero().squeeze(1) for flags in (degrees <= fanout, degrees > fanout))
    # Floyd's algorithm, for all rows at once.
    turns = torch.arange(fanout if len(many) else 0, device=rows.device)
    lasts = degrees[many] - fanout + turns[:, None]
    # The host draws the numbers, so that a seed gives the same sample on every device.
    picks = torch.from_numpy(rng.integers(lasts.cpu().numpy() + 1)).to(rows.device)
    for turn in range(1, len(picks)):
        picks[turn] = torch.where((picks[:turn] == picks[turn]).any(0), lasts[turn], picks[turn])
    whole, entries = pattern.select(rows[few])
    owners = torch.cat([few[whole.rows], many.repeat(len(picks))])
    return owners, torch.cat([entries, (starts[many] + picks).flatten()])


class SampledBatches:
    """Turns seed nodes into a batch whose `batch_size` first nodes are the seeds."""

    def __init__(self, graph: Graph, fanouts: Sequence[int], device: torch.device = CPU) -> None:
        self.sampler = NeighborSampler(graph, fanouts, device)
        self.degree = torch.tensor(graph.degrees).to(device)

    def __call__(self, seeds: np.ndarray) -> Data:
        sample = self.sampler.sample_from_nodes(NodeSamplerInput(None, torch.from_numpy(seeds)))
        batch = self.sampler.cutter.part(sample.node, sample.edge, sample.row, sample.col)
        self.sampler.cutter.weigh_for_cut_edges(batch, sample.node)
        batch.full_degree = self.degree[sample.node]
        batch.n_id, batch.batch_size = sample.node, len(seeds)
        batch.hop_ends = np.cumsum(sample.num_sampled_nodes).tolist()
        return batch
