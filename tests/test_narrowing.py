"""Embeddings of fewer columns than the default's blocks have."""

import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA
from torch.nn.utils import prune

from aug_mae import AugMAE, AugMAEError, GraphEmbedder
from aug_mae.nn.principal import PrincipalDirections
from support import assert_identical, community_graph, fit, pyg_graph

NARROW = {"encoder": "hops", "hidden_dim": 24, "embedding_dim": 4, "narrowing": "principal"}


def test_the_directions_are_scikit_learn_s_of_the_counted_rows():
    rotation = torch.linalg.qr(torch.randn(12, 12)).Q
    rows = (torch.randn(400, 12) * 0.7 ** torch.arange(12) + 3) @ rotation
    is_counted = torch.rand(400) < 0.5
    rows[~is_counted] = 50
    directions, basis = PrincipalDirections(12).double(), torch.randn(12, 3).double()
    for _ in range(200):
        before = basis.clone()
        directions.observe(rows.double(), is_counted)
        directions.turn(basis)
    expected = PCA(3).fit(rows[is_counted].double()).components_
    np.testing.assert_allclose(abs(expected @ basis.numpy()), np.eye(3), atol=1e-4)
    torch.testing.assert_close(basis, before, atol=1e-4, rtol=0)


def test_batches_that_each_hold_one_community_still_show_how_communities_differ():
    directions, basis = PrincipalDirections(6), torch.randn(6, 1)
    for step in range(60):
        rows = torch.randn(100, 6)
        rows[:, 2] = 3 * (step % 2)
        directions.observe(rows, torch.ones(100, dtype=torch.bool))
        directions.turn(basis)
    assert abs(basis[2]) > 0.98


def test_with_no_row_counted_the_basis_stays_a_basis():
    directions, basis = PrincipalDirections(6), torch.randn(6, 3)
    directions.observe(torch.randn(5, 6), torch.zeros(5, dtype=torch.bool))
    directions.turn(basis)
    torch.testing.assert_close(basis.T @ basis, torch.eye(3))


@pytest.mark.parametrize(
    ("options", "batching"),
    [
        ({"decoder": "linear", "rebuild_apart": True, "visible_weight": 1.0}, {}),
        ({"decoder": "gcn", "weight_decay": 0.1}, {"mode": "sampled", "batch_size": 50}),
    ],
)
def test_a_narrow_model_trains_as_the_wide_one_and_projects_its_embeddings(options, batching):
    graph, narrow = community_graph(), AugMAE(16, **NARROW, **options)
    wide = AugMAE(16, encoder="hops", hidden_dim=24, **options)
    wide.load_state_dict(narrow.state_dict(), strict=False)
    wide.seed = narrow.seed
    for model in (narrow, wide):
        fit(model, graph, 3, seed=0, **batching)
    basis, data = narrow.encoder.mix.weight, graph.to_data()
    torch.testing.assert_close(basis.T @ basis, torch.eye(4))
    torch.testing.assert_close(narrow.embed(data), wide.embed(data) @ basis)


def test_a_narrow_default_keeps_nearly_the_variance_that_pca_would_and_is_stored(tmp_path):
    graph, embedder = pyg_graph(), GraphEmbedder(dim=4, model_options={"smoothing_steps": 0})
    z = embedder.fit_transform(graph)
    embedder.save(tmp_path / "model.ckpt")
    stored, wide = GraphEmbedder.load(tmp_path / "model.ckpt"), []
    stored.model_.encoder.mix.register_forward_pre_hook(lambda _, inputs: wide.append(inputs[0]))
    np.testing.assert_allclose(stored.transform(graph), z, atol=1e-5)
    best = PCA(4).fit(wide[-1].cpu()).explained_variance_.sum()
    assert 0.9 < z.var(0, ddof=1).sum() / best <= 1.0001


def test_a_subclass_reads_and_trains_the_narrow_rows():
    class WithAHead(AugMAE):
        def reconstruction_loss(self, graph, mask, z):
            assert z.shape[1] == self.out_features == 4
            return super().reconstruction_loss(graph, mask, z)

    learned, own = AugMAE(16, **NARROW | {"narrowing": "learned"}), WithAHead(16, **NARROW)
    own.load_state_dict(learned.state_dict())
    own.seed = learned.seed
    for model in (learned, own):
        fit(model, community_graph(), 2)
    assert_identical(own.state_dict(), learned.state_dict())


def test_a_pruned_map_still_follows_the_directions():
    model = AugMAE(16, **NARROW)
    prune.l1_unstructured(model.encoder.mix, "weight", 0.2)
    fit(model, community_graph(), 2)
    basis = model.encoder.mix.weight_orig
    torch.testing.assert_close(basis.T @ basis, torch.eye(4))


def test_an_unknown_narrowing_is_refused():
    with pytest.raises(AugMAEError, match="narrowing"):
        AugMAE(16, narrowing="pca")
