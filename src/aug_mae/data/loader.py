"""Shuffled training batches that depend only on the seed, the rank and where the run stands."""

import atexit
import math
import signal
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Trainer
from torch.utils.data import DataLoader, Dataset
from torch_geometric.data import Data

from aug_mae import compat
from aug_mae.seeding import seeded

Job = tuple[tuple[int, ...], np.ndarray]


@dataclass(eq=False)
class OrderedLoader:
    """Batches of the `examples` in order, each exactly once, on every rank."""

    examples: np.ndarray
    batch_size: int
    collate: Callable[[np.ndarray], Data]
    device: torch.device | None = field(default=None, kw_only=True)  # Where `collate` draws.

    def __len__(self) -> int:
        return math.ceil(len(self.examples) / self.batch_size)

    def __iter__(self) -> Iterator[Data]:
        # As a generator, it reads the run's position only after a checkpoint has restored that.
        yield from self._batches_of(self.jobs())

    def _batches_of(self, jobs: list[Job]) -> Iterable[Data]:
        return map(_Batches(self.collate, self.device).__getitem__, jobs)

    def jobs(self) -> list[Job]:
        """For each batch, what seeds its random numbers, and its examples."""
        starts = range(0, len(self.examples), self.batch_size)
        return [((start,), self.examples[start : start + self.batch_size]) for start in starts]


@dataclass(eq=False)
class ShuffledLoader(OrderedLoader):
    """Shares the examples out among the Trainer's ranks.

    An epoch takes every example once, or `max_batches` batches a rank if that is fewer. A few
    examples repeat when the ranks do not divide them, so that all ranks take the same steps.
    """

    seed: int = 0
    trainer: Trainer | None = None
    max_batches: int | None = None
    num_workers: int = 0
    _workers: Any = field(default=None, init=False)

    @property
    def ranks(self) -> int:
        return 1 if self.trainer is None else self.trainer.world_size

    def __len__(self) -> int:
        batches = math.ceil(len(self.examples) / (self.batch_size * self.ranks))
        return min(batches, self.max_batches or batches)

    def jobs(self) -> list[Job]:
        rank = epoch = done = 0
        if self.trainer is not None:
            rank, epoch = self.trainer.global_rank, self.trainer.current_epoch
            done = compat.batches_done(self.trainer)[0]
        order = np.random.default_rng([self.seed, epoch]).permutation(self.examples)
        own = np.resize(order, math.ceil(len(order) / self.ranks) * self.ranks)[rank :: self.ranks]
        return [
            ((self.seed, rank, epoch, index), own[index * self.batch_size :][: self.batch_size])
            for index in range(done, len(self))
        ]

    def _batches_of(self, jobs: list[Job]) -> Iterable[Data]:
        if not self.num_workers:
            return super()._batches_of(jobs)
        if self._workers is None:  # They serve every epoch, as spawned ones take seconds to start.
            self._workers = DataLoader(
                _Batches(self.collate),
                batch_size=None,
                sampler=[],
                num_workers=self.num_workers,
                persistent_workers=True,
                generator=torch.Generator(),
                worker_init_fn=_leave_signals_to_the_run,
            )
            # At the exit, multiprocessing would send them a SIGTERM and wait for ever.
            atexit.register(self.stop_workers)
        self._workers.sampler[:] = jobs
        return self._workers

    def stop_workers(self) -> None:
        if self._workers is not None:
            compat.stop_workers(self._workers)
            atexit.unregister(self.stop_workers)
        self._workers = None


def _leave_signals_to_the_run(worker: int) -> None:
    """SLURM and torchrun signal every process, and the run needs its batches until it has saved."""
    for name in ("SIGTERM", "SIGINT", "SIGUSR1"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)


@dataclass
class _Batches(Dataset):
    collate: Callable[[np.ndarray], Data]
    device: torch.device | None = None

    def __getitem__(self, job: Job) -> Data:
        with seeded(*job[0], device=self.device):
            return self.collate(job[1])


class OneBatch:
    """The same single batch each epoch. Lightning would take a list as several loaders."""

    def __init__(self, batch: Data) -> None:
        self.batch = batch

    def __len__(self) -> int:
        return 1

    def __iter__(self) -> Iterator[Data]:
        yield self.batch
