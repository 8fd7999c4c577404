"""DataModules for the benchmark sets and for PyG's own objects."""

from typing import Any

from aug_mae.data.base_module import BaseDataModule
from aug_mae.data.datasets.catalogue import load_graph_set, load_node_set, node_set_name
from aug_mae.data.datasets.transforms import rescaled, with_degrees, with_tfidf
from aug_mae.data.pyg import PygData, from_pyg
from aug_mae.errors import InputError
from aug_mae.graph import Graph, to_tensor


class NodeDataModule(BaseDataModule):
    """Nodes to embed: those of a benchmark set, or of your own PyG `Data` or `Dataset`.

    Args:
        name: digits, Cora, CiteSeer, PubMed, Photo, Computers, ogbn-arxiv, CoraFull, Flickr,
            WikiCS, PPI or Reddit, in any letter case.
        root: Folder of the raw data. By default AUG_MAE_DATA, else the user's cache folder.
        tfidf: Weigh word features by their idf, and scale each row to unit length.
        rescale: Bring the columns to one scale, as for your own graph, and each row to unit length.
        binarise: Make each feature 0 or 1, as PyG does with CoraFull's.
        dataset: Takes the place of `name`. Its `y` and its masks are the labels and the split.
    """

    def __init__(
        self,
        name: str = "digits",
        root: str | None = None,
        *,
        tfidf: bool = False,
        rescale: bool = False,
        binarise: bool = False,
        dataset: PygData | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.dataset = dataset if isinstance(name, str) else name
        self.name = node_set_name(name) if self.dataset is None else None
        self.root, self.tfidf, self.rescale = root, tfidf, rescale
        self.binarise = binarise
        if tfidf and rescale:
            raise InputError("`rescale` would undo the weights of `tfidf`. Turn one of them off.")

    def load(self) -> Graph:
        if self.name is None:
            graph = from_pyg(self.dataset, "node", self.seed)
        else:
            graph = load_node_set(self.name, self.root, self.seed)
        if self.binarise:
            graph = graph.replaced(x=to_tensor((graph.features > 0).astype("float32")))
        if self.rescale:
            return rescaled(graph)
        return with_tfidf(graph) if self.tfidf else graph


class GraphDataModule(BaseDataModule):
    """Graphs to embed: those of a set of the TU collection, or your own.

    Args:
        name: The set's name in the collection, such as MUTAG or IMDB-BINARY.
        root: Folder of the raw data. By default AUG_MAE_DATA, else the user's cache folder.
        batch_size: Graphs a batch, on each rank.
        seed: Seed of the shuffling. By default that of `seed_everything`, else 0.
        degree_features: Add each node's one-hot degree to its features.
        dataset: A PyG `Dataset` or a list of `Data`, in place of `name`. `y` holds the labels.
        num_workers: Processes that make the training batches.
    """

    def __init__(
        self,
        name: str | None = None,
        root: str | None = None,
        *,
        batch_size: int = 32,
        seed: int | None = None,
        degree_features: bool = False,
        dataset: PygData | None = None,
        num_workers: int = 0,
    ) -> None:
        super().__init__(batch_size=batch_size, seed=seed, num_workers=num_workers)
        self.dataset = dataset if isinstance(name, str | None) else name
        self.name = name if self.dataset is None else None
        if self.name is None and self.dataset is None:
            raise InputError("GraphDataModule needs the `name` of a TU set, or a `dataset`.")
        self.root, self.degree_features = root, degree_features

    def load(self) -> Graph:
        if self.name is None:
            graph = from_pyg(self.dataset, "graph", self.seed)
        else:
            graph = load_graph_set(self.name, self.root)
        return with_degrees(graph) if self.degree_features else graph
