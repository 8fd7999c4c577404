"""The values that a model logs as it trains: each step's, and their means over an epoch."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from lightning.pytorch import LightningModule
from torch import Tensor

from aug_mae import compat
from aug_mae.errors import AugMAEError

STEP_PREFIX = "step/"
STEPS_PER_READ = 50


class _Row(NamedTuple):
    epoch: int
    step: int
    values: dict[str, Tensor]
    settings: dict[str, float]


class TrainingLog:
    """Lightning's `log` reads each value from the device, and so waits for it.

    Attributes:
        is_deferred: Keep the values on the device, and hand them to the loggers now and then.
        settings: Plain numbers to log with each epoch, such as the learning rate.
    """

    def __init__(self) -> None:
        self.is_deferred = False
        self.settings: dict[str, float] = {}
        self.sums: dict[str, Tensor] = {}
        self.counts = Counter[str]()
        self._waiting: list[_Row] = []
        self._diverted: list[dict[str, Tensor]] | None = None

    def record(self, model: LightningModule, values: dict[str, Tensor]) -> None:
        values = {name: value.detach().float() for name, value in values.items()}
        if self._diverted is not None:
            self._diverted.append(values)
            return
        self.counts.update(values.keys())
        for name, value in values.items():
            self.sums[name] = value + self.sums.get(name, 0)
        trainer = model.trainer
        loggers = (not getattr(logger, "is_by_epoch", False) for logger in trainer.loggers)
        if trainer.num_training_batches > 1 and any(loggers):
            by_step = {STEP_PREFIX + name: value for name, value in values.items()}
            step = compat.logged_step(trainer)
            interval = trainer.log_every_n_steps  # type: ignore[attr-defined]
            if not self.is_deferred:
                model.log_dict(by_step, on_step=True, on_epoch=False, batch_size=1)
            elif interval and (step + 1) % interval == 0:
                copies = {name: value.clone() for name, value in by_step.items()}
                self._waiting.append(_Row(model.current_epoch, step, copies, {}))

    @contextmanager
    def diverted(self) -> Iterator[list[dict[str, Tensor]]]:
        """What is recorded inside goes to the list, and counts for nothing."""
        self._diverted = []
        try:
            yield self._diverted
        finally:
            self._diverted = None

    def end_step(self, model: LightningModule) -> None:
        if self.is_deferred and compat.batches_done(model.trainer)[1] % STEPS_PER_READ == 0:
            self.flush(model)
            self._require_finite_sums(model)

    def end_epoch(self, model: LightningModule) -> None:
        means = {name: total / self.counts[name] for name, total in self.sums.items()}
        self.clear()
        if not self.is_deferred:
            model.log_dict(means | dict(sorted(self.settings.items())), sync_dist=True)
            return
        trainer, step = model.trainer, compat.last_logged_step(model.trainer)
        self._waiting.append(
            _Row(model.current_epoch, step, means, dict(sorted(self.settings.items())))
        )
        # A callback that watches one of these reads it from the device itself.
        if trainer.world_size > 1:
            self.flush(model)
        else:
            settings = {name: torch.tensor(value) for name, value in self.settings.items()}
            trainer.callback_metrics.update(means | settings)

    def clear(self) -> None:
        self.sums, self.counts = {}, Counter()

    def flush(self, model: LightningModule) -> None:
        """All ranks must call it."""
        rows, self._waiting = self._waiting, []
        if not (tensors := [value.to(model.device) for r in rows for value in r.values.values()]):
            return
        trainer = model.trainer
        numbers = iter(trainer.strategy.reduce(torch.stack(tensors)).tolist())
        for row in rows:
            values = {name: next(numbers) for name in row.values} | row.settings
            _require_finite(values, row.epoch)
            trainer.callback_metrics.update({k: torch.tensor(v) for k, v in values.items()})
            for logger in trainer.loggers if trainer.is_global_zero else ():
                logger.log_metrics(values | {"epoch": row.epoch}, row.step)
        for logger in trainer.loggers if trainer.is_global_zero else ():
            logger.save()

    def _require_finite_sums(self, model: LightningModule) -> None:
        if losses := [total for name, total in self.sums.items() if name.endswith("loss")]:
            total = model.trainer.strategy.reduce(
                torch.stack([own.to(model.device) for own in losses]).sum()
            )
            _require_finite({"loss": float(total)}, model.current_epoch)

    def state(self, model: LightningModule) -> dict[str, Any]:
        """For a checkpoint, which must not take the place of one whose weights are finite."""
        if self.is_deferred:
            self.flush(model)
            self._require_finite_sums(model)
        sums = {name: float(total) for name, total in self.sums.items()}
        return {"epoch_sums": sums, "epoch_counts": dict(self.counts)}

    def load(self, state: dict[str, Any]) -> None:
        self.sums = {name: torch.tensor(total) for name, total in state["epoch_sums"].items()}
        self.counts = Counter(state["epoch_counts"])


def _require_finite(values: dict[str, float], epoch: int) -> None:
    if not all(math.isfinite(value) for name, value in values.items() if name.endswith("loss")):
        raise not_finite(epoch)


def not_finite(epoch: int) -> AugMAEError:
    return AugMAEError(
        f"The loss stopped being finite in epoch {epoch}. Lower `lr`, "
        "set `gradient_clip`, or look for huge values in the features."
    )
