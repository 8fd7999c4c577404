"""Ending a run with the weights of its best epoch."""

from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer


class KeepBest(Callback):
    """Keeps them in memory. `scores` holds that epoch's validation scores, the latest on ties."""

    def __init__(self, monitor: str) -> None:
        self.monitor, self.scores = monitor, dict[str, float]()
        self._weights: dict[str, Any] | None = None

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.sanity_checking:  # It scores only the first batches.
            return
        found = {k: float(v) for k, v in trainer.callback_metrics.items() if k.startswith("val/")}
        if not self.scores or found[self.monitor] >= self.scores[self.monitor]:
            self.scores = found
            self._weights = {k: v.detach().clone() for k, v in pl_module.state_dict().items()}

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._weights is not None:
            pl_module.load_state_dict(self._weights)
