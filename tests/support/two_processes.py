"""Run by `test_distributed`: trains on two CPU processes, which each save their weights."""

import atexit
from itertools import product
from pathlib import Path

import torch

from aug_mae import AlphaSchedule, AugMAE
from aug_mae.data.base_module import MemoryDataModule
from aug_mae.nn.hops import HopStack
from aug_mae.nn.layers import LayerOptions
from aug_mae.nn.layerwise import layerwise_forward
from aug_mae.nn.share import among_ranks
from aug_mae.nn.stack import Stack
from interrupting import SaveEachRank
from support import awkward_data, community_graph, trainer

EPOCHS, ALPHA = 2, 0.6


def build():
    torch.manual_seed(0)
    options = {"encoder": "gin", "norm": "batch", "cosine_schedule": False, "weight_decay": 0.1}
    model = AugMAE(16, hidden_dim=8, lr=0.01, generator_lr=0.01, uniformity_weight=0.5, **options)
    return model, MemoryDataModule(community_graph(), mode="sampled", batch_size=30)


def embed_in_blocks():
    """Each type of layer, on dense and on sparse features."""
    torch.manual_seed(0)
    options, found = LayerOptions(heads=2, residual=True), []
    stacks = [Stack(kind, [40, 8, 8], options) for kind in ("gat", "gcn", "gin")]
    for stack, sparse in product([*stacks, HopStack(40, 20, 20, 2, options, bypass=3)], (0, 1)):
        data, sizes = awkward_data(sparse, nodes=31), {"block_values": 80, "smoothing_steps": 2}
        weights = torch.rand(data.num_edges, dtype=torch.float64) + 0.1
        stack.double().eval()
        found.append(layerwise_forward(stack, data.x, data.edge_index, weights, **sizes))
    return found


if __name__ == "__main__":
    atexit.register(lambda: torch.distributed.is_initialized() or Path("group-ended").touch())
    callbacks = AlphaSchedule(ALPHA, ALPHA), SaveEachRank()
    trainer(EPOCHS, *callbacks, devices=2, strategy="ddp").fit(*build())
    with among_ranks():
        torch.save(embed_in_blocks(), f"share-{torch.distributed.get_rank()}.pt")
