"""Callbacks that a test names in a config, to disturb a run at a chosen point."""

import os
import signal
import time

import filelock
import psutil
import pytest
import torch
from lightning.pytorch import Callback

from aug_mae import AugMAEError
from aug_mae.methods import by_layer


class SignalAt(Callback):
    """Signals its own process between the two updates of one step."""

    def __init__(
        self, epoch: int, batch: int = 0, name: str = "SIGTERM", rank: int = 0, times: int = 1
    ):
        self.times = times
        self.position, self.number = (rank, epoch, batch), signal.Signals[name]

    def on_train_batch_start(self, trainer, model, batch, batch_idx):
        self.is_due = (trainer.global_rank, trainer.current_epoch, batch_idx) == self.position

    def on_before_optimizer_step(self, *_):
        if self.is_due and not os.environ.get("RESUMING"):
            self.is_due = False
            for _ in range(self.times):
                signal.raise_signal(self.number)


class KillDuringSave(Callback):
    """Dies with the third epoch's checkpoint half written."""

    def on_train_epoch_start(self, trainer, model):
        fsync = os.fsync

        def die(descriptor):
            if (size := os.fstat(descriptor).st_size) > 10_000:
                os.ftruncate(descriptor, size // 2)
                os.kill(os.getpid(), signal.SIGKILL)
            fsync(descriptor)

        if trainer.current_epoch == 2 and not os.environ.get("RESUMING"):
            os.fsync = die


class SaveEachRank(Callback):
    def on_train_end(self, trainer, model):
        torch.save(model.state_dict(), f"rank-{trainer.global_rank}.pt")


class RecordShare(Callback):
    """Makes any graph count as large, and notes whether this rank read it and what it embedded."""

    def on_train_start(self, trainer, model):
        by_layer.BLOCK_VALUES, self.rows = 0, []
        model.encoder.layers[0].finish.register_forward_hook(self.count)

    def count(self, module, inputs, output):
        self.rows += [] if module.training else [len(output)]

    def on_fit_end(self, trainer, model):
        notes = {"has_read": trainer.datamodule.graph.ids is not None, "rows": self.rows[0]}
        torch.save(notes, f"rank-{trainer.global_rank}.pt")


class RequireLock(Callback):
    def on_train_end(self, trainer, model):
        with pytest.raises(filelock.Timeout):
            filelock.FileLock("run/.lock").acquire(blocking=False)


class SignalGroupAt(Callback):
    """Signals every process of the job, as SLURM and torchrun do, and lets it take effect."""

    def __init__(self, epoch: int):
        self.epoch = epoch

    def on_train_batch_start(self, trainer, model, batch, batch_idx):
        if (trainer.current_epoch, batch_idx) == (self.epoch, 0) and not os.environ.get("RESUMING"):
            for process in (own := psutil.Process(), *own.children(recursive=True)):
                process.terminate()
            time.sleep(0.5)


class SignalInScoring(Callback):
    def on_train_end(self, trainer, model):
        if not os.environ.get("RESUMING"):
            signal.raise_signal(signal.SIGTERM)


class FailOnSecondRank(Callback):
    """While the first is busy with something that no closed connection would end."""

    def on_train_epoch_start(self, trainer, model):
        if trainer.global_rank:
            raise AugMAEError("a fault of this rank")
        time.sleep(600)
