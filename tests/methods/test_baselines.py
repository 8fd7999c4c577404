"""The comparison methods."""

import networkx as nx
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from lightning.pytorch.callbacks import LambdaCallback, ModelCheckpoint, ModelPruning
from scipy.optimize import minimize
from torch.distributions import Normal, kl_divergence
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader

from aug_mae import AugMAEError, methods
from aug_mae.methods.baselines import gcc, joao, seegera, views
from aug_mae.methods.restoring import restore_method
from aug_mae.storage.checkpoint import read_checkpoint
from support import assert_identical, community_graph, fit, trainer
from support.baselines import GRAPH_METHODS, NODE_METHODS, loss_of, model_and_batch


@pytest.mark.parametrize("method", [*NODE_METHODS, *GRAPH_METHODS])
def test_training_lowers_the_loss_and_the_checkpoint_restores_the_model(method, tmp_path):
    model, batch = model_and_batch(method)
    before = loss_of(model, batch)
    runner = trainer(30)
    runner.fit(model, torch.utils.data.DataLoader([batch], batch_size=None))
    assert loss_of(model, batch) < before - 0.1

    runner.save_checkpoint(path := tmp_path / "model.ckpt")
    for restored in (restore_method(read_checkpoint(path)), method.load_from_checkpoint(path)):
        assert type(restored) is method
        assert_identical(restored.cpu().embed(batch), model.embed(batch))


@pytest.mark.parametrize("method", [*NODE_METHODS, *GRAPH_METHODS])
def test_every_pruned_weight_of_the_encoder_goes_on_training(method):
    (model, batch), stuck = model_and_batch(method), []

    def look(*_):
        pruned = {n: p for n, p in model.encoder.named_parameters() if n.endswith("weight_orig")}
        stuck.append([name for name, weight in pruned.items() if weight.grad is None])

    pruning = ModelPruning("l1_unstructured", amount=0.2)
    runner = trainer(2, pruning, LambdaCallback(on_after_backward=look))
    runner.fit(model, torch.utils.data.DataLoader([batch] * 2, batch_size=None))
    assert stuck == [[]] * 4
    assert all((p == 0).any() for p in model.encoder.parameters() if p.ndim == 2)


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


def collection(model, count=6):
    graphs = [community_graph(12, seed=seed).to_data() for seed in range(count)]
    return model.eval().prepare(next(iter(DataLoader(graphs, count))))


def pooled(z, batch):
    return torch.stack([z[batch.batch == graph].mean(0) for graph in range(batch.num_graphs)])


def test_mvgrl_adds_a_view_by_exact_personalised_pagerank():
    model = methods.MVGRL(16, encoder="gcn", num_layers=1, hidden_dim=8, diffusion_steps=80).eval()
    batch = model.prepare(community_graph().to_data())
    operator = batch.adjacency.normalised.to_dense()
    diffusion = 0.2 * torch.linalg.inv(torch.eye(120) - 0.8 * operator)
    pairs = ((operator, model.encoder.layers[0]), (diffusion, model.encoder.far[0]))
    expected = sum(own.finish(matrix @ batch.x @ own.weight + own.bias) for matrix, own in pairs)
    torch.testing.assert_close(model.embed(batch), expected, atol=1e-4, rtol=1e-4)


def test_infogcl_s_hybrid_is_info_nce_beside_nodes_against_graphs():
    model = methods.InfoGCL(16, hidden_dim=8, views=["none", "none"], contrast="hybrid")
    batch = collection(model)
    z = model.encode(batch.features, batch.adjacency)
    graphs = model.graph_head(pooled(z, batch))
    cosines = F.normalize(graphs) @ F.normalize(graphs).T
    scores, is_own = model.node_head(z) @ graphs.T, batch.batch[:, None] == torch.arange(6)
    expected = F.cross_entropy(cosines / 0.2, torch.arange(6))
    expected -= F.logsigmoid(scores[is_own]).mean() + F.logsigmoid(-scores[~is_own]).mean()
    torch.testing.assert_close(model.loss(batch), expected)


def test_a_subgraph_keeps_its_share_of_each_graph():
    batch = collection(methods.JOAO(16, hidden_dim=8))
    kept = views.augment(batch, "subgraph", 0.25)[2]
    assert torch.bincount(batch.batch[kept]).tolist() == [9] * 6


@pytest.mark.parametrize("seed", range(3))
def test_joao_projects_as_a_general_solver_does(seed):
    values = np.random.default_rng(seed).normal(0, 0.5, 7)
    constraint = {"type": "eq", "fun": lambda p: p.sum() - 1}
    best = minimize(
        lambda p: ((p - values) ** 2).sum(), values, bounds=[(0, 1)] * 7, constraints=constraint
    )
    np.testing.assert_allclose(joao.onto_simplex(torch.tensor(values)), best.x, atol=1e-4)


def test_joao_comes_to_prefer_the_harder_pairs():
    model = methods.JOAO(16, hidden_dim=8, rate=0.5, ascent_rate=0.03, dropout=0.0)
    graphs = [community_graph(12, seed=seed).to_data() for seed in range(8)]
    trainer(2).fit(model, DataLoader(graphs * 50, 8))
    shares = model.shares.view(5, 5)
    assert shares[:4, :4].mean() > 1 / 25 > shares[4, 4]


def test_joao_resumed_from_an_epoch_s_last_step_still_updates_its_distribution():
    graphs = DataLoader([community_graph(12, seed=seed).to_data() for seed in range(16)], 4)
    saver = ModelCheckpoint("saved", "{step}", save_top_k=-1, every_n_train_steps=4)
    whole, resumed = (methods.JOAO(16, hidden_dim=8) for _ in range(2))
    trainer(3, saver, enable_checkpointing=True).fit(whole, graphs)
    trainer(3).fit(resumed, graphs, ckpt_path="saved/step=4.ckpt")
    assert_identical(resumed.state_dict(), whole.state_dict())


def test_seegera_s_divergence_is_that_of_two_normals():
    means, logs = torch.randn(2, 5, 3)
    expected = kl_divergence(Normal(means, logs.exp()), Normal(0, 1)).sum(1).mean()
    torch.testing.assert_close(seegera.draw(means, logs)[1], expected)


def test_gcc_ignores_the_attributes_of_edges():
    plain, batch = model_and_batch(methods.GCC)
    model = methods.GCC(**plain.hparams | {"edge_dim": 2})
    model.load_state_dict(plain.state_dict())
    expected = plain.embed(batch)
    batch.edge_attr = torch.randn(batch.num_edges, 2)
    assert_identical(model.embed(batch), expected)


def test_gcc_s_positions_are_the_laplacian_s_eigenvectors(monkeypatch):
    monkeypatch.setattr(gcc, "EIGENVECTORS", 3)
    batch = collection(model := methods.GCC(16, hidden_dim=8), 2)
    found = gcc.structure(batch.adjacency, batch.batch, torch.zeros(24))[12:, :3]
    graph = nx.from_scipy_sparse_array(community_graph(12, seed=1).adjacency.astype(int))
    graph.add_edges_from((node, node) for node in graph)
    exact = np.linalg.eigh(nx.normalized_laplacian_matrix(graph).toarray())[1][:, :3]
    np.testing.assert_allclose(
        found @ found.T, np.inner(*[F.normalize(torch.tensor(exact))] * 2), atol=1e-4
    )
    visited = model.walk(batch, torch.tensor([0, 12]))
    assert {0, 12} < set(visited.tolist())


def test_graph2vec_counts_networkx_s_labels_and_infers_a_vector_that_lowers_its_loss():
    model = methods.Graph2vec(1, hidden_dim=8, num_layers=2)
    tree = nx.random_labeled_tree(15, seed=0)
    edges = torch.tensor(list(tree.to_directed().edges)).T
    batch = next(iter(DataLoader([Data(torch.ones(15, 1), edges)] * 2, 2)))
    shares = model.label_shares(model.prepare(batch))[0]
    nx.set_node_attributes(tree, "a", "kind")
    hashes = nx.weisfeiler_lehman_subgraph_hashes(tree, node_attr="kind", iterations=2)
    counts = np.unique([[*own, "a"] for own in hashes.values()], return_counts=True)[1]
    np.testing.assert_allclose(shares[shares > 0].sort()[0] * 45, np.sort(counts), atol=1e-4)

    def loss(vector):
        scores = model.encoder.weight @ vector
        return -(shares @ F.logsigmoid(scores) + model.encoder.noise @ F.logsigmoid(-scores))

    vector = model.embed(batch)[0]
    assert loss(vector) < min(loss(0.7 * vector), loss(1.4 * vector))
