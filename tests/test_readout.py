"""What happens to the encoder's output on its way to being an embedding."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch_geometric.nn import APPNP
from torch_geometric.utils import remove_self_loops

from aug_mae import AugMAE, AugMAEError
from aug_mae.graph import Graph, build_adjacency
from aug_mae.inference.scoring import pooled_features
from aug_mae.nn.layerwise import layerwise_forward
from aug_mae.ops.pooling import pool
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
def test_embeddings_get_the_asked_length_after_smoothing(is_large, monkeypatch):
    data = awkward_data()
    expected = 3 * F.normalize(model_with(smoothing_steps=2).double().embed(data))
    if is_large:
        monkeypatch.setattr("aug_mae.methods.base.BLOCK_VALUES", 80)
    model = model_with(smoothing_steps=2, embedding_length=3).double()
    torch.testing.assert_close(model.embed(data), expected)


def test_smoothing_and_length_leave_pretraining_alone():
    models = [model_with(16), model_with(16, smoothing_steps=2, embedding_length=3)]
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


@pytest.mark.parametrize(("name", "value"), [("smoothing_steps", -1), ("embedding_length", 0)])
def test_a_bad_value_is_named(name, value):
    with pytest.raises(AugMAEError, match=f"{name} must be"):
        model_with(**{name: value})
