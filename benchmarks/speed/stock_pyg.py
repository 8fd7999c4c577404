"""AUG-MAE as one would first write it: PyG's layers, dense features, two full passes, all pairs.

It is the baseline for speed and memory, and covers what the benchmarked recipes use.
"""

import math
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn import GATConv, GINConv
from torch_geometric.utils import add_self_loops, scatter

DROPOUT, ATTENTION_DROPOUT = 0.2, 0.1


class StockLayer(nn.Module):
    def __init__(self, inputs: int, outputs: int, options: dict[str, Any], decodes: bool) -> None:
        super().__init__()
        width = options["hidden_dim"]
        if options["encoder"] == "gat":
            heads = 1 if decodes else options["num_heads"]
            self.conv = GATConv(
                inputs, outputs // heads, heads, dropout=ATTENTION_DROPOUT, add_self_loops=False
            )
            self.finish = nn.Identity() if decodes else nn.PReLU()
        else:
            mlp = [nn.Linear(inputs, width), nn.BatchNorm1d(width), nn.PReLU()]
            self.conv = GINConv(nn.Sequential(*mlp, nn.Linear(width, outputs)))
            last = [] if decodes else [nn.BatchNorm1d(outputs), nn.PReLU()]
            self.finish = nn.Sequential(*last)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.finish(self.conv(F.dropout(x, DROPOUT, self.training), edge_index))


class StockEncoder(nn.ModuleList):
    def __init__(self, inputs: int, options: dict[str, Any]) -> None:
        widths = [inputs, *[options["hidden_dim"]] * options["num_layers"]]
        super().__init__(StockLayer(a, b, options, decodes=False) for a, b in pairwise(widths))

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        for layer in self:
            x = layer(x, edge_index)
        return x


class StockAugMAE(nn.Module):
    def __init__(self, inputs: int, options: dict[str, Any]) -> None:
        super().__init__()
        self.options, width = options, options["hidden_dim"]
        self.token = nn.Parameter(torch.zeros(1, inputs))
        self.encoder = StockEncoder(inputs, options)
        self.bridge = nn.Linear(width, width, bias=False)
        self.decoder = StockLayer(width, inputs, options, decodes=True)
        self.head = nn.Sequential(nn.Linear(width, 64, bias=False), nn.ReLU())
        autoencoder = list(self.parameters())
        self.generator, self.probability = StockEncoder(inputs, options), nn.Linear(width, 1)
        generator = [*self.generator.parameters(), *self.probability.parameters()]
        self.optimizers = [
            torch.optim.Adam(parameters, options[lr], weight_decay=options["weight_decay"])
            for parameters, lr in ((autoencoder, "lr"), (generator, "generator_lr"))
        ]

    def step(self, batch: Data, alpha: float) -> float:
        edge_index = add_self_loops(batch.edge_index, num_nodes=batch.num_nodes)[0]

        adversarial = self.probability(self.generator(batch.x, edge_index)).sigmoid()
        reconstruction, _ = self.losses(batch, edge_index, adversarial, alpha)
        penalty = self.options["ratio_weight"] / torch.sin(math.pi * adversarial.mean())
        self.descend(self.optimizers[1], penalty - reconstruction)

        with torch.no_grad():
            adversarial = self.probability(self.generator(batch.x, edge_index)).sigmoid()
        reconstruction, uniformity = self.losses(batch, edge_index, adversarial, alpha)
        loss = reconstruction + (1 - alpha) * self.options["uniformity_weight"] * uniformity
        self.descend(self.optimizers[0], loss)
        return loss.item()

    def descend(self, optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    def losses(
        self, batch: Data, edge_index: Tensor, adversarial: Tensor, alpha: float
    ) -> tuple[Tensor, Tensor]:
        x, options = batch.x, self.options
        p = ((1 - alpha) * options["mask_rate"] + alpha * adversarial).clamp(1e-6, 1 - 1e-6)
        mask = F.gumbel_softmax(torch.cat([p, 1 - p], 1).log(), hard=True)[:, :1]
        hidden = mask.detach()[:, 0] > 0.5
        replaced = torch.rand_like(p) < options["replace_rate"]
        substitutes = torch.where(replaced, x[torch.randperm(len(x))], self.token)

        z = self.encoder((1 - mask) * x + mask * substitutes, edge_index)
        rebuilt = self.decoder(self.bridge(z) * ~hidden[:, None], edge_index)
        errors = 1 - (F.normalize(rebuilt[hidden]) * F.normalize(x[hidden])).sum(1)
        weights = mask[hidden, 0]
        reconstruction = (weights * errors ** options["sce_exponent"]).sum() / weights.sum()

        if batch.batch is not None:
            z = scatter(z[~hidden], batch.batch[~hidden], reduce=options["pooling"])
        z = F.normalize(self.head(z))
        return reconstruction, (-2 * torch.cdist(z, z).square()).exp().mean().log()
