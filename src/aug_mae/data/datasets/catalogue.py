"""The benchmark sets by name, each with its protocol's split."""

import re

import numpy as np

from aug_mae.arrays import degree_cap, one_hot_degree
from aug_mae.data.datasets import node_sets, planetoid, tu
from aug_mae.data.datasets.cache import cached
from aug_mae.data.datasets.raw import data_root
from aug_mae.errors import InputError, suggestion
from aug_mae.graph import Graph
from aug_mae.splits import random_split, stratified_split

_NODE_SETS = {
    "Cora": (planetoid.locate, planetoid.parse),
    "CiteSeer": (planetoid.locate, planetoid.parse),
    "PubMed": (planetoid.locate, planetoid.parse),
    "Photo": (node_sets.locate_amazon, node_sets.parse_attributed_npz),
    "Computers": (node_sets.locate_amazon, node_sets.parse_attributed_npz),
    "ogbn-arxiv": (node_sets.locate_arxiv, node_sets.parse_arxiv),
    "CoraFull": (node_sets.locate_cora_full, node_sets.parse_attributed_npz),
    "Flickr": (node_sets.locate_flickr, node_sets.parse_flickr),
    "WikiCS": (node_sets.locate_wikics, node_sets.parse_wikics),
    "PPI": (node_sets.locate_ppi, node_sets.parse_ppi),
    "Reddit": (node_sets.locate_reddit, node_sets.parse_reddit),
}


def node_set_name(name: str) -> str:
    names = {known.lower(): known for known in ("digits", *_NODE_SETS)}
    if (key := re.sub("^amazon[-_ /]?", "", name.lower())) not in names:
        raise InputError(
            f"Unknown node dataset {name!r}.{suggestion(key, names)} "
            f"Choose from {', '.join(names.values())}."
        )
    return names[key]


def load_node_set(name: str, root: str | None, seed: int) -> Graph:
    if name == "digits":
        return node_sets.digits()
    locate, parse = _NODE_SETS[name]
    graph = cached(name, locate(data_root(root), name), parse)
    assert graph.labels is not None
    if name == "CoraFull":
        rng = np.random.default_rng(seed)
        return graph.with_split(random_split(graph.num_nodes, 0.1, 0.3, rng))
    if graph.split is None:
        return graph.with_split(stratified_split(graph.labels, seed))
    return (
        graph.with_split(graph.split[:, seed % graph.split.shape[1]])
        if graph.split.ndim > 1
        else graph
    )


def load_graph_set(name: str, root: str | None) -> Graph:
    if not re.fullmatch(r"\w[\w.+-]*", name):
        raise InputError(f"{name!r} is not the name of a TU set. Give its folder as data.root.")
    folder = data_root(root)
    on_disk = {path.name.removesuffix(".zip") for path in (folder / "TUDataset").glob("*")}
    if name not in on_disk:
        name = next((known for known in sorted(on_disk) if known.lower() == name.lower()), name)
    graph = cached(name, tu.locate(folder, name), tu.parse)
    degrees = one_hot_degree(graph.adjacency, degree_cap(graph.adjacency))
    if degrees.shape == graph.x.shape and not (degrees != graph.features).nnz:
        # It has no features of its own, and a stored model may count degrees up to another cap.
        return graph.replaced(x=None, num_nodes=graph.num_nodes)
    return graph
