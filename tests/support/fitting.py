"""One short `fit` command."""

import torch

from aug_mae import AugMAE, NodeDataModule
from support import pyg_graph

SAMPLED = {"mode": "sampled", "batch_size": 30}


def fit(runner, model=None, **options):
    torch.manual_seed(0)
    model = AugMAE(16, hidden_dim=8) if model is None else model
    runner.fit(model, datamodule=NodeDataModule(dataset=pyg_graph(noise=4.0), **options))
    return model
