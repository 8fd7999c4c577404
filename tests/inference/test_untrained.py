"""The untrained control must have all that a run gets without learning."""

import numpy as np
import pytest
import torch
from torch_geometric.data import Data

from aug_mae import AugMAE, GraphDataModule, LinearProbe
from aug_mae.data.base_module import MemoryDataModule
from aug_mae.inference.embedding import embeddings
from aug_mae.inference.untrained import untrained_embeddings, weights_of
from support import assert_identical, community_graph, trainer

NO_LEARNING = {"lr": 1e-20, "adversarial": False, "dropout": 0.0}


def graphs_with_large_features():
    """Without its statistics, a BatchNorm passes the first column's size on, which drowns y."""
    ring = torch.stack([torch.arange(6), torch.arange(6).roll(1)])
    scale = torch.tensor([30.0, 3.0, 3.0])
    return [
        Data(x=(torch.randn(6, 3) + torch.tensor([5, i % 2, 0])) * scale, edge_index=ring, y=i % 2)
        for i in range(120)
    ]


def test_a_run_at_a_rate_of_nothing_gains_nothing():
    data, probe = GraphDataModule(dataset=graphs_with_large_features()), LinearProbe()
    model = AugMAE(3, encoder="gin", hidden_dim=16, norm="batch", **NO_LEARNING)
    start = weights_of(model.encoder)
    trainer(20, probe).fit(model, datamodule=data)
    trained, untrained = embeddings(model, data).numpy(), untrained_embeddings(model, data, start)
    assert np.linalg.norm(trained - untrained) < 0.1 * np.linalg.norm(trained)
    for part in ("val", "test"):
        control = probe.scores[f"{part}/untrained_accuracy"]
        assert probe.scores[f"{part}/accuracy"] == pytest.approx(control, abs=0.03)


def test_the_control_has_the_principal_directions_that_follow_no_gradient():
    data = MemoryDataModule(community_graph(nodes=1500))
    options = {"encoder": "hops", "hidden_dim": 32, "embedding_dim": 2, "narrowing": "principal"}
    model = AugMAE(16, decoder="linear", **options, **NO_LEARNING)
    untrained = untrained_embeddings(model, data)
    trainer(80).fit(model, datamodule=data)
    trained = embeddings(model, data).numpy()
    explained = untrained @ np.linalg.lstsq(untrained, trained)[0]
    assert np.linalg.norm(trained - explained) < 0.05 * np.linalg.norm(trained)


def test_scoring_the_control_leaves_the_model_as_it_was():
    data, model = MemoryDataModule(community_graph()), AugMAE(16, hidden_dim=8, norm="batch")
    start = weights_of(model.encoder)
    trainer(2).fit(model, datamodule=data)
    before = weights_of(model)
    untrained_embeddings(model, data, start)
    assert_identical(weights_of(model), before)
