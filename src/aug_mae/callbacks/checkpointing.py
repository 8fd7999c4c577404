"""Checkpoints by elapsed time, at the end, and on a signal."""

import os
import signal
import threading
import time
from pathlib import Path
from types import FrameType
from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins import TorchCheckpointIO

from aug_mae import compat
from aug_mae.errors import require_range
from aug_mae.inference.embedding import on_rank_zero, publish
from aug_mae.storage.atomic import WriteError, remove_leftovers
from aug_mae.storage.checkpoint import KEY, read_checkpoint, write_checkpoint
from aug_mae.storage.guard import is_same_file


class Interrupted(BaseException):
    """A signal stopped the run, after a checkpoint was saved."""

    def __init__(self, signal_number: int, checkpoint: Path, is_first_process: bool) -> None:
        super().__init__(signal.Signals(signal_number).name)
        self.signal_number, self.checkpoint = signal_number, checkpoint
        self.is_first_process = is_first_process


class AtomicCheckpointIO(TorchCheckpointIO):
    """Keeps a failed write for `RunCheckpoint`: raised here, it would strand the other ranks."""

    def __init__(self) -> None:
        self.defers_errors = False
        self.error: WriteError | None = None

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        try:
            write_checkpoint(checkpoint, Path(path))
        except WriteError as error:
            if not self.defers_errors:
                raise
            self.error = error

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return read_checkpoint(Path(path))


class RunCheckpoint(Checkpoint):
    """Saves only between steps, so never between the generator's update and the autoencoder's.

    The first SIGTERM or Ctrl-C on any rank saves and raises `Interrupted` on all of them. A second
    Ctrl-C stops at once. In a SLURM job, SIGUSR1 acts like SIGTERM.

    Args:
        every_seconds: Time between saves.

    Attributes:
        keeps_copy: Whether this rank saves too, since its machine does not see rank zero's disk.
    """

    def __init__(self, every_seconds: float = 60.0) -> None:
        require_range("checkpoint.every_seconds", every_seconds, 0)
        self.every_seconds = every_seconds
        self.path = Path("checkpoints/last.ckpt")
        self._io = AtomicCheckpointIO()
        self.is_complete = self.keeps_copy = False
        self._copy: dict[str, Any] = {}
        self._signal = 0
        self._previous_handlers: dict[signal.Signals, Any] = {}
        self._saved_at, self._saved_step = time.monotonic(), -1
        self._metrics: dict[str, float] = {}

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        trainer.strategy.checkpoint_io = self._io

    def on_save_checkpoint(self, trainer: Trainer, model: Any, checkpoint: dict[str, Any]) -> None:
        """Lightning keeps neither the values that are monitored nor a decision to stop early."""
        metrics = {name: float(value) for name, value in trainer.callback_metrics.items()}
        checkpoint.setdefault(KEY, {}).update(metrics=metrics, should_stop=trainer.should_stop)
        self._copy = checkpoint if self.keeps_copy else {}

    def on_load_checkpoint(self, trainer: Trainer, model: Any, checkpoint: dict[str, Any]) -> None:
        self._metrics = checkpoint[KEY].get("metrics", {})
        # A run that goes on in another folder is meant to train further.
        if is_same_file(Path(str(trainer.ckpt_path)), self.path):
            trainer.should_stop = checkpoint[KEY].get("should_stop", False)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        trainer.callback_metrics.update({k: torch.tensor(v) for k, v in self._metrics.items()})
        if trainer.is_global_zero:
            remove_leftovers(self.path)
        self._saved_at = time.monotonic()
        requeue = [signal.SIGUSR1] if "SLURM_JOB_ID" in os.environ else []
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT, *requeue):
                self._previous_handlers[number] = signal.signal(number, self._note_signal)

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        # After an epoch's last step, wait for its end: the metrics are logged there.
        done = compat.batches_done(trainer)[0]
        is_last = trainer.is_last_batch or trainer.global_step == trainer.max_steps
        if not is_last and done % trainer.accumulate_grad_batches == 0:
            self._at_boundary(trainer)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        is_last = trainer.should_stop or trainer.current_epoch + 1 == trainer.max_epochs
        is_last |= trainer.global_step == trainer.max_steps
        try:
            self._at_boundary(trainer, force=is_last)
        except Interrupted:
            # Lightning would log the epoch only after this hook, and a resumed run starts later.
            publish(trainer, compat.pending_epoch_metrics(trainer), trainer.current_epoch)
            raise
        # A Trainer's `min_epochs` may overrule a callback that asks to stop.
        if is_last and trainer.current_epoch + 1 >= (trainer.min_epochs or 0):
            self._hand_back(trainer)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._saved_step != trainer.global_step:
            self._save(trainer)
        self._hand_back(trainer)

    def _hand_back(self, trainer: Trainer) -> None:
        """All training is saved, so a signal may now stop the scoring at once."""
        self.is_complete = True
        self._restore_handlers()
        if self._signal and trainer.world_size == 1:  # It came during the last save.
            raise Interrupted(self._signal, self.path, True)

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not on_rank_zero(trainer, self.path.exists):  # Nothing was left to train.
            self._save(trainer)

    def on_exception(self, *_: Any) -> None:
        self._restore_handlers()

    def _note_signal(self, number: int, frame: FrameType | None) -> None:
        if self._signal == number == signal.SIGINT:
            raise KeyboardInterrupt
        self._signal = number

    def _restore_handlers(self) -> None:
        while self._previous_handlers:
            signal.signal(*self._previous_handlers.popitem())

    def _at_boundary(self, trainer: Trainer, force: bool = False) -> None:
        state = [self._signal, time.monotonic() - self._saved_at >= self.every_seconds]
        if trainer.world_size > 1:
            own = torch.tensor(state, device=trainer.strategy.root_device)
            state = trainer.strategy.all_gather(own).amax(0).tolist()
        number, is_due = state
        if number or is_due or force:
            self._save(trainer)
        if number:
            raise Interrupted(number, self.path, trainer.is_global_zero)

    def _save(self, trainer: Trainer) -> None:
        self._saved_at, self._saved_step = time.monotonic(), trainer.global_step
        self._io.defers_errors = True
        trainer.save_checkpoint(self.path)
        self._io.defers_errors = False
        if self.keeps_copy:
            write_checkpoint(self._copy, self.path)

        def raise_any_error() -> None:
            if self._io.error is not None:
                raise self._io.error

        on_rank_zero(trainer, raise_any_error)
