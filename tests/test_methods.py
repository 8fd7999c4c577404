"""The comparison methods."""

import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader

from aug_mae import AugMAEError, methods
from aug_mae.checkpoint import read_checkpoint
from aug_mae.methods.base import restore_method
from support import assert_identical, community_graph, fit, trainer

NODE_METHODS = [methods.GraphMAE, methods.GRACE, methods.DGI, methods.BGRL, methods.CCASSG]
NODE_METHODS += [methods.MaskGAE]
GRAPH_METHODS = [methods.GraphCL, methods.InfoGraph]


def loss_of(model, batch):
    torch.manual_seed(0)
    graph = model.prepare(batch)
    if isinstance(model, methods.AugMAE):
        return model.autoencoder_terms(graph)["train/loss"].item()
    return model.loss(graph).item()


@pytest.mark.parametrize("method", [*NODE_METHODS, *GRAPH_METHODS])
def test_training_lowers_the_loss_and_the_checkpoint_restores_the_model(method, tmp_path):
    batch = community_graph().to_data()
    if method in GRAPH_METHODS:
        graphs = [community_graph(12, seed=seed).to_data() for seed in range(8)]
        batch = next(iter(DataLoader(graphs, 8)))
    model = method(16, encoder="gcn", hidden_dim=16, dropout=0.0, lr=0.01)
    before = loss_of(model, batch)
    runner = trainer(30)
    runner.fit(model, torch.utils.data.DataLoader([batch], batch_size=None))
    assert loss_of(model, batch) < before - 0.1

    runner.save_checkpoint(path := tmp_path / "model.ckpt")
    for restored in (restore_method(read_checkpoint(path)), method.load_from_checkpoint(path)):
        assert type(restored) is method
        assert_identical(restored.cpu().embed(batch), model.embed(batch))


@pytest.mark.parametrize("method", NODE_METHODS)
def test_node_methods_train_on_samples(method):
    model = method(16, hidden_dim=8)
    logged = fit(model, community_graph(), 1, mode="sampled", batch_size=59).callback_metrics
    assert logged["train/loss"].isfinite()


def test_bgrls_target_is_a_moving_average():
    model = methods.BGRL(16, hidden_dim=8, decay=0.9, lr=0.1)
    start = model.target.layers[0].weight.clone()
    fit(model, community_graph(), 1)
    expected = 0.9 * start + 0.1 * model.encoder.layers[0].weight
    torch.testing.assert_close(model.target.layers[0].weight, expected)


def test_maskgae_hides_both_directions_of_an_edge():
    model, seen = methods.MaskGAE(16, hidden_dim=8), []
    model.encoder.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[1]))
    graph = community_graph()
    model.loss(model.prepare(graph.to_data()))
    kept = seen[0].summing.to_dense().fill_diagonal_(0)
    assert torch.equal(kept, kept.T)
    assert kept.sum() / graph.adjacency.nnz == pytest.approx(0.3, abs=0.07)


@pytest.mark.parametrize("method", GRAPH_METHODS)
def test_graph_methods_refuse_one_graph(method):
    model, data = method(2, hidden_dim=8), Data(torch.ones(2, 2), torch.tensor([[0], [1]]))
    with pytest.raises(AugMAEError, match="needs a collection"):
        model.loss(model.prepare(data))
