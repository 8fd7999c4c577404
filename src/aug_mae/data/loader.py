"""Shuffled training batches that depend only on the seed, the rank and where the run stands."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from lightning.pytorch import Trainer
from torch_geometric.data import Data

from aug_mae.seeding import seeded


@dataclass(eq=False)
class ShuffledLoader:
    """Batches of examples `0 .. size - 1`, shared out among the Trainer's ranks.

    An epoch takes every example once, or `max_batches` batches a rank if that is fewer. A few
    examples repeat when the ranks do not divide them, so that all ranks take the same steps.
    """

    size: int
    batch_size: int
    collate: Callable[[np.ndarray], Data]
    seed: int
    trainer: Trainer | None = None
    max_batches: int | None = None

    @property
    def ranks(self) -> int:
        return 1 if self.trainer is None else self.trainer.world_size

    def __len__(self) -> int:
        batches = math.ceil(self.size / (self.batch_size * self.ranks))
        return min(batches, self.max_batches or batches)

    def __iter__(self) -> Iterator[Data]:
        # A generator reads the position at the first batch, after a checkpoint has restored it.
        rank = epoch = done = 0
        if self.trainer is not None:
            rank, epoch = self.trainer.global_rank, self.trainer.current_epoch
            done = self.trainer.fit_loop.epoch_loop.batch_progress.current.ready
        order = np.random.default_rng([self.seed, epoch]).permutation(self.size)
        own = np.resize(order, math.ceil(self.size / self.ranks) * self.ranks)[rank :: self.ranks]
        for index in range(done, len(self)):
            with seeded(self.seed, rank, epoch, index):
                batch = self.collate(own[index * self.batch_size : (index + 1) * self.batch_size])
            yield batch


@dataclass(eq=False)
class OrderedLoader:
    """Batches of examples `0 .. size - 1` in order, each example exactly once, on every rank."""

    size: int
    batch_size: int
    collate: Callable[[np.ndarray], Data]

    def __len__(self) -> int:
        return math.ceil(self.size / self.batch_size)

    def __iter__(self) -> Iterator[Data]:
        for start in range(0, self.size, self.batch_size):
            with seeded(start):
                batch = self.collate(np.arange(start, min(start + self.batch_size, self.size)))
            yield batch
