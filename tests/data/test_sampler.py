import shutil
import tempfile
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from lightning.pytorch import seed_everything
from lightning.pytorch.callbacks import LambdaCallback
from torch_geometric.loader import NodeLoader
from torch_geometric.sampler import NodeSamplerInput

from aug_mae import AugMAE, AugMAEError, GraphEmbedder
from aug_mae import memory as memory_module
from aug_mae.data import base_module
from aug_mae.data.base_module import MemoryDataModule
from aug_mae.data.clusters import partition
from aug_mae.data.sampler import NeighborSampler, SampledBatches
from aug_mae.graph import Graph, build_adjacency
from aug_mae.masking import Mask
from aug_mae.methods import by_layer
from support import assert_identical, community_graph, fit, trainer


def sample(adjacency, fanouts, seeds):
    graph = Graph.from_arrays(np.ones((adjacency.shape[0], 1)), adjacency)
    return NeighborSampler(graph, fanouts).sample_from_nodes(NodeSamplerInput(None, seeds))


@pytest.mark.parametrize("seed", range(15))
def test_a_sample_has_seeds_first_and_each_expanded_node_its_share_of_real_edges(seed):
    rng = np.random.default_rng(seed)
    ends = (60 * rng.random((2, 20 * seed)) ** 2).astype(int)
    adjacency = build_adjacency(*ends, 60, undirected=False)
    fanouts = rng.integers(1, 5, 2).tolist()
    seeds = torch.randperm(60)[: seed + 1]
    out = sample(adjacency, fanouts, seeds)

    assert out.node[: len(seeds)].tolist() == seeds.tolist()
    assert len(out.node.unique()) == len(out.node)
    assert set(range(len(seeds), len(out.node))) <= set(out.row.tolist())
    edges = list(zip(out.node[out.row].tolist(), out.node[out.col].tolist(), strict=True))
    assert len(set(edges)) == len(edges)
    assert set(edges) <= set(map(tuple, ends.T.tolist()))
    allowed = np.repeat([*fanouts, 0], out.num_sampled_nodes)
    expected = np.minimum(np.diff(adjacency.indptr)[out.node.numpy()], allowed)
    assert np.bincount(out.col, minlength=len(out.node)).tolist() == expected.tolist()


def test_every_neighbour_is_equally_likely():
    hubs = np.arange(7, 4007)
    adjacency = build_adjacency(np.tile(np.arange(7), 4000), hubs.repeat(7), 4007, undirected=False)
    out = sample(adjacency, [3], torch.from_numpy(hubs))
    np.testing.assert_allclose(np.bincount(out.node[out.row]) / 4000, 3 / 7, atol=0.03)


def test_it_works_in_pygs_node_loader():
    graph = community_graph()
    data = graph.to_data()
    batches = list(NodeLoader(data, NeighborSampler(graph, [3, 2]), batch_size=50))
    assert torch.cat([b.n_id[: b.batch_size] for b in batches]).tolist() == list(range(120))
    assert all(torch.equal(batch.x, data.x[batch.n_id]) for batch in batches)


@pytest.mark.parametrize("encoder", ["gat", "gcn", "gin"])
def test_with_all_neighbours_drawn_the_seeds_get_their_full_graph_embeddings(encoder):
    graph, model = community_graph(), AugMAE(16, encoder=encoder, hidden_dim=8)
    seeds = np.array([5, 99, 17])
    sampled = model.embed(SampledBatches(graph, [100, 100])(seeds))
    torch.testing.assert_close(sampled, model.embed(graph.to_data())[seeds], atol=1e-4, rtol=1e-4)


def test_losses_count_the_seeds_only():
    model = AugMAE(16, hidden_dim=8)
    batch = model.prepare(SampledBatches(community_graph(), [3, 3])(np.arange(10)))
    context_hidden = Mask((torch.arange(batch.num_nodes) >= 10).float())
    z = torch.randn(batch.num_nodes, 8, requires_grad=True)
    assert model.reconstruction_loss(batch, context_hidden, z) == 0
    model.uniformity_loss(batch, context_hidden, z).backward()
    assert z.grad.any(1).nonzero()[:, 0].tolist() == list(range(10))


def test_a_large_graph_is_embedded_layer_by_layer(monkeypatch):
    data, model = community_graph().to_data(), AugMAE(16, hidden_dim=8)
    whole = model.embed(data)
    monkeypatch.setattr(by_layer, "BLOCK_VALUES", 100)
    monkeypatch.setattr(model, "forward", None)
    torch.testing.assert_close(model.embed(data), whole)


@pytest.mark.parametrize(("memory", "mode"), [(10**10, "full"), (10**5, "clusters")])
def test_auto_mode_follows_the_memory_and_says_which(monkeypatch, caplog, memory, mode):
    monkeypatch.setattr(base_module, "total_bytes", lambda device: memory)
    with caplog.at_level("INFO", "aug_mae"):
        runner = fit(AugMAE(16, hidden_dim=8), community_graph(), 1, mode="auto", batch_size=50)
    assert runner.num_training_batches == (1 if mode == "full" else 3)
    assert mode in caplog.text.split("Mode:")[1].split(".")[0]


@pytest.mark.parametrize("memories", [(10**10, 10**5), (10**5, 10**10)])
def test_a_run_resumed_with_other_memory_keeps_the_mode_that_auto_chose(monkeypatch, memories):
    def weights(memory, *callbacks, **resuming):
        monkeypatch.setattr(base_module, "total_bytes", lambda device: memory)
        seed_everything(0)
        data = MemoryDataModule(community_graph(), mode="auto", batch_size=50)
        trainer(2, *callbacks).fit(model := AugMAE(16, hidden_dim=8), data, **resuming)
        return model.state_dict()

    saving = LambdaCallback(on_train_epoch_end=lambda t, _: t.save_checkpoint(f"{t.current_epoch}"))
    assert_identical(weights(memories[0], saving), weights(memories[1], ckpt_path="0"))


@pytest.mark.parametrize("fanouts", [[3], [3, 2], [2, 2, 2, 2]])
@pytest.mark.parametrize(
    "options",
    [
        {"encoder": "gat", "residual": True, "drop_edge_rate": 0.2},
        {"encoder": "gcn", "concat_layers": True, "decoder": "mlp"},
        {"encoder": "gin", "norm": "layer"},
        {"encoder": "hops", "decoder": "linear", "bypass_features": 2, "visible_weight": 1.0},
        {"encoder": "hops", "decoder": "linear", "rebuild_apart": True, "visible_weight": 1.0},
    ],
)
def test_trimmed_layers_give_the_same_loss_and_gradients(options, fanouts):
    model, found = AugMAE(16, hidden_dim=12, **options).double(), []
    batch = SampledBatches(community_graph(), fanouts)(np.arange(10))
    for hop_ends in (batch.hop_ends, None):
        batch.hop_ends = hop_ends
        torch.manual_seed(0)
        loss = model.generator_loss(model.prepare(batch))
        found.append(
            [loss, *torch.autograd.grad(loss, [*model.parameters()], materialize_grads=True)]
        )
    torch.testing.assert_close(*found)


@pytest.mark.parametrize("count", [1, 4, 7, 400])
def test_the_parts_are_equal_and_hold_each_node_once(count):
    parts = partition(community_graph(400, 4).adjacency, count)
    assert sorted(np.concatenate(parts)) == list(range(400))
    assert len(parts) == count
    assert np.ptp(list(map(len, parts))) <= 1


def test_the_parts_follow_communities():
    graph = community_graph(800, 8)
    inside = sum(graph.take_nodes(part).num_edges for part in partition(graph.adjacency, 8))
    assert inside / graph.num_edges > 0.7


def test_an_epoch_of_clusters_counts_every_node_once_with_real_edges():
    graph = community_graph()
    batches = list(MemoryDataModule(graph, mode="clusters", batch_size=40).train_dataloader())
    assert sorted(torch.cat([batch.n_id for batch in batches]).tolist()) == list(range(120))
    for batch in batches:
        assert AugMAE(16, hidden_dim=8).prepare(batch).num_seeds == 40
        assert batch.num_edges == graph.adjacency[np.ix_(*[batch.n_id.numpy()] * 2)].nnz


def test_tables_on_disk_give_the_same_embeddings_and_leave_no_file(monkeypatch, tmp_path):
    graph = community_graph(600)

    def embedded():
        embedder = GraphEmbedder(epochs=2, mode="clusters")
        return embedder.fit_transform(graph.adjacency, features=graph.features)

    in_memory = embedded()
    monkeypatch.setattr(by_layer, "BLOCK_VALUES", 100)
    monkeypatch.setattr(memory_module, "MAX_TABLE_BYTES", 100)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    np.testing.assert_allclose(embedded(), in_memory, atol=1e-4)
    assert not list(tmp_path.iterdir())
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(AugMAEError, match="set TMPDIR"):
        embedded()


def test_two_ranks_share_the_parts():
    loader, found = MemoryDataModule(community_graph(), mode="clusters").train_dataloader(), []
    none = SimpleNamespace(ready=0)
    progress = SimpleNamespace(batch_progress=SimpleNamespace(current=none, total=none))
    for rank in (0, 1):
        place = {"world_size": 2, "global_rank": rank, "current_epoch": 3}
        loader.trainer = SimpleNamespace(fit_loop=SimpleNamespace(epoch_loop=progress), **place)
        found.append(torch.cat([batch.n_id for batch in loader]).tolist())
    assert abs(len(found[0]) - len(found[1])) < 10
    assert sorted(found[0] + found[1]) == list(range(120))
