"""One progress bar for a whole run. Lightning's own restarts each epoch, often after one step."""

import sys
import time
from typing import Any

from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import ProgressBar
from tqdm.auto import tqdm

from aug_mae import compat
from aug_mae.methods.schedule import planned_epochs

_SHOWN = ("train/loss", "val/accuracy", "val/micro_f1")


class RunProgress(ProgressBar):
    def __init__(self) -> None:
        super().__init__()
        self._enabled = True
        self._bar: tqdm | None = None

    def disable(self) -> None:
        self._enabled = False

    def enable(self) -> None:
        self._enabled = True

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        total = self.total_train_batches * planned_epochs(trainer)
        total = trainer.max_steps if total == float("inf") else total
        self._bar = tqdm(
            desc="Training",
            total=total if 0 < total < float("inf") else None,
            initial=compat.batches_done(trainer)[1],
            unit="step",
            disable=not self._enabled,
            mininterval=0.2 if sys.stderr.isatty() else 10,  # A log file keeps every update.
        )

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if (bar := self._bar) is None or bar.disable:
            return
        # Reading a value waits for the device, so it is done only when the bar will be drawn.
        if time.time() - bar.last_print_t >= bar.mininterval or bar.n + 1 == bar.total:
            metrics = trainer.callback_metrics
            shown = [f"{name} {metrics[name]:.3f}" for name in _SHOWN if name in metrics]
            epoch = f"epoch {trainer.current_epoch + 1}/{planned_epochs(trainer)}"
            bar.set_postfix_str(", ".join([epoch, *shown]), refresh=False)
        bar.update()
        if bar.n == bar.total:  # Or it would count the embedding's time as well.
            bar.close()

    def on_train_end(self, *_: Any) -> None:
        if self._bar is not None:
            self._bar.close()

    def on_exception(self, *_: Any) -> None:
        self.on_train_end()
