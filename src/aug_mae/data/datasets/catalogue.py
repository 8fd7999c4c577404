"""The benchmark sets by name, each with its protocol's split."""

import re

import numpy as np

from aug_mae.data.datasets import others, planetoid, tu
from aug_mae.data.datasets.cache import cached
from aug_mae.data.datasets.raw import data_root
from aug_mae.data.graph import Graph
from aug_mae.data.splits import random_split, stratified_split
from aug_mae.errors import InputError, suggestion

_NODE_SETS = {
    "Cora": (planetoid.locate, planetoid.parse),
    "CiteSeer": (planetoid.locate, planetoid.parse),
    "PubMed": (planetoid.locate, planetoid.parse),
    "Photo": (others.locate_amazon, others.parse_attributed_npz),
    "Computers": (others.locate_amazon, others.parse_attributed_npz),
    "ogbn-arxiv": (others.locate_arxiv, others.parse_arxiv),
    "CoraFull": (others.locate_cora_full, others.parse_attributed_npz),
    "Flickr": (others.locate_flickr, others.parse_flickr),
    "WikiCS": (others.locate_wikics, others.parse_wikics),
    "PPI": (others.locate_ppi, others.parse_ppi),
    "Reddit": (others.locate_reddit, others.parse_reddit),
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
        return others.digits()
    locate, parse = _NODE_SETS[name]
    graph = cached(name, locate(data_root(root), name), parse)
    assert graph.labels is not None
    if name == "CoraFull":
        rng = np.random.default_rng(seed)
        return graph.with_split(random_split(graph.num_nodes, 0.1, 0.3, rng))
    if graph.split is None:
        return graph.with_split(stratified_split(graph.labels, seed))
    return graph.with_split(graph.split[seed % len(graph.split)]) if graph.split.ndim > 1 else graph


def load_graph_set(name: str, root: str | None) -> Graph:
    if not re.fullmatch(r"\w[\w.+-]*", name):
        raise InputError(f"{name!r} is not the name of a TU set. Give its folder as data.root.")
    folder = data_root(root)
    on_disk = {path.name.removesuffix(".zip") for path in (folder / "TUDataset").glob("*")}
    if name not in on_disk:
        name = next((known for known in sorted(on_disk) if known.lower() == name.lower()), name)
    return cached(name, tu.locate(folder, name), tu.parse)
