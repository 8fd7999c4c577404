"""DataModules for the benchmark sets and for PyG's own objects."""

import logging
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from torch.utils.data import IterableDataset
from torch_geometric.data import Data

from aug_mae.arrays import Examples
from aug_mae.data.base_module import GRAPHS_PER_BATCH, BaseDataModule
from aug_mae.data.coding import Coding
from aug_mae.data.datasets.catalogue import load_graph_set, load_node_set, node_set_name
from aug_mae.data.datasets.transforms import rescaled, with_tfidf
from aug_mae.data.loader import OrderedLoader, ShuffledLoader
from aug_mae.data.pyg import PygData, from_pyg
from aug_mae.data.streams import IteratedLoader, Reader, Stream, is_lazy
from aug_mae.errors import InputError, OtherInputs
from aug_mae.graph import Graph, to_tensor
from aug_mae.options import names_of
from aug_mae.splits import TRAIN
from aug_mae.storage.plain import require_fields

log = logging.getLogger(__name__)


class CodedDataModule(BaseDataModule):
    """Its inputs follow a `Coding`: a checkpoint's, if it was given one."""

    coding: Coding | None = None
    _stored_coding: Coding | None = None

    def coded(
        self, graph: Graph, adds_degrees: bool = False, code_counts: list[int] | None = None
    ) -> Graph:
        self.coding = Coding.fit(graph, adds_degrees, code_counts).under(self._stored_coding)
        if self.coding.code_counts and code_counts is None:
            log.info("x holds integers, which are taken as codes. Give amounts as floats.")
        return self.coding(graph)

    @property
    def model_options(self) -> dict[str, Any]:
        options = super().model_options
        codes = self.coding and self.coding.model_codes
        return options | ({"code_counts": codes} if codes else {})

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"coding": self.coding and asdict(self.coding)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        self.take_encoding(state_dict)

    def take_encoding(self, state_dict: dict[str, Any]) -> None:
        if state_dict.get("schema"):
            raise OtherInputs("The checkpoint was trained on files. Give such files as its data.")
        if (stored := state_dict.get("coding")) is not None:
            require_fields(stored, names_of(Coding), "coding")
            self._stored_coding = Coding(**stored)
            if self.coding != self._stored_coding:
                self.forget_data()

    def forget_encoding(self) -> None:
        self._stored_coding = None
        self.forget_data()


class NodeDataModule(CodedDataModule):
    """Nodes to embed: those of a benchmark set, or of your PyG `Data`, `HeteroData` or `Dataset`.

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
        if graph.x is not None and (self.binarise or self.rescale or self.tfidf):
            graph = graph.replaced(x=graph.x.float())  # These options take integers as amounts.
        graph = self.coded(graph)
        if self.binarise:
            graph = graph.replaced(x=to_tensor((graph.features > 0).astype("float32")))
        if self.rescale:
            return rescaled(graph)
        return with_tfidf(graph) if self.tfidf else graph


class GraphDataModule(CodedDataModule):
    """Graphs to embed: those of a set of the TU collection, or your own.

    Args:
        name: The set's name in the collection, such as MUTAG or IMDB-BINARY.
        root: Folder of the raw data. By default AUG_MAE_DATA, else the user's cache folder.
        batch_size: Graphs a batch, on each rank.
        seed: Seed of the shuffling. By default that of `seed_everything`, else 0.
        degree_features: Add each node's one-hot degree to its features.
        dataset: A PyG `Dataset` or a list of `Data`, in place of `name`. `y` holds the labels.
            One that is lazy, iterable or has a `transform` is read anew for each batch, and `graph`
            is then a sample of it.
        code_counts: How many codes each column of an integer `x` has. By default the data says.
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
        code_counts: list[int] | None = None,
        num_workers: int = 0,
    ) -> None:
        super().__init__(batch_size=batch_size, seed=seed, num_workers=num_workers)
        self.dataset = dataset if isinstance(name, str | None) else name
        self.name = name if self.dataset is None else None
        if self.name is None and self.dataset is None:
            raise InputError("GraphDataModule needs the `name` of a TU set, or a `dataset`.")
        self.root, self.degree_features, self.code_counts = root, degree_features, code_counts
        self.stream: Stream | None = None
        if num_workers and isinstance(self.dataset, IterableDataset):
            raise InputError("An iterable `dataset` is read by one process. Set num_workers to 0.")

    def load(self) -> Graph:
        counts = self.code_counts
        if self.name is not None:
            graph = load_graph_set(self.name, self.root)
        elif is_lazy(self.dataset):
            self.stream = Stream(self.dataset, self.seed)
            graph, counts = self.stream.sample, counts or self.stream.code_counts()
        else:
            graph = from_pyg(self.dataset, "graph", self.seed)
        return self.coded(graph, self.degree_features, counts)

    def _reader(self) -> Reader | None:
        graph, held_out = self.graph, None
        if self.stream is None or self.coding is None:
            return None
        if self.is_supervised and self.trainer is not None and self.trainer.state.fn == "fit":
            held_out = graph.ids[graph.split != TRAIN]
        return Reader(self.stream, self.coding, held_out)

    def train_dataloader(self) -> Iterable[Data]:
        if (reader := self._reader()) is None:
            return super().train_dataloader()
        size = self.batch_size or GRAPHS_PER_BATCH
        if reader.stream.is_iterable:
            return IteratedLoader(reader, size, self.seed, self.trainer)
        places = np.arange(len(reader.stream.dataset))
        places = places if reader.held_out is None else np.setdiff1d(places, reader.held_out)
        return ShuffledLoader(places, size, reader, self.seed, self.trainer, None, self.num_workers)

    def predict_dataloader(self) -> Iterable[Data]:
        if (reader := self._reader()) is None:
            return super().predict_dataloader()
        reader, size = replace(reader, held_out=None), self.batch_size or GRAPHS_PER_BATCH
        if reader.stream.is_iterable:
            return IteratedLoader(reader, size)
        return OrderedLoader(np.arange(len(reader.stream.dataset)), size, reader)

    def predicted_examples(self, count: int) -> Examples:
        if self.stream is None:
            return super().predicted_examples(count)
        return Examples(np.arange(count), np.arange(count))
