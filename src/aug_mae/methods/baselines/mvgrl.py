"""MVGRL (Hassani and Khasahmadi, 2020).

Unlike the paper, it diffuses by a few steps of personalised PageRank in place of its dense
inverse, and so trains on a whole graph in place of windows of 2,000 nodes.
"""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from aug_mae import losses
from aug_mae.errors import InputError, require_count, require_range
from aug_mae.methods.base import Method
from aug_mae.methods.baselines.infograph import ResidualHead
from aug_mae.methods.baselines.views import nodes_against_graphs
from aug_mae.nn.layers import Layer
from aug_mae.nn.stack import Stack
from aug_mae.ops.pooling import smooth
from aug_mae.ops.rows import Features, Linear


class MVGRL(Method):
    """Each view's nodes against the other view's summary. The embedding is the views' sum.

    Args:
        in_features: Width of the node features.
        teleport: The diffusion's probability of returning to its start.
        diffusion_steps: Its length.
    """

    def __init__(
        self, in_features: int, *, teleport: float = 0.2, diffusion_steps: int = 10, **kwargs: Any
    ) -> None:
        super().__init__(in_features, **kwargs)
        require_range("teleport", teleport, 0, 1)
        require_count("diffusion_steps", diffusion_steps)
        if type(self.encoder) is not Stack:
            raise InputError("MVGRL's `encoder` must be gat, gcn, gin or mlp.")
        self.encoder: TwoViewStack = TwoViewStack(self.encoder, diffusion_steps, 1 - teleport)
        self.bilinear = Linear(self.out_features, self.out_features, bias=False)
        self.node_head, self.graph_head = (ResidualHead(self.out_features) for _ in range(2))

    def loss(self, batch: Data) -> Tensor:
        views = self.encoder.views(batch.features, batch.adjacency)
        if batch.batch is not None:
            summaries = [self.graph_head(self.readout(z, batch)) for z in reversed(views)]
            pairs = zip(map(self.node_head, views), summaries, strict=True)
            return torch.stack([nodes_against_graphs(*pair, batch.batch) for pair in pairs]).sum()
        shuffled = batch.features[torch.randperm(batch.num_nodes, device=self.device)]
        real, fake = (
            torch.stack(both)[:, : batch.num_seeds]
            for both in (views, self.encoder.views(shuffled, batch.adjacency))
        )
        directions = self.bilinear(real.mean(1).flip(0).sigmoid())[:, :, None]
        return losses.discrimination(real @ directions, fake @ directions)


class DiffusionLayer(Layer):
    """As wide as `near`, with no dropout and no edge attributes."""

    def __init__(self, near: Layer, steps: int, share: float) -> None:
        super().__init__(len(near.weight), near.width, replace(near.options, dropout=0, edge_dim=0))
        self.steps, self.share = steps, share

    def aggregate(self, messages: Tensor, adjacency: Any) -> Tensor:
        return smooth(messages, adjacency, self.steps, self.share)


class TwoViewStack(Stack):
    """A stack on the graph, beside one of the same widths on its diffusion."""

    is_layerwise = False

    def __init__(self, near: Stack, steps: int, share: float) -> None:
        nn.Module.__init__(self)
        self.in_features, self.out_features = near.in_features, near.out_features
        self.layers, self.concatenate = near.layers, near.concatenate
        far = [DiffusionLayer(layer, steps, share) for layer in near]
        self.far = nn.ModuleList(far)
        for layer in far:
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)

    def views(self, x: Features, adjacency: Any) -> list[Tensor]:
        near, outputs = super().run(x, adjacency), []
        for layer in self.far:
            outputs.append(x := layer(x, adjacency))
        return [near, self.join(outputs if self.concatenate else outputs[-1:])]

    def run(self, x: Features, adjacency: Any) -> Tensor:
        return torch.add(*self.views(x, adjacency))
