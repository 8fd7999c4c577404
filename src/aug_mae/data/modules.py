"""DataModules for the benchmark sets."""

from typing import Any

from aug_mae.data.base_module import BaseDataModule
from aug_mae.data.datasets.catalogue import load_graph_set, load_node_set, node_set_name
from aug_mae.data.datasets.transforms import with_degrees, with_tfidf
from aug_mae.data.graph import Graph


class NodeDataModule(BaseDataModule):
    """A benchmark set whose nodes are classified.

    Args:
        name: digits, Cora, CiteSeer, PubMed, Photo, Computers, ogbn-arxiv, CoraFull, Flickr,
            WikiCS, PPI or Reddit, in any letter case.
        root: Folder of the raw data. By default AUG_MAE_DATA, else the user's cache folder.
        tfidf: Weigh word features by their rarity, and scale each row to unit length.
    """

    def __init__(
        self, name: str = "digits", root: str | None = None, *, tfidf: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.name: str = node_set_name(name)
        self.root, self.tfidf = root, tfidf

    def load(self) -> Graph:
        graph = load_node_set(self.name, self.root, self.seed)
        return with_tfidf(graph) if self.tfidf else graph


class GraphDataModule(BaseDataModule):
    """A set of the TU collection, whose graphs are classified.

    Args:
        name: The set's name in the collection, such as MUTAG or IMDB-BINARY.
        root: Folder of the raw data. By default AUG_MAE_DATA, else the user's cache folder.
        batch_size: Graphs a batch, on each rank.
        seed: Seed of the shuffling. By default that of `seed_everything`, else 0.
        degree_features: Add each node's one-hot degree to its features.
    """

    def __init__(
        self,
        name: str,
        root: str | None = None,
        *,
        batch_size: int = 32,
        seed: int | None = None,
        degree_features: bool = False,
    ) -> None:
        super().__init__(batch_size=batch_size, seed=seed)
        self.name: str = name
        self.root, self.degree_features = root, degree_features

    def load(self) -> Graph:
        graph = load_graph_set(self.name, self.root)
        return with_degrees(graph) if self.degree_features else graph
