"""Watching the shape of the embeddings and the health of the generator."""

import logging
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from aug_mae.errors import require_count
from aug_mae.inference.embedding import (
    embed_together,
    model_and_data,
    on_rank_zero,
    on_root_device,
    publish,
)
from aug_mae.inference.geometry import measure
from aug_mae.methods.schedule import planned_epochs

log = logging.getLogger(__name__)

DEFAULT_MEASUREMENTS = 10
COLLAPSED_UNIFORMITY = -0.01
COLLAPSED_RANK = 1.5


class GeometryMonitor(Callback):
    """Logs alignment, uniformity, effective rank, the theorem's two sides and mask hardness.

    Warns once if the embeddings have collapsed. `values` holds the latest measurements.

    Args:
        every_n_epochs: How often to measure, besides the last epoch. By default ten times a run,
            but at least ten epochs apart, and when sampling at the end only. 0 never measures.
    """

    config_section = "geometry"

    def __init__(self, every_n_epochs: int | None = None) -> None:
        require_count("geometry.every_n_epochs", every_n_epochs or 0, 0)
        self.every_n_epochs = every_n_epochs
        self.values: dict[str, float] = {}
        self._has_warned = self._is_current = False

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        interval, done = self.every_n_epochs, trainer.current_epoch + 1
        if interval is None and model_and_data(trainer)[1].mode in ("full", "auto"):
            interval = max(10, planned_epochs(trainer) // DEFAULT_MEASUREMENTS)
        is_last = interval != 0 and trainer.max_epochs == done
        self._is_current = is_last or bool(interval and done % interval == 0)
        if self._is_current:
            pl_module.log_dict(self._measure(trainer, done), sync_dist=True)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.every_n_epochs != 0 and not self._is_current:  # The run has ended early.
            publish(trainer, self._measure(trainer, trainer.current_epoch))
            self._is_current = True

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not self._is_current:  # The run was resumed with nothing left to do.
            with on_root_device(trainer):
                self.on_train_end(trainer, pl_module)

    def state_dict(self) -> dict[str, Any]:
        return {"values": self.values, "is_current": self._is_current}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.values, self._is_current = state_dict["values"], state_dict["is_current"]

    def _measure(self, trainer: Trainer, epochs_done: int) -> dict[str, float]:
        model, data = model_and_data(trainer)
        model.training_log.flush(model)
        embed_together(trainer)
        self.values = on_rank_zero(trainer, lambda: measure(model, data))
        uniformity, rank = self.values["embed/uniformity"], self.values["embed/effective_rank"]
        collapsed = uniformity > COLLAPSED_UNIFORMITY or rank < COLLAPSED_RANK
        if collapsed and not self._has_warned and data.graph.num_examples > 2:
            self._has_warned = True
            log.warning(
                "After epoch %d the embeddings have nearly collapsed (uniformity %.3f, effective "
                "rank %.1f). If that lasts, lower `lr` or raise `uniformity_weight`.",
                epochs_done,
                uniformity,
                rank,
            )
        return self.values
