"""Embeddings of fewer columns than the default's blocks have."""

import copy

import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_score
from torch.nn.utils import prune
from torch_geometric.data import Data

from aug_mae import AugMAE, AugMAEError, GraphEmbedder
from aug_mae.nn.principal import PrincipalDirections
from support import assert_identical, community_graph, fit, pyg_graph

NARROW = {"encoder": "hops", "hidden_dim": 24, "embedding_dim": 4, "narrowing": "principal"}


def block_scales(variances, widths):
    by_block = np.repeat([v.mean() for v in np.split(variances, np.cumsum(widths)[:-1])], widths)
    return np.sqrt(variances.mean() / by_block)


def test_the_directions_are_scikit_learn_s_of_the_counted_rows_with_their_blocks_scaled():
    rotation = torch.linalg.qr(torch.randn(12, 12)).Q
    rows = (torch.randn(400, 12) * 0.7 ** torch.arange(12) + 3) @ rotation
    rows[:, 8:] /= 5
    is_counted = torch.rand(400) < 0.5
    rows[~is_counted] = 50
    directions, basis = PrincipalDirections([8, 4]).double(), torch.randn(12, 3).double()
    for _ in range(200):
        before = basis.clone()
        directions.observe(rows.double(), is_counted)
        directions.turn(basis)
    counted = rows[is_counted].double().numpy()
    scales = block_scales(counted.var(0), [8, 4])
    expected = PCA(3).fit(counted * scales).components_
    np.testing.assert_allclose(abs(expected / scales @ basis.numpy()), np.eye(3), atol=1e-4)
    torch.testing.assert_close(basis, before, atol=1e-4, rtol=0)


def test_batches_that_each_hold_one_community_still_show_how_communities_differ():
    directions, basis = PrincipalDirections([6]), torch.randn(6, 1)
    for step in range(60):
        rows = torch.randn(100, 6)
        rows[:, 2] = 3 * (step % 2)
        directions.observe(rows, torch.ones(100, dtype=torch.bool))
        directions.turn(basis)
    assert abs(basis[2]) > 0.98


def test_with_no_row_counted_the_basis_stays_a_basis():
    directions, basis = PrincipalDirections([4, 2]), torch.randn(6, 3)
    directions.observe(torch.randn(5, 6), torch.zeros(5, dtype=torch.bool))
    directions.turn(basis)
    torch.testing.assert_close(basis.T @ basis, torch.eye(3))


def test_a_constant_block_takes_no_direction():
    directions, basis = PrincipalDirections([4, 2]), torch.randn(6, 3)
    for _ in range(200):
        rows = torch.cat([torch.randn(100, 4), torch.full((100, 2), 0.3)], dim=1)
        directions.observe(rows, torch.ones(100, dtype=torch.bool))
        directions.turn(basis)
    assert basis[4:].abs().max() < 0.05


def test_noisy_features_do_not_crowd_out_what_the_neighbours_say():
    labels, generator = torch.arange(2000) % 4, torch.Generator().manual_seed(0)
    x = 0.15 * torch.randn(4, 32, generator=generator)[labels]
    x += torch.randn(2000, 32, generator=generator)
    sources = torch.arange(2000).repeat(8)
    targets = 4 * torch.randint(500, sources.shape, generator=generator) + labels[sources]
    graph = Data(x=x, edge_index=torch.stack([sources, targets]))
    z = GraphEmbedder(dim=8, epochs=40).fit_transform(graph)
    own, ours = (cross_val_score(LogisticRegression(), m, labels).mean() for m in (x, z))
    assert own < 0.6
    assert ours > 0.9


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
    variances = narrow.principal.products.diagonal() - narrow.principal.mean**2
    scales = block_scales(variances.numpy(), narrow.encoder.block_widths)
    unscaled = basis / torch.from_numpy(scales)[:, None]
    torch.testing.assert_close(unscaled.T @ unscaled, torch.eye(4))
    torch.testing.assert_close(narrow.embed(data), wide.embed(data) @ basis)


def test_a_narrow_default_keeps_nearly_the_variance_that_pca_would_and_is_stored(tmp_path):
    graph, embedder = pyg_graph(), GraphEmbedder(dim=4, model_options={"smoothing_steps": 0})
    z = embedder.fit_transform(graph)
    embedder.save(tmp_path / "model.ckpt")
    stored, wide = GraphEmbedder.load(tmp_path / "model.ckpt"), []
    stored.model_.encoder.mix.register_forward_pre_hook(lambda _, inputs: wide.append(inputs[0]))
    np.testing.assert_allclose(stored.transform(graph), z, atol=1e-5)
    blocks = wide[-1].cpu().numpy()
    scaled = blocks * block_scales(blocks.var(0), stored.model_.encoder.block_widths)
    kept = LinearRegression().fit(z, scaled).predict(z).var(0, ddof=1).sum()
    assert kept > 0.9 * PCA(4).fit(scaled).explained_variance_.sum()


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
    unpruned = copy.deepcopy(model)
    prune.l1_unstructured(model.encoder.mix, "weight", 0.2)
    before = model.encoder.mix.weight_orig.clone()
    for each in (model, unpruned):
        fit(each, community_graph(), 2, seed=0)
    assert not torch.allclose(model.encoder.mix.weight_orig, before)
    torch.testing.assert_close(model.encoder.mix.weight_orig, unpruned.encoder.mix.weight)


def test_an_unknown_narrowing_is_refused():
    with pytest.raises(AugMAEError, match="narrowing"):
        AugMAE(16, narrowing="pca")
