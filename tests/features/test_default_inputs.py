"""The default's inputs and encoder, the fair probe, and the cheap references."""

from itertools import combinations, product

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import StandardScaler, normalize
from torch_geometric.data import Data
from torch_geometric.nn import SimpleConv
from torch_geometric.utils import remove_self_loops

from aug_mae import AugMAE, AugMAEError, FileDataModule, GraphEmbedder
from aug_mae.evaluation.fair_probe import fit_probe
from aug_mae.evaluation.references import node_references
from aug_mae.features import homophily
from aug_mae.features.reducers import Reducer
from aug_mae.features.sources import degrees, rings, spectral, wl_labels
from aug_mae.graph import build_adjacency
from aug_mae.masking import Mask
from aug_mae.nn.layerwise import layerwise_forward
from support import awkward_data, community_edges, community_graph
from support.words import random_words


@pytest.mark.parametrize("aggregation", ["mean", "sum"])
def test_hops_keeps_a_node_apart_from_its_neighbours(aggregation):
    data = awkward_data()
    options = {"hidden_dim": 24, "aggregation": aggregation, "bypass_features": 4}
    encoder = AugMAE(40, encoder="hops", **options).encoder.double().eval()
    own, *hops = encoder.layers
    blocks = [own.finish(data.x[:, :36] @ own.weight + own.bias)]
    for hop in hops:
        around = SimpleConv(aggregation)(blocks[-1], remove_self_loops(data.edge_index)[0])
        blocks.append(hop.finish(around @ hop.weight + hop.bias))
    expected = torch.cat([*blocks, data.x[:, 36:]], 1)
    torch.testing.assert_close(encoder(data.x, data.edge_index), expected)
    torch.testing.assert_close(
        layerwise_forward(encoder, data.x, data.edge_index, None, 50), expected
    )
    with pytest.raises(AugMAEError, match="bypass_features"):
        AugMAE(4, encoder="hops", **options)


def rebuilt_by_hand_and_by_the_model(kept_if_visible, kept_if_hidden, **options):
    data = awkward_data()
    options |= {"hidden_dim": 24, "bypass_features": 4, "decoder": "linear"}
    model = AugMAE(40, encoder="hops", **options).double().eval()
    graph, rows = model.prepare(data), torch.arange(data.num_nodes).flip(0)[:-3]
    mask = Mask((torch.arange(data.num_nodes) % 3 == 0).double())
    z = model.encode_masked(graph, mask)
    code = torch.zeros_like(z)
    for node in range(data.num_nodes):
        kept = kept_if_hidden if node % 3 == 0 else kept_if_visible
        code[node, kept] = z[node, kept]
    return model.decoder.output(code[rows]), model.decode(graph, mask, z, rows).to_dense()


def test_rebuilt_apart_a_visible_node_reads_its_own_block_and_a_hidden_one_the_hops():
    own, hops = slice(0, 11), slice(11, 20)
    torch.testing.assert_close(*rebuilt_by_hand_and_by_the_model(own, hops, rebuild_apart=True))


@pytest.mark.parametrize("options", [{}, {"rebuild_apart": True, "embedding_dim": 16}])
def test_otherwise_a_node_is_rebuilt_from_its_whole_embedding(options):
    whole = slice(None)
    torch.testing.assert_close(*rebuilt_by_hand_and_by_the_model(whole, whole, **options))


def test_a_decoder_that_reads_neighbours_trains_the_hops_despite_rebuild_apart():
    model = AugMAE(40, encoder="hops", hidden_dim=24, decoder="gcn", rebuild_apart=True).double()
    model.autoencoder_terms(model.prepare(awkward_data()))["train/reconstruction"].backward()
    assert all(layer.weight.grad.any() for layer in model.encoder)


def test_the_quick_eigenvectors_span_the_exact_ones():
    matrix = spectral.regularised(community_graph(nodes=900, communities=6).adjacency)
    values, vectors = spectral.leading_eigenvectors(matrix, 6)
    exact_values, exact = np.linalg.eigh(matrix.toarray())
    np.testing.assert_allclose(values, exact_values[:-7:-1], atol=1e-3)
    assert np.linalg.svd(vectors.T @ exact[:, -6:])[1].min() > 0.999


@pytest.mark.parametrize("nodes", [300, 3000])
def test_nodes_with_no_edge_have_no_position_even_where_edges_are_few(nodes):
    graph = nx.gnm_random_graph(nodes, nodes // 10, seed=0)
    found = spectral.embedding(nx.to_scipy_sparse_array(graph), 32)
    assert not found[list(nx.isolates(graph))].any()
    assert found[list(max(nx.connected_components(graph), key=len))].any(1).all()


def test_positions_do_not_depend_on_the_basis_that_a_solver_gives_to_like_pieces(monkeypatch):
    pieces = [nx.complete_graph(6), *[nx.path_graph(3)] * 30]
    adjacency = nx.to_scipy_sparse_array(nx.disjoint_union_all(pieces))
    first, eigh = spectral.embedding(adjacency, 16), np.linalg.eigh

    def another_machine(matrix):
        order = np.random.default_rng(0).permutation(len(matrix))
        values, vectors = eigh(matrix[order][:, order])
        return values, vectors[order.argsort()]

    monkeypatch.setattr(np.linalg, "eigh", another_machine)
    second = spectral.embedding(adjacency, 16)
    np.testing.assert_allclose(second @ second.T, first @ first.T, atol=1e-4)
    assert len(np.unique(first.round(3) + 0, axis=0)) == len(pieces)


@pytest.mark.parametrize("seed", range(5))
def test_patterns_tell_nodes_apart_as_networkx_s_hashes_do(seed):
    graph = nx.random_labeled_tree(40, seed=seed)
    kinds = np.random.default_rng(seed).integers(2, size=40)
    nx.set_node_attributes(graph, dict(enumerate(kinds)), "kind")
    theirs = nx.weisfeiler_lehman_subgraph_hashes(graph, node_attr="kind", iterations=2)
    ours = wl_labels.refine(np.eye(2)[kinds], nx.to_scipy_sparse_array(graph), 2)[2]
    assert (
        pd.factorize(ours)[0].tolist()
        == pd.factorize(np.array([theirs[n][1] for n in graph]))[0].tolist()
    )


@pytest.mark.parametrize("seed", range(5))
def test_ring_counts_are_those_of_listing_every_walk(seed, monkeypatch):
    monkeypatch.setattr("aug_mae.arrays._BLOCK_VALUES", 2000)
    directed = nx.gnm_random_graph(14, 22, seed=seed, directed=True)
    directed.add_edges_from((0, other) for other in range(1, 11))
    graph = directed.to_undirected()
    graph.remove_edges_from(list(graph.edges([n for n, degree in graph.degree if degree > 8])))

    def meetings(node):
        walks, ends = [(None, node)], {}
        for steps in (1, 2, 3):
            walks = [(at, to) for last, at in walks for to in graph[at] if to != last]
            ends[steps] = [at for _, at in walks]
        pairs = [product(ends[1], ends[2]), combinations(ends[2], 2)]
        pairs += [product(ends[2], ends[3]), combinations(ends[3], 2)]
        found = [sum(a == b for a, b in own) for own in pairs]
        return np.divide(found, [2, 1, 2, 1])  # A ring of odd length is met both ways round.

    expected = [meetings(node) for node in graph]
    assert np.any(expected)
    np.testing.assert_array_equal(
        rings.ring_counts(0.5 * nx.to_scipy_sparse_array(directed)), expected
    )


def test_a_collection_s_embeddings_tell_rings_apart_that_message_passing_cannot():
    sizes = [(6, 6), (3, 3, 3, 3), (4, 4, 4), (12,), (6, 6)]
    graphs = [nx.disjoint_union_all(map(nx.cycle_graph, own)) for own in sizes]
    z = GraphEmbedder(epochs=2).fit_transform(graphs)
    distances = np.linalg.norm(z[:, None] - z, axis=2)
    assert distances[0, 4] < 1e-4 < 0.1 < distances[np.triu_indices(4, 1)].min()


def test_profile_moments_are_those_of_pandas():
    values, sizes = np.random.default_rng(0).random((12, 6)), [1, 4, 7]
    graphs = pd.DataFrame(values).groupby(np.repeat(range(3), sizes))
    found = degrees.profile_moments(values, np.cumsum([0, *sizes]))
    np.testing.assert_allclose(found, np.hstack([graphs.mean(), graphs.std(ddof=0)]))


def test_rows_share_a_rounded_pattern_just_if_they_round_alike():
    values = 3 * np.random.default_rng(0).random((200, 3))
    found, are_alike = wl_labels.hash_rounded(values), values.round()[:, None] == values.round()
    np.testing.assert_array_equal(found[:, None] == found, are_alike.all(2))


def test_a_dense_graph_s_embedding_holds_its_degrees_spread_in_any_order_of_the_nodes():
    graphs = [nx.gnp_random_graph(40, 0.2 + seed / 20, seed) for seed in range(12)]
    graphs += [nx.complete_graph(30)]
    embedder = GraphEmbedder(epochs=2).fit(graphs)
    orders = (np.random.default_rng(0).permutation(len(graph)) for graph in graphs)
    shuffled = [
        nx.from_numpy_array(nx.to_numpy_array(graph, list(order)), edge_attr=None)
        for graph, order in zip(graphs, orders, strict=True)
    ]
    z = embedder.transform(graphs)
    np.testing.assert_allclose(embedder.transform(shuffled), z, atol=1e-3)
    spreads = [np.log1p([degree for _, degree in graph.degree]).std() for graph in graphs]
    assert pd.DataFrame(z).corrwith(pd.Series(spreads)).max() > 0.9999


def test_the_references_follow_their_formulas():
    graph = community_graph(features=5)
    found = dict(node_references(graph.features, graph.adjacency, np.arange(120)))
    x, edges = StandardScaler().fit_transform(graph.features), graph.adjacency.toarray() * 1.0
    mean, looped = normalize(edges, "l1"), edges + np.eye(120)
    symmetric = looped / np.sqrt(np.outer(looped.sum(1), looped.sum(1)))
    np.testing.assert_allclose(found["hops"], np.hstack([x, mean @ x, mean @ mean @ x]), atol=1e-5)
    np.testing.assert_allclose(found["propagated"], symmetric @ symmetric @ x, atol=1e-5)
    np.testing.assert_allclose(found["degrees"][:, 0], np.log1p(edges.sum(1)), atol=1e-6)


@pytest.mark.parametrize("scale", [1e-6, 1e6, np.geomspace(1e-2, 1e2, 16)])
def test_the_probe_does_not_depend_on_scale(scale):
    graph, (train, val, test) = community_graph(noise=1.5), np.split(np.arange(120), 3)

    def accuracy(z):
        probe = fit_probe(z, graph.labels, train, val)
        return probe.scores(z[test], graph.labels[test])["accuracy"]

    assert accuracy(graph.features * scale + scale) == pytest.approx(
        accuracy(graph.features), abs=0.06
    )
    assert accuracy(graph.features) > 0.7


def test_a_node_s_own_features_survive_neighbours_that_differ():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=300)
    x = np.eye(3)[labels] @ rng.normal(size=(3, 10)) + rng.normal(size=(300, 10))
    adjacency = build_adjacency(*rng.integers(300, size=(2, 3000)), 300, undirected=True)
    z = GraphEmbedder(epochs=20).fit_transform(adjacency, features=x)
    ours, raw = (cross_val_score(LogisticRegression(), m, labels).mean() for m in (z, x))
    assert ours > raw - 0.03


@pytest.mark.parametrize("columns", [16, 100])
def test_a_node_s_own_numbers_survive_neighbours_that_are_alike(columns):
    rng, graph = np.random.default_rng(0), community_graph(600, communities=5, features=8)
    x = graph.features @ rng.normal(size=(8, columns))
    embedder = GraphEmbedder(epochs=10)
    z = StandardScaler().fit_transform(embedder.fit_transform(graph.adjacency, features=x))
    assert embedder.model_.smoothing_share == 0.75
    assert Ridge(100).fit(z[:100], x[:100, 0]).score(z[100:], x[100:, 0]) > 0.95


def test_a_node_s_own_category_survives_neighbours_that_are_alike():
    rng, edges = np.random.default_rng(0), pd.DataFrame(np.transpose(community_edges(900, 5)))
    nodes = pd.DataFrame({"id": range(900), "trade": rng.choice(list("abcdefgh"), 900)})
    for name in ("town", "club", "school"):
        codes = 5 * rng.integers(6, size=900) + nodes["id"] % 5
        nodes[name] = name + codes.astype(str)
    embedder = GraphEmbedder(epochs=10).set_output(transform="pandas")
    z = StandardScaler().fit_transform(embedder.fit_transform(edges, features=nodes).sort_index())
    assert embedder.model_.smoothing_share > 0.5
    has_trade = nodes["trade"] == "a"
    assert Ridge(100).fit(z[:100], has_trade[:100]).score(z[100:], has_trade[100:]) > 0.75


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", [sp.csr_array, sp.csr_array.toarray])
def test_columns_are_unrelated_by_the_formula_over_their_covariances(form, seed, monkeypatch):
    words = normalize(random_words(401, topics=2, seed=seed))
    first, second = (np.cov(words[half::2].toarray().T, bias=True) for half in (0, 1))
    excess = (first * second).sum() / (first.diagonal() @ second.diagonal()) - 1
    for factor, expected in [(0.999, False), (1.001, True)]:
        monkeypatch.setattr(homophily.defaults, "MIN_WORD_CORRELATION", factor * excess)
        assert homophily.are_uncorrelated(form(words)) == expected


def test_a_column_for_each_node_is_unrelated_to_the_others():
    assert homophily.are_uncorrelated(sp.eye_array(50, format="csr"))


def test_words_of_noise_do_not_choose_a_node_s_look_alikes(tmp_path):
    adjacency = build_adjacency(*community_edges(600, 6, mixing=0.4), 600, undirected=True)
    embedder, x = GraphEmbedder(epochs=5), random_words(600)
    z = embedder.fit_transform(adjacency, features=x)
    nearest = embedder.similar(np.arange(600), top=5)
    assert np.mean(nearest["source"] % 6 == nearest["target"] % 6) > 0.7
    embedder.save(tmp_path / "model.ckpt")
    stored = GraphEmbedder.load(tmp_path / "model.ckpt")
    np.testing.assert_allclose(stored.transform(adjacency, features=x), z, atol=1e-4)


def test_the_words_of_a_few_nodes_are_not_judged():
    embedder = GraphEmbedder(epochs=1).fit(
        community_graph(150).adjacency, features=random_words(150)
    )
    assert embedder.model_.own_weight is None


def test_words_with_topics_of_their_own_keep_their_weight():
    words = random_words(600, topics=8)
    embedder = GraphEmbedder(epochs=5).fit(community_graph(600).adjacency, features=words)
    topics, nearest = words.argmax(1) // 500, embedder.similar(np.arange(600), top=1)
    assert np.mean(topics[nearest["source"]] == topics[nearest["target"]]) > 0.9


def test_positions_carry_over_to_a_grown_graph_and_not_to_another():
    def edges(size, seed=0):
        return pd.DataFrame(np.transpose(community_edges(size, 5, mixing=0.1, seed=seed)))

    whole = edges(700)
    embedder = GraphEmbedder(epochs=5).set_output(transform="pandas")
    before = embedder.fit_transform(whole[(whole < 650).all(axis=1)])
    after = embedder.transform(whole)
    probe = LogisticRegression().fit(before, before.index % 5)
    new = after[after.index >= 650]
    assert probe.score(new, new.index % 5) > 0.9
    with pytest.raises(AugMAEError, match="do not carry over"):
        embedder.transform(edges(700, seed=1))


@pytest.mark.parametrize(("nodes", "positions"), [(600, 64), (8000, 80)])
def test_a_larger_graph_with_no_features_gets_more_positions(nodes, positions):
    adjacency = community_graph(nodes, communities=nodes // 100).adjacency
    embedder = GraphEmbedder(epochs=1).fit(adjacency)
    assert embedder.model_.in_features == 6 + positions
    nearest = embedder.similar(np.arange(200), top=1)
    labels = community_graph(nodes, communities=nodes // 100).labels
    assert np.mean(labels[nearest["source"]] == labels[nearest["target"]]) > 0.95


@pytest.mark.parametrize(
    ("nodes", "columns", "means", "positions"),
    [(600, 4, 4, 64), (16_000, 4, 4, 80), (600, 56, 32, 48), (600, 99, 0, 32)],
)
def test_the_positions_take_the_room_that_few_features_leave(nodes, columns, means, positions):
    x = np.random.default_rng(0).standard_normal((nodes, columns))
    graph = Data(torch.from_numpy(x), community_graph(nodes).edge_index)
    assert GraphEmbedder(epochs=1).fit(graph).model_.in_features == columns + 6 + means + positions


@pytest.mark.parametrize(("numbers", "categories"), [(100, 0), (10, 300)])
def test_a_wide_table_keeps_the_size_of_its_numbers(numbers, categories, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1500, numbers)) + 3 * rng.standard_normal((1500, 1))
    x = np.hstack([x, rng.integers(300, size=(1500, 1)) == np.arange(categories)])
    graph, size = community_graph(1500), x[:, :numbers].sum(1)
    data = Data(torch.from_numpy(x), graph.edge_index)
    embedder = GraphEmbedder(epochs=5)
    ours = embedder.fit_transform(data)
    cheap = dict(node_references(x, graph.adjacency, np.arange(1500)))["features"]
    for z in (ours, cheap):
        assert cross_val_score(Ridge(), z, size).mean() > 0.97
    embedder.save(tmp_path / "model.ckpt")
    stored = GraphEmbedder.load(tmp_path / "model.ckpt")
    np.testing.assert_allclose(stored.transform(data), ours, atol=1e-4)


def test_longer_texts_of_the_same_words_are_condensed_alike():
    counts = sp.csr_array(np.random.default_rng(0).poisson(0.2, (300, 100)).astype(np.float32))
    condenser = Reducer.fit(counts, 16)
    np.testing.assert_allclose(condenser(3 * counts), condenser(counts), atol=1e-5)


def test_a_column_of_noise_does_not_hide_sixty_communities():
    edges, labels = np.stack(community_edges(3000, 60, mixing=0.3)), np.arange(3000) % 60
    z = GraphEmbedder(epochs=5).fit_transform(Data(torch.randn(3000, 1), torch.from_numpy(edges)))
    assert RidgeClassifier().fit(z[:2000], labels[:2000]).score(z[2000:], labels[2000:]) > 0.97


def test_the_embedding_keeps_every_position_of_a_graph_with_no_features():
    adjacency = community_graph(8000, communities=80).adjacency
    embedder = GraphEmbedder(epochs=1, model_options={"hidden_dim": 120}).fit(adjacency)
    own, *hops = (layer.width for layer in embedder.model_.encoder)
    assert (own, own + sum(hops)) == (embedder.model_.in_features, 120)


@pytest.mark.parametrize(("columns", "own"), [(10, 98), (150, 156), (500, 179)])
def test_a_node_s_own_block_grows_with_its_features(columns, own):
    edges = pd.DataFrame(np.transpose(community_edges(300, 3)), columns=["from", "to"])
    edges.to_csv("edges.csv", index=False)
    np.save("x.npy", np.random.default_rng(0).random((300, columns)))
    data = FileDataModule("edges.csv", features="x.npy", enrich=True)
    encoder = AugMAE(encoder="hops", hidden_dim=256, **data.model_options).encoder
    assert encoder.layers[0].width == own


@pytest.mark.parametrize(
    ("own_dim", "widths"), [(None, [138, 69, 49]), (70, [138, 69, 49]), (999, [205, 30, 21])]
)
def test_own_dim_widens_a_node_s_own_block_and_leaves_room_for_the_hops(own_dim, widths):
    encoder = AugMAE(8, encoder="hops", hidden_dim=256, own_dim=own_dim).encoder
    assert [layer.width for layer in encoder] == widths


def test_held_out_edges_leave_no_trace_in_the_features():
    edges = pd.DataFrame(np.transpose(community_edges(90, 3)), columns=["from", "to"])
    edges.to_csv("edges.csv", index=False)
    held = FileDataModule("edges.csv", enrich=True, holdout_edges=0.2).graph
    pairs = held.ids[np.transpose(sp.triu(held.adjacency).nonzero())]
    pd.DataFrame(pairs, columns=["from", "to"]).to_csv("kept.csv", index=False)
    np.testing.assert_allclose(
        held.features, FileDataModule("kept.csv", enrich=True).graph.features
    )
