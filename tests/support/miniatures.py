"""Tiny generated datasets, each in the raw format of the real one."""

import json
import pickle
from collections import defaultdict

import numpy as np
import pandas as pd
import scipy.sparse as sp

NODES, FEATURES, CLASSES = 60, 12, 3


def _folder(root, relative):
    (folder := root / relative).mkdir(parents=True, exist_ok=True)
    return folder


def _parts(nodes=NODES, seed=0):
    """Word counts, dense features, labels, and directed edges with a loop and no repeats."""
    rng = np.random.default_rng(seed)
    words = sp.csr_matrix(rng.poisson(0.4, (nodes, FEATURES)).astype(np.float32))
    edges = np.unique(np.append(rng.integers(nodes, size=(2, 3 * nodes)), [[0], [0]], 1), axis=1)
    dense = rng.normal(1, 2, (nodes, FEATURES)).astype(np.float32)
    return words, dense, rng.permutation(nodes) % CLASSES, edges


def _matrix(edges, symmetric=False):
    matrix = sp.csr_matrix((np.ones(edges.shape[1]), tuple(edges)), (NODES, NODES))
    return matrix.maximum(matrix.T) if symmetric else matrix


def planetoid(root, name):
    folder, prefix = _folder(root, f"Planetoid/{name}/raw"), f"ind.{name.lower()}"
    words, _, labels, edges = _parts(560)
    test = np.random.default_rng(0).permutation(np.arange(520, 560))
    if name == "CiteSeer":  # Some of its last nodes are in no part.
        test = test[~np.isin(test, [530, 541])]
    y, graph = np.eye(CLASSES, dtype=np.int32)[labels], defaultdict(list)
    for source, target in edges.T.tolist():
        graph[source].append(target)
        graph[target].append(source)
    parts = {"x": words[:12], "y": y[:12], "allx": words[:520], "ally": y[:520], "graph": graph}
    for part, value in (parts | {"tx": words[test], "ty": y[test]}).items():
        (folder / f"{prefix}.{part}").write_bytes(pickle.dumps(value, protocol=2))
    np.savetxt(folder / f"{prefix}.test.index", test, "%d")


def attributed_npz(root, name):
    words, _, labels, edges = _parts()
    arrays = {
        f"{prefix}_{part}": getattr(matrix, part)
        for prefix, matrix in (("attr", words), ("adj", _matrix(edges)))
        for part in ("data", "indices", "indptr", "shape")
    }
    path = _folder(root, f"Amazon/{name}/raw") / f"amazon_electronics_{name.lower()}.npz"
    if name == "CoraFull":
        path = _folder(root, "CoraFull/cora/raw") / "cora.npz"
    np.savez(path, labels=labels, idx_to_class=np.array({0: "a pickled extra"}), **arrays)


def arxiv(root, name):
    _, dense, labels, edges = _parts()
    order = np.random.default_rng(0).permutation(NODES)
    tables = {"raw/edge": edges.T, "raw/node-feat": dense, "raw/node-label": labels}
    tables |= {"raw/num-node-list": [NODES], "raw/num-edge-list": [edges.shape[1]]}
    for part, rows in zip(("train", "valid", "test"), np.split(order, [30, 45]), strict=True):
        tables[f"split/time/{part}"] = rows
    for relative, table in tables.items():
        folder, _, stem = f"OGB/ogbn_arxiv/{relative}".rpartition("/")
        pd.DataFrame(table).to_csv(
            _folder(root, folder) / f"{stem}.csv.gz", header=False, index=False
        )


def flickr(root, name):
    folder, (_, dense, labels, edges) = _folder(root, "Flickr/raw"), _parts()
    sp.save_npz(folder / "adj_full.npz", _matrix(edges, symmetric=True))
    np.save(folder / "feats.npy", dense.astype(np.float64))
    (folder / "class_map.json").write_text(json.dumps(dict(list(enumerate(labels.tolist()))[::-1])))
    role = {part: list(range(first, NODES, 3)) for first, part in enumerate(("va", "te", "tr"))}
    (folder / "role.json").write_text(json.dumps(role))


def wikics(root, name):
    _, dense, labels, edges = _parts()
    parts = np.random.default_rng(0).integers(3, size=(20, NODES))
    parts[:, :20] = 3
    data = {"features": dense, "labels": labels, "test_mask": parts[0] == 3}
    data |= {f"{k}_masks": parts == code for code, k in enumerate(("train", "val", "stopping"))}
    data = {key: value.tolist() for key, value in data.items()}
    data["links"] = [edges[1, edges[0] == node].tolist() for node in range(NODES)]
    (_folder(root, "WikiCS/raw") / "data.json").write_text(json.dumps(data))


def ppi(root, name):
    folder = _folder(root, "PPI/raw")
    for seed, (split, ids) in enumerate(
        {"train": [1, 2, 3], "valid": [21, 22], "test": [23, 24]}.items()
    ):
        graphs = [_parts(15, seed=10 * seed + number) for number in range(len(ids))]
        x = np.concatenate([graph[1] for graph in graphs])
        edges = np.concatenate([graph[3] + 15 * i for i, graph in enumerate(graphs)], axis=1)
        np.save(folder / f"{split}_feats.npy", x)
        np.save(folder / f"{split}_labels.npy", (x[:, :5] > 1).astype(np.int64))
        np.save(folder / f"{split}_graph_id.npy", np.repeat(ids, 15))
        stored = {"directed": False, "multigraph": False, "graph": {}}
        stored["nodes"] = [{"id": node} for node in range(len(x))]
        stored["links"] = [{"source": a, "target": b} for a, b in edges.T.tolist()]
        (folder / f"{split}_graph.json").write_text(json.dumps(stored))


def reddit(root, name):
    folder, (_, dense, labels, edges) = _folder(root, "Reddit/raw"), _parts()
    kinds = np.array([1, 2, 1, 3] * (NODES // 4))
    np.savez(folder / "reddit_data.npz", feature=dense, label=labels, node_types=kinds)
    sp.save_npz(folder / "reddit_graph.npz", _matrix(edges, symmetric=True).tocoo())


def tu(root, name):
    """Rings and stars."""
    folder, rng = _folder(root, f"TUDataset/{name}/raw"), np.random.default_rng(0)
    sizes, edges, start = rng.integers(4, 9, size=24), [], 1
    for number, size in enumerate(sizes):
        pairs = [(i, (i + 1) % size) if number % 2 else (0, i or 1) for i in range(size)]
        edges += sorted({(start + a, start + b) for pair in pairs for a, b in (pair, pair[::-1])})
        start += size
    tables = {"A": edges, "graph_indicator": np.repeat(np.arange(1, 25), sizes)}
    tables["graph_labels"] = [-1, 1] * 12
    if name in ("MUTAG", "PROTEINS"):
        tables["node_labels"] = rng.integers(1, 5, size=sizes.sum())
    for part, table in tables.items():
        np.savetxt(folder / f"{name}_{part}.txt", table, "%d", delimiter=", ")


_WRITERS = {
    **dict.fromkeys(("Cora", "CiteSeer", "PubMed"), planetoid),
    **dict.fromkeys(("Photo", "Computers", "CoraFull"), attributed_npz),
    **{"ogbn-arxiv": arxiv, "Flickr": flickr, "WikiCS": wikics, "PPI": ppi, "Reddit": reddit},
    "digits": lambda root, name: None,
}


def write(root, name):
    _WRITERS.get(name, tu)(root, name)
