"""A collection that is read as it is needed, so that memory does not grow with its size."""

import logging
import math
from collections.abc import Iterator, Sized
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Trainer
from torch.utils.data import Dataset, IterableDataset
from torch_geometric.data import Data, InMemoryDataset

from aug_mae import compat, devices
from aug_mae.data import pyg_labels
from aug_mae.data.coding import Coding, counts_of
from aug_mae.data.pyg import from_pyg, joined
from aug_mae.errors import InputError
from aug_mae.graph import Graph
from aug_mae.ops.codes import are_codes
from aug_mae.seeding import seeded
from aug_mae.splits import is_labelled

log = logging.getLogger(__name__)

MAX_SAMPLE = 10_000
MAX_SAMPLE_BYTES = 2**27
SHUFFLED_BATCHES = 32  # An iterable's graphs are shuffled within this many batches.


def is_lazy(dataset: Any) -> bool:
    if isinstance(dataset, InMemoryDataset):
        return dataset.transform is not None
    return isinstance(dataset, Dataset)


class Stream:
    """Holds a sample of the graphs, which stands for them wherever all are needed at once.

    Attributes:
        sample: With its labels and its `x` not yet coded. `ids` are the graphs' places.
        length: The number of graphs, if it is known.
    """

    def __init__(self, dataset: Any, seed: int) -> None:
        self.dataset, self.is_iterable = dataset, isinstance(dataset, IterableDataset)
        if self.is_iterable and iter(dataset) is dataset:
            raise InputError("`dataset` can be read only once. Let its __iter__ start anew.")
        if not self.is_iterable and not isinstance(dataset, Sized):
            raise InputError("`dataset` has no length. Give it __len__, or make it iterable.")
        self.length = len(dataset) if isinstance(dataset, Sized) else None
        with seeded(0):
            members = self._draw_sample()
        places = np.array(sorted(members), int)
        self.sample = from_pyg([members[place] for place in places], "graph", seed)
        self.sample = self.sample.replaced(ids=places)
        if self.sample.y is not None:
            self.kind = pyg_labels.kind_of(joined(list(members.values()), "graph")[1].y)
        if len(places) != self.length:
            log.info("Scores and reports take a sample of %s graphs.", f"{len(places):,}")

    def _draw_sample(self) -> dict[int, Data]:
        if self.is_iterable:
            pairs: Any = enumerate(self.dataset)
        else:  # From all over it, since collections are often sorted by class.
            order = np.random.default_rng(0).permutation(len(self.dataset))
            pairs = ((int(place), self.dataset[int(place)]) for place in order)
        members = dict[int, Data]()
        size = 0
        is_in_memory = isinstance(self.dataset, InMemoryDataset)
        for place, member in pairs:
            if (len(members) >= MAX_SAMPLE or size > MAX_SAMPLE_BYTES) and not is_in_memory:
                return members
            members[place] = member
            size += devices.bytes_of(member) if isinstance(member, Data) else 0
        self.length = len(members)
        return members

    def code_counts(self) -> list[int] | None:
        """A rare code may lie outside the sample, so all of a dataset with indices is read."""
        x = self.sample.x
        if x is None or not are_codes(x) or self.is_iterable or self.length == len(self.sample.ids):
            return None
        counts = np.array(counts_of(x))
        for place in range(len(self.dataset)):
            codes = self.dataset[place].x
            counts = np.maximum(counts, counts_of(codes.view(len(codes), -1)))
        return counts.tolist()


@dataclass(eq=False)
class Reader:
    """Makes batches of a stream's graphs. It reads each anew, and so runs the `transform`.

    Args:
        held_out: For training on labels, the places that must teach nothing. None gives no labels.
    """

    stream: Stream
    coding: Coding
    held_out: np.ndarray | None = None

    def __call__(self, places: np.ndarray) -> Graph:
        return self.batch([self.stream.dataset[int(place)] for place in places], places)

    def batch(self, members: list[Data], places: np.ndarray) -> Graph:
        graph, data = joined(members, "graph")
        graph = self.coding(graph)
        if self.held_out is not None:
            labels = pyg_labels.coded(data.y, self.stream.kind)
            if self.stream.sample.has_classes and labels.max() > self.stream.sample.labels.max():
                raise InputError(
                    f"The class {labels.max()} is too rare to be in the sample of `dataset`. "
                    "Leave its graphs out, or give the dataset as a list."
                )
            is_taught = torch.from_numpy(is_labelled(labels) & ~np.isin(places, self.held_out))
            graph.y = torch.from_numpy(labels)
            graph.train_mask = is_taught & data.get("train_mask", is_taught).bool()
        return graph


@dataclass(eq=False)
class IteratedLoader:
    """Every rank reads the whole stream and takes its turn, so that all take the same steps.

    Args:
        trainer: For training, which shuffles and resumes. Without one, the graphs come in order.
    """

    reader: Reader
    batch_size: int
    seed: int = 0
    trainer: Trainer | None = field(default=None, repr=False)

    @property
    def expected_batches(self) -> int | None:
        """For the schedules. It is no `__len__`, since a stream may be longer next time."""
        ranks = 1 if self.trainer is None else self.trainer.world_size
        length = self.reader.stream.length
        return None if length is None else math.ceil(length / (self.batch_size * ranks))

    def __iter__(self) -> Iterator[Data]:
        rank, ranks, epoch, done = 0, 1, 0, 0
        if (trainer := self.trainer) is not None:
            rank, ranks, epoch = trainer.global_rank, trainer.world_size, trainer.current_epoch
            done = compat.batches_done(trainer)[0]
        size, pairs = self.batch_size, enumerate(self.reader.stream.dataset)
        for chunk in count():
            with seeded(
                self.seed, epoch, chunk
            ):  # For the dataset's own draws, on every rank alike.
                members = list(islice(pairs, SHUFFLED_BATCHES * size * ranks))
                order = (
                    torch.arange(len(members)) if trainer is None else torch.randperm(len(members))
                )
            if not members:
                return
            own = np.resize(order, math.ceil(len(order) / ranks) * ranks)[rank::ranks]
            for index, start in enumerate(range(0, len(own), size), chunk * SHUFFLED_BATCHES):
                if index >= done:
                    places, graphs = zip(
                        *(members[i] for i in own[start : start + size]), strict=True
                    )
                    yield self.reader.batch(list(graphs), np.array(places))
