"""Checkpoints by elapsed time, at the end, and on a signal."""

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

from aug_mae.atomic import WriteError, remove_leftovers
from aug_mae.callbacks.inference import on_rank_zero
from aug_mae.checkpoint import KEY, read_checkpoint, write_checkpoint
from aug_mae.errors import require_range


class Interrupted(BaseException):
    """A signal stopped the run, after a checkpoint was saved."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal.Signals(signal_number).name)
        self.signal_number = signal_number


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
    Ctrl-C stops at once.

    Args:
        every_seconds: Time between saves.
    """

    def __init__(self, every_seconds: float = 60.0) -> None:
        require_range("checkpoint.every_seconds", every_seconds, 0)
        self.every_seconds = every_seconds
        self.path = Path("checkpoints/last.ckpt")
        self.config: dict[str, Any] = {}
        self.seconds = 0.0
        self._io = AtomicCheckpointIO()
        self._signal = 0
        self._previous_handlers: dict[signal.Signals, Any] = {}
        self._saved_at, self._saved_step = time.monotonic(), -1

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        trainer.strategy.checkpoint_io = self._io

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            remove_leftovers(self.path)
        self._saved_at = time.monotonic()
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                self._previous_handlers[number] = signal.signal(number, self._note_signal)

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        # After an epoch's last step, wait for its end: the metrics are logged there.
        if trainer.fit_loop.epoch_loop.batch_progress.current.ready < trainer.num_training_batches:
            self._at_boundary(trainer)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        is_last = trainer.should_stop or trainer.current_epoch + 1 == trainer.max_epochs
        try:
            self._at_boundary(trainer, force=is_last)
        except Interrupted:
            # Lightning would log the epoch only after this hook, and a resumed run starts later.
            connector, step = trainer._logger_connector, trainer.fit_loop.epoch_loop.total_batch_idx
            epoch = {"epoch": torch.tensor(trainer.current_epoch)}
            connector.log_metrics({**connector.metrics["log"], **epoch}, step)
            raise
        if is_last:
            self._restore_handlers()

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._saved_step != trainer.global_step:
            self._save(trainer)
        self._restore_handlers()

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not on_rank_zero(trainer, self.path.exists):  # Nothing was left to train.
            self._save(trainer)

    def on_exception(self, *_: Any) -> None:
        self._restore_handlers()

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        checkpoint.setdefault(KEY, {}).update(config=self.config, seconds=self.seconds)

    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        self.seconds = checkpoint[KEY].get("seconds", 0.0)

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
            raise Interrupted(number)

    def _save(self, trainer: Trainer) -> None:
        now = time.monotonic()
        self.seconds += now - self._saved_at
        self._saved_at, self._saved_step = now, trainer.global_step
        self._io.defers_errors = True
        trainer.save_checkpoint(self.path)
        self._io.defers_errors = False

        def raise_any_error() -> None:
            if self._io.error is not None:
                raise self._io.error

        on_rank_zero(trainer, raise_any_error)
