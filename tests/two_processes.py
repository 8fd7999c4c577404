"""Run by `test_distributed`: trains on two CPU processes, which each save their weights."""

import torch

from aug_mae import AlphaSchedule, AugMAE
from aug_mae.data.base_module import MemoryDataModule
from interrupting import SaveEachRank
from support import community_graph, trainer

EPOCHS, ALPHA = 2, 0.6


def build():
    torch.manual_seed(0)
    options = {"encoder": "gin", "norm": "batch", "cosine_schedule": False, "weight_decay": 0.1}
    model = AugMAE(16, hidden_dim=8, lr=0.01, generator_lr=0.01, uniformity_weight=0.5, **options)
    return model, MemoryDataModule(community_graph(), mode="sampled", batch_size=30)


if __name__ == "__main__":
    callbacks = AlphaSchedule(ALPHA, ALPHA), SaveEachRank()
    trainer(EPOCHS, *callbacks, devices=2, strategy="ddp").fit(*build())
