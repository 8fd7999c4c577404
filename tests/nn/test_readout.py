"""What happens to the encoder's output on its way to being an embedding."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn.metrics.pairwise import cosine_similarity
from torch_geometric.data import Batch, Data
from torch_geometric.nn import APPNP
from torch_geometric.utils import remove_self_loops

from aug_mae import AugMAE, AugMAEError
from aug_mae.graph import Graph, build_adjacency
from aug_mae.inference.scoring import pooled_features
from aug_mae.methods import by_layer
from aug_mae.nn.layerwise import layerwise_forward
from aug_mae.ops.lookalikes import lookalike_means
from aug_mae.ops.pooling import pool
from aug_mae.ops.rows import as_rows
from support import assert_identical, awkward_data, community_graph, fit


def model_with(features=40, **options):
    torch.manual_seed(0)
    return AugMAE(features, hidden_dim=8, concat_layers=True, **options)


@pytest.mark.parametrize("weighted", [False, True])
def test_smoothing_equals_appnp_in_one_pass_and_in_blocks(weighted):
    data = awkward_data()
    if weighted:
        data.edge_weight = torch.rand(data.num_edges, dtype=torch.float64) + 0.1
    edges = remove_self_loops(data.edge_index, data.edge_weight)
    expected = APPNP(K=3, alpha=0.2)(model_with().double().embed(data), *edges)

    model = model_with(smoothing_steps=3).double().eval()
    torch.testing.assert_close(model.embed(data), expected)
    in_blocks = layerwise_forward(model.encoder, data.x, *edges, 80, smoothing_steps=3)
    torch.testing.assert_close(in_blocks, expected)


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("dim", [24, 16])
def test_an_own_block_is_weighed_and_not_smoothed_before_any_mixing(dim, is_large, monkeypatch):
    data = awkward_data()
    options = {"encoder": "hops", "hidden_dim": 24, "embedding_dim": dim, "bypass_features": 4}
    model = AugMAE(40, **options, smoothing_steps=3, own_weight=0.4).double().eval()
    mix, model.encoder.mix = model.encoder.mix, torch.nn.Identity()
    z, model.encoder.mix = model.encoder(data.x, data.edge_index), mix
    smoothed = APPNP(K=3, alpha=0.2)(z, remove_self_loops(data.edge_index)[0])
    expected = mix(torch.cat([0.4 * z[:, :11], smoothed[:, 11:]], 1))
    if is_large:
        monkeypatch.setattr("aug_mae.methods.by_layer.BLOCK_VALUES", 80)
    torch.testing.assert_close(model.embed(data), expected)


def test_own_weight_does_not_go_round_a_subclass_s_encode():
    class Doubled(AugMAE):
        def encode(self, x, adjacency):
            return 2 * super().encode(x, adjacency)

    data, model = awkward_data(), Doubled(40, encoder="hops", own_weight=0.4).double().eval()
    torch.testing.assert_close(model.embed(data), 2 * model.encoder(data.x, data.edge_index))


@pytest.mark.parametrize("encoder", ["hops", "gcn"])
def test_a_narrow_embedding_of_wide_layers_goes_layer_by_layer(encoder, monkeypatch):
    data = awkward_data()
    monkeypatch.setattr("aug_mae.methods.by_layer.BLOCK_VALUES", 16 * data.num_nodes)
    wide, slim = (AugMAE(40, encoder=encoder, hidden_dim=n, embedding_dim=2) for n in (64, 16))
    assert by_layer.applies(wide, data)
    assert not by_layer.applies(slim, data)


def plain_lookalike_means(x, count):
    cosines = cosine_similarity(x.numpy()).clip(min=0)
    np.fill_diagonal(cosines, 0)
    last = np.sort(cosines)[:, ::-1][:, min(count, len(x) - 1), None]
    weights = (cosines - last).clip(min=0) + 1e-3 * np.eye(len(x))
    return torch.from_numpy(weights / weights.sum(1, keepdims=True))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(("nodes", "count"), [(30, 1), (30, 5), (30, 100), (1, 3)])
def test_lookalikes_equal_a_plain_formula_in_any_blocks(nodes, count, sparse, seed, monkeypatch):
    monkeypatch.setattr("aug_mae.ops.lookalikes._BLOCK_VALUES", 1 + 300 * seed)
    x = awkward_data(sparse, seed=seed).x[:nodes]
    found = lookalike_means(as_rows(x), count).to_dense()
    torch.testing.assert_close(found, plain_lookalike_means(x, count))


def test_ties_among_lookalikes_do_not_depend_on_the_order_of_the_nodes():
    x, order = (torch.rand(60, 6) < 0.4).float(), torch.randperm(60)
    expected = lookalike_means(x, 4).to_dense()[order][:, order]
    torch.testing.assert_close(lookalike_means(x[order], 4).to_dense(), expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("is_large", [False, True])
def test_smoothing_draws_a_part_on_lookalikes(is_large, monkeypatch):
    data = awkward_data(sparse=True)
    edge_index = remove_self_loops(data.edge_index)[0]
    expected = z = model_with().double().embed(data)
    for _ in range(3):
        linked = APPNP(K=1, alpha=0)(expected, edge_index)
        alike = plain_lookalike_means(data.x, 4) @ expected
        expected = 0.2 * z + 0.8 * (0.7 * linked + 0.3 * alike)
    if is_large:
        monkeypatch.setattr("aug_mae.methods.by_layer.BLOCK_VALUES", 80)
    model = model_with(smoothing_steps=3, smoothing_lookalikes=4).double()
    torch.testing.assert_close(model.embed(data), expected)


@pytest.mark.parametrize("level", ["node", "graph"])
def test_a_graph_has_no_lookalikes_in_the_others_of_its_batch(level):
    graphs = [awkward_data(seed=seed) for seed in range(3)]
    model = model_with(smoothing_steps=2, smoothing_lookalikes=4, level=level).double()
    alone = [model.embed(Batch.from_data_list([graph])) for graph in graphs]
    torch.testing.assert_close(model.embed(Batch.from_data_list(graphs)), torch.cat(alone))


def test_too_many_nodes_for_lookalikes_are_refused_before_training(monkeypatch):
    monkeypatch.setattr("aug_mae.ops.lookalikes.MAX_NODES", 119)
    model, graph = model_with(16, smoothing_steps=2, smoothing_lookalikes=4), community_graph(120)
    with pytest.raises(AugMAEError, match=r"up to 119 nodes, and the data has 120\. Set it to 0"):
        fit(model, graph, 3)
    assert model.global_step == 0
    with pytest.raises(AugMAEError, match="up to 119 nodes"):
        model.embed(Data(x=graph.x, edge_index=graph.edge_index))


def test_lookalikes_without_smoothing_are_refused():
    with pytest.raises(AugMAEError, match="Set `smoothing_steps` too"):
        model_with(smoothing_lookalikes=4)


@pytest.mark.parametrize("is_large", [False, True])
def test_embeddings_get_the_asked_length_after_smoothing(is_large, monkeypatch):
    data = awkward_data()
    expected = 3 * F.normalize(model_with(smoothing_steps=2).double().embed(data))
    if is_large:
        monkeypatch.setattr("aug_mae.methods.by_layer.BLOCK_VALUES", 80)
    model = model_with(smoothing_steps=2, embedding_length=3).double()
    torch.testing.assert_close(model.embed(data), expected)


def test_smoothing_and_length_leave_pretraining_alone():
    readout = {"smoothing_steps": 2, "smoothing_lookalikes": 4, "embedding_length": 3}
    models = [model_with(16), model_with(16, **readout)]
    for model in models:
        fit(model, community_graph(), 3)
    assert_identical(*(dict(model.state_dict()) for model in models))


def test_sqrt_pooling_of_embeddings_and_of_raw_features():
    x = np.random.default_rng(0).normal(size=(5, 3))
    expected = np.stack([x[:4].sum(0) / 2, x[4]])
    pooled = pool(torch.from_numpy(x), torch.tensor([0, 0, 0, 0, 1]), 2, "sqrt")
    np.testing.assert_allclose(pooled, expected)
    adjacency = build_adjacency(np.array([0]), np.array([1]), 5, undirected=True)
    graph = Graph.from_arrays(x, adjacency, "graph", np.array([0, 4, 5]))
    np.testing.assert_allclose(pooled_features(graph, "sqrt"), expected)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("smoothing_steps", -1),
        ("smoothing_lookalikes", -1),
        ("embedding_length", 0),
        ("own_weight", 0),
    ],
)
def test_a_bad_value_is_named(name, value):
    with pytest.raises(AugMAEError, match=f"{name} must be"):
        model_with(**{name: value})
