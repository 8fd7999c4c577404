"""How far a run has come, and the learning rate that follows from it."""

import math
from typing import Any

from lightning.pytorch import Trainer
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from aug_mae import compat
from aug_mae.errors import InputError

FEW_EPOCHS = 10  # Fewer would move a schedule in jumps, after a whole first epoch at its start.


def _batches_an_epoch(trainer: Trainer) -> float:
    expected = getattr(trainer.train_dataloader, "expected_batches", None)
    return min(trainer.num_training_batches, expected or math.inf) or math.inf


def _limits(trainer: Trainer) -> tuple[float, float]:
    """The run's batches by `max_epochs` and by `max_steps`."""
    epochs, steps = trainer.max_epochs or -1, trainer.max_steps
    return (
        epochs * _batches_an_epoch(trainer) if epochs > 0 else math.inf,
        steps * trainer.accumulate_grad_batches if steps > 0 else math.inf,
    )


def planned_epochs(trainer: Trainer) -> int:
    """By `max_epochs` or `max_steps`, whichever ends the run first."""
    limits, batches = [trainer.max_epochs or -1], _batches_an_epoch(trainer)
    if trainer.max_steps > 0:
        steps = math.ceil(batches / trainer.accumulate_grad_batches) if batches < math.inf else 0
        limits.append(math.ceil(trainer.max_steps / steps) if steps else trainer.current_epoch + 1)
    if max(limits) < 1:
        raise InputError(
            "The schedules need the run's length. Set the Trainer's max_epochs or max_steps."
        )
    return min(limit for limit in limits if limit > 0)


def goes_by_step(trainer: Trainer) -> bool:
    """Whether steps bound the run, or it has few epochs."""
    by_epochs, by_steps = _limits(trainer)
    if by_steps < by_epochs:
        return True
    if not 0 < (trainer.max_epochs or -1) < FEW_EPOCHS:
        return False
    if by_epochs == math.inf:
        raise InputError(
            "The schedules need the run's length, and the data has none. Set the Trainer's "
            "max_steps, or give the dataset a __len__."
        )
    return True


def share_of_steps(trainer: Trainer, unfinished: int = 0) -> float:
    """The share of the run's batches that have begun, less those `unfinished`."""
    return min(max(compat.batches_done(trainer)[1] - unfinished, 0) / min(_limits(trainer)), 1)


class Cosine(LRScheduler):
    """Lowers the rate to zero along a cosine. A rate that anyone else sets is left alone."""

    def __init__(self, optimizer: Optimizer, trainer: Trainer) -> None:
        self.trainer, self.is_overruled, self.is_by_step = trainer, False, False
        self.rates = [group["lr"] for group in optimizer.param_groups]
        super().__init__(optimizer)

    def get_lr(self) -> list[Any]:
        """For an epoch's end, which changes nothing in a schedule by steps."""
        return self._rates_now(is_held=self.is_by_step or not self.last_epoch)

    def refit(self) -> None:
        """Set the rate again: after each step, or for a resumed run that may have a new length."""
        rates = self._rates_now(is_held=not (self.is_by_step or self.last_epoch))
        for group, rate in zip(self.optimizer.param_groups, rates, strict=True):
            group["lr"] = rate

    def _rates_now(self, is_held: bool) -> list[Any]:
        in_use = [group["lr"] for group in self.optimizer.param_groups]
        self.is_overruled |= in_use != self.rates
        if self.is_overruled or is_held:
            return in_use
        if self.is_by_step:
            done = share_of_steps(self.trainer)
        else:
            done = self.last_epoch / planned_epochs(self.trainer)
        share = (1 + math.cos(math.pi * done)) / 2
        self.rates = [base * share for base in self.base_lrs]
        return self.rates

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("last_epoch", "rates", "is_overruled")}
