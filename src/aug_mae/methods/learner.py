"""How any of our models trains: optimisers, schedules, seeds and logged values."""

import logging
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.core.optimizer import LightningOptimizer
from torch import Tensor, nn
from torch.optim import Adam, Optimizer
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau
from torch_geometric.data import Data

from aug_mae import compat
from aug_mae.methods.schedule import Cosine, goes_by_step, planned_epochs, share_of_steps
from aug_mae.methods.trainers import adapt_trainer, average_buffers, log_settings
from aug_mae.methods.training_log import TrainingLog, not_finite
from aug_mae.ops.dense import encourage_heap_reuse
from aug_mae.seeding import RandomState, seeded
from aug_mae.storage import checkpoint

log = logging.getLogger(__name__)


class Learner(LightningModule):
    """Reads the hyperparameters `lr`, `weight_decay`, `cosine_schedule` and `gradient_clip`.

    Attributes:
        make_optimizer: Given the parameters, returns the optimiser to use in place of Adam.
        make_scheduler: Given the optimiser, returns the scheduler to use in place of the cosine.
        seed: With a step's position in the run, decides all of that step's random numbers.
    """

    def __init__(self) -> None:
        super().__init__()
        self.make_optimizer: Callable[[list[nn.Parameter]], Optimizer] | None = None
        self.make_scheduler: Callable[[Optimizer], LRScheduler] | None = None
        self.seed = 0
        # A user's class that writes its own step calls `descend` itself.
        self.automatic_optimization = not is_overridden(self, "training_step", "descend")
        self._before_step: RandomState | None = None
        self._is_by_step: bool | None = None
        self.training_log = TrainingLog()
        self.is_replaying = False  # A step then does only the work that a GPU can repeat.

    # Optimisers

    def configure_optimizers(self) -> Any:
        return [self.scheduled_optimizer(self.parameters())]

    def scheduled_optimizer(
        self, parameters: Iterable[nn.Parameter], *more_groups: dict[str, Any]
    ) -> dict[str, Any]:
        trained, options = [p for p in parameters if p.requires_grad], self.hparams
        if self.make_optimizer is not None:
            optimizer = self.make_optimizer(trained)
        else:
            optimizer = self.adam(trained, options["lr"], options["weight_decay"])
        for group in more_groups:
            optimizer.add_param_group(group)
        if self.make_scheduler is not None:
            scheduler = self.make_scheduler(optimizer)
        elif options["cosine_schedule"] and self.make_optimizer is None:
            scheduler = Cosine(optimizer, compat.attached_trainer(self))  # type: ignore[arg-type]
        else:
            return {"optimizer": optimizer}
        config = {"scheduler": scheduler}
        if self.automatic_optimization and isinstance(scheduler, ReduceLROnPlateau):
            config |= {"monitor": _monitor_of(scheduler), "strict": False}  # type: ignore[dict-item]
        return {"optimizer": optimizer, "lr_scheduler": config}

    def adam(self, parameters: Iterable[nn.Parameter], lr: float, weight_decay: float) -> Optimizer:
        trained = [parameter for parameter in parameters if parameter.requires_grad]
        return Adam(trained, lr=lr, weight_decay=weight_decay, fused=True)

    @property
    def progress(self) -> float:
        """The share of the run that is done, in epochs or, if there are few, in steps."""
        if self._goes_by_step():
            return share_of_steps(self.trainer, unfinished=1)
        return self.current_epoch / planned_epochs(self.trainer)

    def _goes_by_step(self) -> bool:
        if unit := self.hparams.get("schedule_by"):
            self._is_by_step = unit == "step"
        elif self._is_by_step is None:
            self._is_by_step = goes_by_step(self.trainer)
        return self._is_by_step

    # One step

    def minimise(self, terms: dict[str, Tensor]) -> Tensor | None:
        """Record the terms, and have `train/loss` lowered. `training_step` returns the result."""
        self.record(terms)
        if self.automatic_optimization:
            return self._finite(terms["train/loss"])
        optimizers = self.optimizers()
        self.descend(
            optimizers[0] if isinstance(optimizers, list) else optimizers, terms["train/loss"]
        )
        return terms["train/loss"].detach()  # For callbacks, which read it as `outputs["loss"]`.

    def descend(self, optimizer: Any, loss: Tensor) -> None:
        """One step of `optimizer` on `loss`, under manual optimisation."""
        with torch.autocast(self.device.type, enabled=False):
            self.manual_backward(self._finite(loss))
        if isinstance(optimizer, LightningOptimizer) and not self.is_replaying:
            optimizer.step()
        else:  # A bare optimiser's step, such as the generator's, does not count in `global_step`.
            bare = getattr(optimizer, "optimizer", optimizer)
            self.trainer.strategy.optimizer_step(bare, lambda: None)
        optimizer.zero_grad()

    def after_update(self) -> None:
        """Change other weights here. A checkpoint is saved before `on_train_batch_end` runs."""
        average_buffers(self, self.trainer)

    def _finite(self, loss: Tensor) -> Tensor:
        """A deferred log checks the losses when it reads them."""
        is_checked = not self.training_log.is_deferred
        if is_checked and not self.trainer.strategy.reduce(loss.detach().clone()).isfinite():
            raise not_finite(self.current_epoch)
        return loss

    def record(self, values: dict[str, Tensor]) -> None:
        """Add values to the epoch's means, which a run resumed in mid-epoch keeps.

        Any hook may call it. Outside a Trainer's training steps it does nothing.
        """
        if self.training and getattr(compat.attached_trainer(self), "training", False):
            self.training_log.record(self, values)

    # Lightning's hooks

    def setup(self, stage: str) -> None:
        adapt_trainer(self.trainer, self)
        encourage_heap_reuse()
        self._is_by_step = None  # Unless a checkpoint is about to say.

    def on_train_start(self) -> None:
        log_settings(self.trainer)
        compat.restart_only_within_an_epoch(self.trainer)
        self.trainer.optimizers[0].register_step_post_hook(
            lambda *_: None if self.is_replaying else self.after_update()
        )
        self._note_rate()
        self._refit_cosine()

    def _refit_cosine(self) -> None:
        for config in self.trainer.lr_scheduler_configs:
            if isinstance(config.scheduler, Cosine):
                config.scheduler.is_by_step = self._goes_by_step()
                config.scheduler.refit()

    def on_train_batch_start(self, batch: Data, batch_idx: int) -> None:
        if batch_idx == 0 and self.training_log.counts:  # Resumed just before an epoch's end.
            self._close_epoch()
            if self.current_epoch:
                with warnings.catch_warnings(action="ignore"):  # That no update has come before.
                    self._step_schedulers("epoch")
        self._note_rate()
        position = (self.seed, self.global_rank, self.current_epoch, batch_idx)
        self._before_step = seeded(*position, device=self.device)

    def _note_rate(self) -> None:
        self.training_log.settings["train/lr"] = self.trainer.optimizers[0].param_groups[0]["lr"]

    def on_before_optimizer_step(self, optimizer: Optimizer) -> None:
        if self.hparams["gradient_clip"] is not None:
            parameters = (p for group in optimizer.param_groups for p in group["params"])
            nn.utils.clip_grad_norm_(parameters, self.hparams["gradient_clip"])

    def on_train_batch_end(self, outputs: Any, batch: Data, batch_idx: int) -> None:
        if self._before_step is not None:  # A subclass may have replaced the hook that seeds.
            self._before_step.restore()
        self.training_log.end_step(self)
        self._step_schedulers("step")
        if self._is_by_step:
            self._refit_cosine()
        if outputs and not self.automatic_optimization and batch_idx == self.current_epoch == 0:
            self._warn_if_nothing_learns()

    def _warn_if_nothing_learns(self) -> None:
        has_gradients = any(parameter.grad is not None for parameter in self.parameters())
        if not (self.global_step or has_gradients or any(o.state for o in self.trainer.optimizers)):
            log.warning(
                "Your training_step returned a loss and took no step, so nothing is learned. "
                "Define `loss` in its place, or set self.automatic_optimization = True."
            )

    def on_train_epoch_end(self) -> None:
        self.training_log.end_epoch(self)
        self._close_epoch()
        self._step_schedulers("epoch")

    def _close_epoch(self) -> None:
        """Runs at an epoch's end, and on resuming from a checkpoint saved just before that."""
        self.training_log.clear()

    def on_validation_start(self) -> None:
        self.training_log.flush(self)

    def on_train_end(self) -> None:
        self.training_log.flush(self)
        self.training_log.is_deferred = False

    def lr_scheduler_step(self, scheduler: Any, metric: Any) -> None:
        if not self._is_stepped_here(scheduler):
            super().lr_scheduler_step(scheduler, metric)

    def _is_stepped_here(self, scheduler: Any) -> bool:
        """Lightning steps none under manual optimisation, and a plateau's after the checkpoint."""
        is_plateau = self.make_scheduler is not None and isinstance(scheduler, ReduceLROnPlateau)
        return is_plateau or not self.automatic_optimization

    def _step_schedulers(self, interval: str) -> None:
        for config in self.trainer.lr_scheduler_configs:
            if config.interval != interval or not self._is_stepped_here(config.scheduler):
                continue
            if not isinstance(scheduler := config.scheduler, ReduceLROnPlateau):
                scheduler.step()
            elif (value := self.trainer.callback_metrics.get(_monitor_of(scheduler))) is not None:
                scheduler.step(value)

    def on_save_checkpoint(self, saved: dict[str, Any]) -> None:
        saved.setdefault(checkpoint.KEY, {}).update(
            format_version=checkpoint.FORMAT_VERSION,
            seed=self.seed,
            schedules_by_step=self._is_by_step,
            **self.training_log.state(self),
        )
        saved.update(checkpoint.without_numpy(saved))

    def on_load_checkpoint(self, saved: dict[str, Any]) -> None:
        checkpoint.upgrade_checkpoint(saved, "The checkpoint")
        if "loops" in saved:
            compat.close_finished_epoch(saved)
        self.seed = saved[checkpoint.KEY]["seed"]
        self._is_by_step = saved[checkpoint.KEY]["schedules_by_step"]
        self.training_log.load(saved[checkpoint.KEY])


def is_overridden(model: Learner, *methods: str) -> bool:
    """Whether a user's class has its own version of any of the methods."""
    modules = (getattr(type(model), name).__module__ for name in methods)
    return not all(module.startswith("aug_mae.") for module in modules)


def _monitor_of(scheduler: ReduceLROnPlateau) -> str:
    return getattr(scheduler, "monitor", "train/loss")
