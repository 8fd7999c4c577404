"""One process on each machine reads and encodes a user's files, and the others map its result."""

import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import torch
from lightning.pytorch import Callback, LightningModule, Trainer

from aug_mae.data.base_module import BaseDataModule
from aug_mae.data.file_module import FileDataModule
from aug_mae.features.schema import Schema
from aug_mae.graph import Graph
from aug_mae.memory import require_scratch_space
from aug_mae.run import launchers, peers
from aug_mae.storage.atomic import atomic_write
from aug_mae.storage.locks import holding, lock_at

_START_SECONDS = 30  # How much later than the others the first process may come to read.


class Handover(Callback):
    """The file is named after the launch, so no other run finds it.

    It is deleted once the ranks have met. A rank that finds none reads the files itself.
    """

    def __init__(self) -> None:
        self.is_first = launchers.local_rank() == 0
        self.is_launched = launchers.local_processes() > 1
        self.path = Path(tempfile.gettempdir(), f"aug-mae-{launchers.launch_name()}.pt")
        self.lock = lock_at(self.path.with_suffix(".lock"))
        self.begun = self.path.with_suffix(".begun")

    def __enter__(self) -> Self:
        peers.PEERS.before_exit = self.withdraw
        return self

    def __exit__(self, *_: Any) -> None:
        self.withdraw()

    def read(self, data: BaseDataModule) -> None:
        """Before anything loads `data`."""
        if not self.is_first:
            self.receive(data)
        elif self.is_launched:
            self.offer(data)

    def before_fit(self, trainer: Trainer, data: BaseDataModule) -> None:
        """With no launcher, Lightning is about to start the other ranks."""
        if self.is_first and not self.is_launched and trainer.num_devices > 1:
            self.offer(data)

    def offer(self, data: BaseDataModule) -> None:
        if not isinstance(data, FileDataModule):
            return
        with holding(self.lock):
            self.begun.touch()
            tensors = {k: v for k, v in data.graph if torch.is_tensor(v) and k != "given_x"}
            size = sum(tensor.nbytes for tensor in tensors.values() if not tensor.is_sparse)
            require_scratch_space(size, "Handing the graph to the other processes")
            with atomic_write(self.path, mode=0o600) as file:
                torch.save((tensors, data.state_dict()["schema"]), file)

    def receive(self, data: BaseDataModule) -> None:
        if not isinstance(data, FileDataModule):
            return
        deadline = time.monotonic() + _START_SECONDS
        while not self.begun.exists() and time.monotonic() < deadline:
            time.sleep(0.1)
        with holding(self.lock), suppress(FileNotFoundError):
            tensors, schema = torch.load(self.path, weights_only=True, mmap=True)
            data.take_graph(Graph(**tensors), Schema.from_state(schema))

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        trainer.strategy.barrier()
        self.withdraw()

    def withdraw(self) -> None:
        if self.is_first:
            for path in (self.path, self.begun, Path(self.lock.lock_file)):
                with suppress(OSError):  # Windows keeps a file that is mapped.
                    path.unlink()
