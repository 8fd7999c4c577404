"""Our readers against PyG's and OGB's, on miniatures and on the real data where it is there."""

import json
import os
import pickle
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from ogb.io.read_graph_raw import read_csv_graph_raw
from scipy.stats import gmean
from sklearn.preprocessing import StandardScaler
from torch_geometric import datasets
from torch_geometric.data import Batch, Data
from torch_geometric.utils import degree

from aug_mae import AugMAE, AugMAEError, GraphDataModule, NodeDataModule
from aug_mae.arrays import as_dense
from aug_mae.data.base_module import MemoryDataModule
from aug_mae.data.datasets import cache, tu
from aug_mae.inference.embedding import embed_for_scoring, embeddings
from aug_mae.splits import TEST, TRAIN, VAL
from aug_mae.storage.migrations import upgrade_config
from support import assert_identical, miniatures, trainer

ROOT = Path("data")


def assert_same_graph(graph, x, edge_index, labels, masks=None):
    features = graph.features.toarray() if sp.issparse(graph.features) else graph.features
    np.testing.assert_allclose(features, x, atol=1e-5)
    theirs = {(a, b) for a, b in np.asarray(edge_index).T.tolist() if a != b}
    assert sorted(map(tuple, graph.to_data().edge_index.T.tolist())) == sorted(theirs)
    np.testing.assert_array_equal(graph.labels, labels)
    for code, mask in zip((TRAIN, VAL, TEST), masks or (), strict=False):
        np.testing.assert_array_equal(graph.split == code, mask)


def masks_of(data):
    return data.train_mask, data.val_mask, data.test_mask


@pytest.mark.parametrize(
    ("name", "is_real"),
    [("Cora", False), ("CiteSeer", False), ("PubMed", False), ("Cora", True), ("CiteSeer", True)],
)
def test_planetoid(name, is_real, real_data):
    if is_real:
        shutil.copytree(real_data(f"Planetoid/{name}/raw"), ROOT / "Planetoid" / name / "raw")
        (ROOT / "Planetoid" / name / "raw").chmod(0o755)
    else:
        miniatures.write(ROOT, name)
    data = datasets.Planetoid(str(ROOT / "Planetoid"), name)[0]
    x = F.normalize(data.x, p=1)
    assert_same_graph(NodeDataModule(name).graph, x, data.edge_index, data.y, masks_of(data))


@pytest.mark.parametrize("name", ["Photo", "Computers", "CoraFull"])
def test_attributed_npz(name):
    miniatures.write(ROOT, name)
    is_cora = name == "CoraFull"
    data = (
        datasets.CoraFull("data/CoraFull") if is_cora else datasets.Amazon("data/Amazon", name)
    )[0]
    graph = NodeDataModule(name, binarise=is_cora).graph
    assert_same_graph(graph, data.x, data.edge_index, data.y)
    if is_cora:  # As the authors' loader, and unlike PyG's, it keeps the stored values.
        stored = np.load("data/CoraFull/cora/raw/cora.npz")["attr_data"]
        assert NodeDataModule(name).graph.features.sum() == pytest.approx(stored.sum())
        old = {"format_version": 2, "data": {"init_args": {"name": name}}}
        assert upgrade_config(old, "config.yaml")
        assert old["data"]["init_args"]["binarise"]
    assert np.bincount(graph.split).tolist() == ([6, 18, 36] if is_cora else [6, 6, 48])
    assert (NodeDataModule(name).graph.split == graph.split).all()
    assert (NodeDataModule(name, seed=1).graph.split != graph.split).any()


def test_arxiv():
    miniatures.write(ROOT, "ogbn-arxiv")
    folder = ROOT / "OGB" / "ogbn_arxiv"
    (theirs,) = read_csv_graph_raw(str(folder / "raw"), add_inverse_edge=True)

    def column(relative):
        return pd.read_csv(folder / f"{relative}.csv.gz", header=None)[0]

    masks = [np.isin(range(60), column(f"split/time/{p}")) for p in ("train", "valid", "test")]
    x = StandardScaler().fit_transform(theirs["node_feat"])
    graph = NodeDataModule("ogbn-arxiv").graph
    assert_same_graph(graph, x, theirs["edge_index"], column("raw/node-label"), masks)


def test_flickr():
    miniatures.write(ROOT, "Flickr")
    data = datasets.Flickr("data/Flickr")[0]
    assert_same_graph(
        NodeDataModule("Flickr").graph, data.x, data.edge_index, data.y, masks_of(data)
    )


@pytest.mark.parametrize("seed", [0, 7, 27])
def test_wikics_takes_the_split_of_the_seed(seed):
    miniatures.write(ROOT, "WikiCS")
    data = datasets.WikiCS("data/WikiCS", is_undirected=True)[0]
    masks = data.train_mask[:, seed % 20], data.val_mask[:, seed % 20], data.test_mask
    graph = NodeDataModule("WikiCS", seed=seed).graph
    assert_same_graph(graph, data.x, data.edge_index, data.y, masks)


def test_ppi():
    miniatures.write(ROOT, "PPI")
    parts = [list(datasets.PPI("data/PPI", split)) for split in ("train", "val", "test")]
    data = Batch.from_data_list([graph for part in parts for graph in part])
    graph = NodeDataModule("PPI").graph
    masks = data.batch < 3, (data.batch >= 3) & (data.batch < 5), data.batch >= 5
    assert_same_graph(graph, data.x, data.edge_index, data.y, masks)
    assert graph.offsets.tolist() == data.ptr.tolist()
    stored = json.loads((ROOT / "PPI/raw/train_graph.json").read_text())
    assert len(nx.node_link_graph(stored, edges="links")) == graph.for_pretraining().num_nodes


def test_reddit_is_scaled_by_its_training_nodes():
    miniatures.write(ROOT, "Reddit")
    data = datasets.Reddit("data/Reddit")[0]
    x = StandardScaler().fit(data.x[data.train_mask].numpy()).transform(data.x.numpy())
    assert_same_graph(NodeDataModule("Reddit").graph, x, data.edge_index, data.y, masks_of(data))


@pytest.mark.parametrize(
    ("name", "is_real"), [("MUTAG", False), ("COLLAB", False), ("MUTAG", True)]
)
def test_tu(name, is_real, real_data):
    if is_real:
        shutil.copytree(real_data(f"TUDataset/{name}/raw"), ROOT / "TUDataset" / name / "raw")
    else:
        miniatures.write(ROOT, name)
    data = Batch.from_data_list(list(datasets.TUDataset("data/TUDataset", name)))
    x = F.one_hot(degree(data.edge_index[0]).long()) if data.x is None else data.x
    graph = GraphDataModule(name.lower()).graph
    assert_same_graph(graph, x, data.edge_index, data.y)
    assert graph.offsets.tolist() == data.ptr.tolist()


def test_a_zip_is_read_in_place_and_nothing_is_written_beside_it():
    miniatures.write(Path("plain"), "MUTAG")
    (ROOT / "TUDataset").mkdir(parents=True)
    with zipfile.ZipFile(ROOT / "TUDataset/MUTAG.zip", "w", zipfile.ZIP_LZMA) as archive:
        for path in Path("plain/TUDataset/MUTAG/raw").iterdir():
            archive.write(path, f"MUTAG/{path.name}")
    zipped, plain = GraphDataModule("MUTAG").graph, GraphDataModule("MUTAG", "plain").graph
    assert_same_graph(zipped, plain.features.toarray(), plain.to_data().edge_index, plain.labels)
    assert [path.name for path in ROOT.rglob("*")] == ["TUDataset", "MUTAG.zip"]


@pytest.mark.parametrize(
    "name", ["Cora", "Photo", "ogbn-arxiv", "Flickr", "PPI", "Reddit", "MUTAG"]
)
def test_any_truncated_file_is_named(name):
    miniatures.write(ROOT, name)
    unread = ("ind.cora.x", "num-node-list.csv.gz", "num-edge-list.csv.gz")
    for path in [path for path in ROOT.rglob("*") if path.is_file() and path.name not in unread]:
        whole = path.read_bytes()
        path.write_bytes(whole[: len(whole) // 2])
        with pytest.raises(AugMAEError, match=f"{path.name}.*cut short"):
            (GraphDataModule if name == "MUTAG" else NodeDataModule)(name).load()
        path.write_bytes(whole)


def test_a_pickle_runs_no_code():
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, ("made",)

    miniatures.write(ROOT, "Cora")
    (ROOT / "Planetoid/Cora/raw/ind.cora.graph").write_bytes(pickle.dumps(MakesAFolder()))
    with pytest.raises(AugMAEError, match="mkdir, which is not allowed"):
        NodeDataModule("Cora").load()
    assert not Path("made").exists()


@pytest.mark.parametrize(
    ("name", "mode"), [("PPI", "full"), ("Reddit", "full"), ("Reddit", "sampled")]
)
def test_no_validation_or_test_node_reaches_inductive_pretraining(name, mode):
    miniatures.write(ROOT, name)

    def train(graph):
        torch.manual_seed(0)
        model, data = AugMAE(12, hidden_dim=8), MemoryDataModule(graph, mode=mode, batch_size=2)
        trainer(1).fit(model, datamodule=data)
        return model.state_dict(), embed_for_scoring(model, data, embeddings(model, data))[
            graph.split == TRAIN
        ]

    poisoned = NodeDataModule(name).load()
    poisoned.features[poisoned.split != TRAIN] = 1e6
    assert_identical(train(poisoned), train(NodeDataModule(name).load()))


def test_runs_that_fill_one_cache_at_once_all_succeed():
    miniatures.write(ROOT, "MUTAG")
    raw, barrier = tu.locate(ROOT, "MUTAG"), Barrier(4)

    def parse_in_step(raw):
        graph = tu.parse(raw)
        barrier.wait(30)
        return graph

    with ThreadPoolExecutor(4) as pool:
        graphs = list(pool.map(lambda _: cache.cached("MUTAG", raw, parse_in_step), range(4)))
    stored = cache.cached("MUTAG", raw, parse=None)
    assert all((graph.adjacency != stored.adjacency).nnz == 0 for graph in graphs)
    assert len(list(Path("cache").iterdir())) == 1


def test_a_damaged_or_stale_cache_is_not_used():
    miniatures.write(ROOT, "MUTAG")
    GraphDataModule("MUTAG").load()
    (stored,) = Path("cache").iterdir()
    stored.write_bytes(stored.read_bytes()[:100])
    assert GraphDataModule("MUTAG").load().labels[0] == 0
    (ROOT / "TUDataset/MUTAG/raw/MUTAG_graph_labels.txt").write_text("10\n0\n" * 12)
    assert GraphDataModule("MUTAG").load().labels[0] == 1


@pytest.mark.parametrize("name", ["CiteSeer", "Photo"])
def test_tfidf_equals_its_formula(name):
    miniatures.write(ROOT, name)
    counts = as_dense(NodeDataModule(name).graph.features)
    idf = np.log((1 + len(counts)) / (1 + (counts > 0).sum(0)))
    expected = F.normalize(torch.from_numpy(counts * idf))
    found = NodeDataModule(name, tfidf=True).graph.features.toarray()
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_rescaled_words_equal_their_formula_whatever_each_columns_unit():
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 9, (60, 20)) * (rng.random((60, 20)) < 0.3)
    typical = [gmean(column[column > 0]) for column in counts.T]
    expected = F.normalize(torch.from_numpy(np.log2(1 + counts / typical)))
    x = torch.from_numpy(counts * rng.uniform(0.01, 100, 20)).float()
    for given in (x, x.to_sparse()):
        data = Data(x=given, edge_index=torch.tensor([[0, 1], [1, 0]]))
        found = NodeDataModule(dataset=data, rescale=True).graph.features
        np.testing.assert_allclose(as_dense(found), expected, atol=1e-5)


def test_rescaling_an_inductive_set_measures_its_training_nodes_alone():
    miniatures.write(ROOT, "Reddit")
    plain = NodeDataModule("Reddit").graph
    scaler = StandardScaler().fit(plain.for_training().features)
    expected = F.normalize(torch.from_numpy(scaler.transform(plain.features)))
    found = NodeDataModule("Reddit", rescale=True).graph.features
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_rescaling_is_refused_beside_tfidf():
    with pytest.raises(AugMAEError, match="`rescale` would undo"):
        NodeDataModule(tfidf=True, rescale=True)


def test_tfidf_refuses_features_that_are_not_counts():
    miniatures.write(ROOT, "Reddit")
    with pytest.raises(AugMAEError, match="`tfidf` is for word counts"):
        NodeDataModule("Reddit", tfidf=True).load()


def test_degree_features_follow_the_node_labels():
    miniatures.write(ROOT, "MUTAG")
    plain = GraphDataModule("MUTAG").graph
    degrees = F.one_hot(degree(plain.to_data().edge_index[1].long(), plain.num_nodes).long())
    found = GraphDataModule("MUTAG", degree_features=True).graph.features.toarray()
    np.testing.assert_array_equal(found, np.hstack([plain.features.toarray(), degrees]))
