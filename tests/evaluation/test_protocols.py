import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_validate
from sklearn.svm import SVC

from aug_mae import AugMAE, GeometryMonitor, LinearProbe, NodeDataModule
from aug_mae.data.base_module import MemoryDataModule
from aug_mae.evaluation import geometry, probe, svm
from aug_mae.evaluation.clustering import cluster, clustering_scores
from aug_mae.evaluation.links import link_scores
from aug_mae.evaluation.probe import ProbeSettings, linear_probe
from aug_mae.inference import scoring
from aug_mae.inference.embedding import embeddings
from aug_mae.methods import GraphMAE
from support import community_graph, fit, oracles, pyg_graph

TRAIN, VAL, TEST = torch.arange(900).split(300)


def noisy_classes(size=900):
    graph = community_graph(size, noise=3.0)
    return torch.from_numpy(graph.features), torch.from_numpy(graph.labels)


def test_the_probe_matches_logistic_regression():
    z, y = noisy_classes()
    scores = linear_probe(z, y, [TRAIN], VAL, TEST, ProbeSettings(0.01, 1e-4, 200))
    theirs = LogisticRegression(C=1 / (300 * 1e-4)).fit(z[TRAIN], y[TRAIN]).score(z[TEST], y[TEST])
    assert scores["test/accuracy_last_epoch"] == pytest.approx(theirs, abs=0.01)
    assert scores["test/accuracy"] == pytest.approx(theirs, abs=0.04)


def test_the_probes_micro_f1_matches_scikit_learn():
    z, _ = noisy_classes()
    y = (z[:, :4] + 3 * torch.randn(900, 4) > 1).long()
    scores = linear_probe(z, y, [TRAIN], VAL, TEST, ProbeSettings(0.02, 0, 200))
    fitted = [LogisticRegression(C=1e6).fit(z[TRAIN], column[TRAIN]) for column in y.T]
    theirs = f1_score(y[TEST], np.stack([f.predict(z[TEST]) for f in fitted], 1), average="micro")
    assert scores["test/micro_f1_last_epoch"] == pytest.approx(theirs, abs=0.01)


def test_the_probe_picks_its_epoch_by_validation_and_is_the_same_in_blocks(monkeypatch):
    z, y = noisy_classes()
    settings = ProbeSettings(epochs=30)
    whole = linear_probe(z, y, [TRAIN], VAL, VAL, settings)
    assert whole["test/accuracy"] == whole["val/accuracy"] >= whole["test/accuracy_last_epoch"]
    monkeypatch.setattr(probe, "BLOCK_ROWS", 70)
    assert linear_probe(z, y, [TRAIN], VAL, VAL, settings) == pytest.approx(whole)


def test_the_svm_gives_grid_searchs_scores():
    z, y = (part.numpy() for part in noisy_classes(90))

    def grid_search(seed):
        folds = StratifiedKFold(10, shuffle=True, random_state=seed)
        search = GridSearchCV(SVC(), {"C": [1e-3, 1e-2, 0.1, 1, 10]})
        return cross_validate(search, z, y, cv=folds, return_estimator=True)

    assert svm.svm_test_accuracy(z, y) == pytest.approx(grid_search(0)["test_score"].mean())
    inner = np.mean([search.best_score_ for search in grid_search(1)["estimator"]])
    assert svm.svm_validation_accuracy(z, y) == pytest.approx(inner)


def test_the_test_split_is_scored_once_at_the_end(monkeypatch):
    tested = []

    def spy(z, labels, train, val, test, *args, **options):
        tested.append(test is not None)
        return linear_probe(z, labels, train, val, test, *args, **options)

    monkeypatch.setattr(scoring, "linear_probe", spy)
    callback = LinearProbe(epochs=2, every_n_epochs=1, baselines=False)
    fit(AugMAE(16, hidden_dim=8), community_graph(), 3, callback)
    assert tested == [False, False, False, True]


def test_the_untrained_score_is_that_of_the_starting_weights():
    graph, scores = community_graph(noise=4.0), []
    for lr in (1e-20, 0.05):
        torch.manual_seed(0)
        fit(AugMAE(16, hidden_dim=8, lr=lr), graph, 10, callback := LinearProbe(epochs=20))
        scores.append(callback.scores)
    assert scores[1]["test/untrained_accuracy"] == scores[0]["test/accuracy"]
    assert scores[1]["test/accuracy"] != scores[0]["test/accuracy"]


def test_geometry_equals_plain_formulas():
    z, pairs = torch.randn(50, 6), np.random.default_rng(0).integers(50, size=(2, 5000))
    unit = F.normalize(z)
    alignment = (unit[pairs[0]] - unit[pairs[1]]).square().sum(1).mean()
    shares = F.normalize(torch.linalg.svdvals(z), p=1, dim=0)
    rank = (-shares * shares.log()).sum().exp()
    ours = [geometry.alignment(z, pairs), geometry.uniformity(z), geometry.effective_rank(z)]
    np.testing.assert_allclose(ours, [alignment, oracles.uniformity(z), rank], rtol=1e-4)


def test_same_label_pairs_are_drawn_evenly_from_all_such_pairs():
    first, second = geometry.same_label_pairs(np.array([1, 0, -1, 1, 0, 1, -1, 2]))
    pairs, counts = np.unique(np.sort([first, second], axis=0), axis=1, return_counts=True)
    assert pairs.T.tolist() == [[0, 3], [0, 5], [1, 4], [3, 5]]
    np.testing.assert_allclose(counts / counts.sum(), 0.25, atol=0.02)


@pytest.mark.parametrize("exponent", [1, 2, 3.5])
def test_the_theorem_holds_and_its_constant_cannot_be_raised(exponent):
    for noise in (0, 0.1, 1, 10):
        target = torch.randn(200, 3)
        first, second = (target + noise * torch.randn(200, 3) for _ in range(2))
        sides = geometry.context_bound(first, second, target, exponent)
        assert sides["reconstruction"] >= sides["bound"] - 1e-6
    # Equality: both cosines to the target are 1 for exponent 1.
    sides = geometry.context_bound(target, target, target, 1)
    assert sides["reconstruction"] == pytest.approx(sides["bound"], abs=1e-6)


def test_the_theorem_holds_through_a_graphmae_run():
    seen = []

    class Keeping(GeometryMonitor):
        def on_train_epoch_end(self, *args):
            super().on_train_epoch_end(*args)
            seen.append(self.values)

    fit(GraphMAE(16, hidden_dim=16, lr=0.02, sce_exponent=1), community_graph(), 25, Keeping(1))
    assert all(values["embed/reconstruction"] >= values["embed/bound"] > 0 for values in seen)
    assert seen[-1]["embed/reconstruction"] < seen[0]["embed/reconstruction"] - 0.2


@pytest.mark.parametrize("collapsed", [False, True])
def test_collapse_gives_one_warning(collapsed, caplog):
    graph = community_graph()
    if collapsed:
        graph.features[:] = 1
    fit(AugMAE(16, hidden_dim=8), graph, 3, GeometryMonitor(1))
    assert caplog.text.count("collapsed") == collapsed


def test_clustering_recovers_clear_classes_only():
    graph = community_graph(noise=0.1)
    found = cluster(graph.features, 3, seed=0)
    assert clustering_scores(found, graph.labels) == pytest.approx({"nmi": 1, "ari": 1})
    assert abs(clustering_scores(found, np.arange(120) // 40)["ari"]) < 0.05


def test_raw_features_in_a_sparse_tensor_are_clustered_too():
    graph, probe = pyg_graph(), LinearProbe(epochs=1, clustering=True)
    graph.x = torch.eye(16)[graph.y].to_sparse()
    scores = probe.score(GraphMAE(16, hidden_dim=8), NodeDataModule(dataset=graph))
    assert scores["test/raw_nmi"] == pytest.approx(1)


def test_embeddings_follow_a_change_of_the_smoothing():
    model = GraphMAE(16, hidden_dim=8, smoothing_steps=2)
    data = NodeDataModule(dataset=pyg_graph())
    embeddings(model, data)
    model.smoothing_share = 0.1
    torch.testing.assert_close(embeddings(model, data), model.embed(data.graph))


def test_link_scores_by_hand():
    z = np.array([[1.0, 0], [5, 0.5], [1, 1], [0, 1], [-1, 0]])
    pairs, is_edge = np.array([[0, 0, 0, 0], [1, 2, 3, 4]]), np.array([True, False, True, False])
    assert link_scores(z, pairs, is_edge) == pytest.approx({"link_auc": 0.75, "link_ap": 5 / 6})


def test_held_out_edges_are_gone_in_both_directions_before_pretraining():
    graph = community_graph()
    data = MemoryDataModule(graph, holdout_edges=0.15)
    links, (batch,) = data.held_out_links, data.train_dataloader()
    original = set(map(tuple, graph.to_data().edge_index.T.tolist()))
    removed = {way for a, b in links.pairs.T[links.is_edge].tolist() for way in ((a, b), (b, a))}
    assert set(map(tuple, batch.edge_index.T.tolist())) == original - removed
    assert len(removed & original) == pytest.approx(0.15 * len(original), abs=2)
    assert not set(map(tuple, links.pairs.T[~links.is_edge].tolist())) & original
