"""How far a run has come, and the learning rate that follows from it."""

import math
from typing import Any

from lightning.pytorch import Trainer
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from aug_mae.errors import InputError


def planned_epochs(trainer: Trainer) -> int:
    """By `max_epochs` or `max_steps`, whichever ends the run first."""
    limits = [trainer.max_epochs or -1]
    if trainer.max_steps > 0 and 0 < trainer.num_training_batches < math.inf:
        steps = math.ceil(trainer.num_training_batches / trainer.accumulate_grad_batches)
        limits.append(math.ceil(trainer.max_steps / steps))
    if max(limits) < 1:
        raise InputError(
            "The schedules need the run's length. Set the Trainer's max_epochs or max_steps."
        )
    return min(limit for limit in limits if limit > 0)


class CosineByEpoch(LRScheduler):
    """Lowers the rate to zero along a cosine. A rate that anyone else sets is left alone."""

    def __init__(self, optimizer: Optimizer, trainer: Trainer) -> None:
        self.trainer, self.is_overruled = trainer, False
        self.rates = [group["lr"] for group in optimizer.param_groups]
        super().__init__(optimizer)

    def get_lr(self) -> list[Any]:
        in_use = [group["lr"] for group in self.optimizer.param_groups]
        self.is_overruled |= in_use != self.rates
        if self.is_overruled or not self.last_epoch:
            return in_use
        share = (1 + math.cos(math.pi * (self.last_epoch / planned_epochs(self.trainer)))) / 2
        self.rates = [base * share for base in self.base_lrs]
        return self.rates

    def refit(self) -> None:
        """Set this epoch's rate again, for a resumed run that may have been given a new length."""
        for group, rate in zip(self.optimizer.param_groups, self.get_lr(), strict=True):
            group["lr"] = rate

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("last_epoch", "rates", "is_overruled")}
