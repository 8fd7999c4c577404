"""The sets that come as NumPy, JSON or gzipped CSV files, read as PyG or OGB reads them."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_digits
from sklearn.neighbors import kneighbors_graph

from aug_mae.data.datasets.parsing import (
    csr_from_parts,
    read_arrays,
    read_numbers,
    seekable,
    split_from_indices,
)
from aug_mae.data.datasets.raw import RawFiles
from aug_mae.graph import Graph, build_adjacency
from aug_mae.splits import TEST, TRAIN, VAL

AMAZON_URL = "https://github.com/shchur/gnn-benchmark/raw/master/data/npz"
CORA_FULL_URL = "https://github.com/abojchevski/graph2gauss/raw/master/data/cora.npz"
WIKICS_URL = "https://github.com/pmernyei/wiki-cs-dataset/raw/master/dataset/data.json"
ARXIV_URL = "https://snap.stanford.edu/ogb/data/nodeproppred/arxiv.zip"
DGL_URL = "https://data.dgl.ai/dataset"
FLICKR_FILES = {
    "adj_full.npz": "1crmsTbd1-2sEXsGwa2IKnIB7Zd3TmUsy",
    "feats.npy": "1join-XdvX3anJU_MLVtick7MgeAQiWIZ",
    "class_map.json": "1uxIkbtg5drHTsKt-PAsZZ4_yJmgFmle9",
    "role.json": "1htXCtuktuCW8TR8KiKfrFDAxUgekQoV7",
}

_CSR_PARTS = ("data", "indices", "indptr", "shape")
_PPI_SPLITS = {"train": TRAIN, "valid": VAL, "test": TEST}
_PPI_PARTS = ("feats.npy", "labels.npy", "graph_id.npy", "graph.json")


def digits() -> Graph:
    """scikit-learn's 1,797 digits, each joined to its 10 nearest, with five labels a class."""
    pixels, labels = load_digits(return_X_y=True)
    rng = np.random.default_rng(0)
    # A tiny jitter settles ties in distance, which would else depend on the number of threads.
    neighbours = kneighbors_graph(pixels + rng.normal(0, 1e-3, pixels.shape), 10).tocoo()
    order = rng.permutation(len(labels))
    train = np.concatenate([order[labels[order] == digit][:5] for digit in range(10)])
    rest = order[~np.isin(order, train)]
    return Graph.from_arrays(
        ((pixels - pixels.mean(0)) / 16).astype(np.float32),
        build_adjacency(neighbours.row, neighbours.col, len(labels), undirected=True),
        labels=labels,
        split=split_from_indices(len(labels), train, rest[:500], rest[500:]),
    )


def standardise(features: np.ndarray, fitted_on: np.ndarray) -> np.ndarray:
    mean, deviation = fitted_on.mean(0, np.float64), fitted_on.std(0, np.float64)
    return ((features - mean) / np.where(deviation > 0, deviation, 1)).astype(np.float32)


def locate_amazon(root: Path, name: str) -> RawFiles:
    file = f"amazon_electronics_{name.lower()}.npz"
    return RawFiles(root / "Amazon" / name / "raw", (file,), (f"{AMAZON_URL}/{file}",))


def locate_cora_full(root: Path, name: str) -> RawFiles:
    return RawFiles(root / name / "cora" / "raw", ("cora.npz",), (CORA_FULL_URL,))


def parse_attributed_npz(raw: RawFiles) -> Graph:
    keys = [f"{matrix}_{part}" for matrix in ("attr", "adj") for part in _CSR_PARTS]
    *parts, labels = raw.read(raw.names[0], lambda file: read_arrays(file, *keys, "labels"))
    words, edges = csr_from_parts(*parts[:4]), csr_from_parts(*parts[4:]).tocoo()
    return Graph.from_arrays(
        # The authors' loader keeps CoraFull's stored values, which are TF-IDF.
        (words if raw.names[0] == "cora.npz" else words > 0).astype(np.float32),
        build_adjacency(edges.row, edges.col, len(labels), undirected=True),
        labels=labels.astype(np.int64),
    )


def locate_arxiv(root: Path, name: str) -> RawFiles:
    tables = ["raw/edge", "raw/node-feat", "raw/node-label"]
    tables += ["split/time/train", "split/time/valid", "split/time/test"]
    names = tuple(f"{table}.csv.gz" for table in tables)
    return RawFiles(root / "OGB" / "ogbn_arxiv", names, (ARXIV_URL,), root / "OGB" / "arxiv.zip")


def parse_arxiv(raw: RawFiles) -> Graph:
    edges, features, labels, *parts = (
        raw.read(name, partial(read_numbers, dtype=dtype, gzipped=True))
        for name, dtype in zip(raw.names, [np.int32, np.float32, *[np.int64] * 4], strict=True)
    )
    return Graph.from_arrays(
        standardise(features, features),
        build_adjacency(edges[:, 0], edges[:, 1], len(features), undirected=True),
        labels=labels[:, 0],
        split=split_from_indices(len(features), *(part[:, 0] for part in parts)),
    )


def locate_flickr(root: Path, name: str) -> RawFiles:
    urls = tuple(
        f"https://drive.usercontent.google.com/download?id={key}&confirm=t"
        for key in FLICKR_FILES.values()
    )
    return RawFiles(root / name / "raw", tuple(FLICKR_FILES), urls)


def parse_flickr(raw: RawFiles) -> Graph:
    edges = raw.read("adj_full.npz", lambda f: csr_from_parts(*read_arrays(f, *_CSR_PARTS))).tocoo()
    features = raw.read("feats.npy", np.load).astype(np.float32)
    classes, role = raw.read("class_map.json", json.load), raw.read("role.json", json.load)
    size = edges.shape[0]
    return Graph.from_arrays(
        features,
        build_adjacency(edges.row, edges.col, size, undirected=False),
        labels=np.array([classes[str(node)] for node in range(size)]),
        split=split_from_indices(size, role["tr"], role["va"], role["te"]),
    )


def locate_wikics(root: Path, name: str) -> RawFiles:
    return RawFiles(root / name / "raw", ("data.json",), (WIKICS_URL,))


def parse_wikics(raw: RawFiles) -> Graph:
    """The masks have a column for each of the set's splits."""
    data = raw.read("data.json", json.load)
    size = len(data["labels"])
    edges = np.array([(node, to) for node, links in enumerate(data["links"]) for to in links]).T
    splits = [
        split_from_indices(size, *(np.array(mask, bool) for mask in (*masks, data["test_mask"])))
        for masks in zip(data["train_masks"], data["val_masks"], strict=True)
    ]
    return Graph.from_arrays(
        np.array(data["features"], np.float32),
        build_adjacency(edges[0], edges[1], size, undirected=True),
        labels=np.array(data["labels"]),
        split=np.stack(splits, axis=1),
    )


def locate_ppi(root: Path, name: str) -> RawFiles:
    names = tuple(f"{split}_{part}" for split in _PPI_SPLITS for part in _PPI_PARTS)
    return RawFiles(root / name / "raw", names, (f"{DGL_URL}/ppi.zip",), root / name / "ppi.zip")


def parse_ppi(raw: RawFiles) -> Graph:
    features, labels, adjacencies, sizes, split = [], [], [], [], []
    for name, code in _PPI_SPLITS.items():
        x, y, graph_ids = (raw.read(f"{name}_{part}", np.load) for part in _PPI_PARTS[:3])
        if (np.diff(graph_ids) < 0).any():
            raise ValueError(f"the graphs in {name}_graph_id.npy are not in order")
        stored = raw.read(f"{name}_graph.json", json.load)
        ends = np.array([(link["source"], link["target"]) for link in stored["links"]]).T
        sources, targets = ends[:, graph_ids[ends[0]] == graph_ids[ends[1]]]
        undirected = not stored.get("directed", False)
        adjacencies.append(build_adjacency(sources, targets, len(x), undirected=undirected))
        features.append(x)
        labels.append(y)
        sizes.append(np.unique(graph_ids, return_counts=True)[1])
        split.append(np.full(len(x), code, np.int8))
    return Graph.from_arrays(
        np.concatenate(features, dtype=np.float32),
        sp.block_diag(adjacencies, format="csr", dtype=bool),
        offsets=np.concatenate([[0], *sizes]).cumsum(),
        labels=np.concatenate(labels).astype(np.int8),
        split=np.concatenate(split),
        inductive=True,
    )


def locate_reddit(root: Path, name: str) -> RawFiles:
    names, archive = ("reddit_data.npz", "reddit_graph.npz"), root / name / "reddit.zip"
    return RawFiles(root / name / "raw", names, (f"{DGL_URL}/reddit.zip",), archive)


def parse_reddit(raw: RawFiles) -> Graph:
    features, labels, kinds = raw.read(
        "reddit_data.npz", lambda file: read_arrays(file, "feature", "label", "node_types")
    )
    edges = raw.read("reddit_graph.npz", lambda file: sp.load_npz(seekable(file))).tocoo(copy=False)
    return Graph.from_arrays(
        standardise(features, features[kinds == 1]),
        build_adjacency(edges.row, edges.col, len(labels), undirected=False),
        labels=labels.astype(np.int64),
        split=split_from_indices(len(labels), kinds == 1, kinds == 2, kinds == 3),
        inductive=True,
    )
