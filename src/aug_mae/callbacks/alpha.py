"""The easy-to-hard schedule."""

from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from aug_mae.errors import require_range
from aug_mae.methods import AugMAE
from aug_mae.storage.checkpoint import KEY


class AlphaSchedule(Callback):
    """Moves the generator's share in the masks.

    `alpha = start + (epoch / epochs) ** exponent * (end - start)`. A run of under ten epochs, or
    one that `max_steps` ends, counts steps instead. It does nothing with no generator.

    Args:
        start: Alpha in the first epoch.
        end: Alpha at the end of training.
        exponent: Below 1, masks get hard sooner (eta).
    """

    config_section = "alpha"

    def __init__(self, start: float = 0.0, end: float = 1.0, exponent: float = 1.0) -> None:
        require_range("alpha.start", start, 0, 1)
        require_range("alpha.end", end, 0, 1)
        require_range("alpha.exponent", exponent, 0, ends="(]")
        self.start, self.end, self.exponent = start, end, exponent

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        if isinstance(pl_module, AugMAE) and pl_module.generator is not None:
            share = pl_module.progress**self.exponent
            pl_module.alpha = self.start + share * (self.end - self.start)
            pl_module.training_log.settings["mask/alpha"] = pl_module.alpha

    def on_save_checkpoint(self, trainer: Trainer, model: Any, checkpoint: dict[str, Any]) -> None:
        if isinstance(model, AugMAE):
            checkpoint.setdefault(KEY, {})["alpha"] = model.alpha

    def on_load_checkpoint(self, trainer: Trainer, model: Any, checkpoint: dict[str, Any]) -> None:
        """A run that is resumed after its last step still measures its masks."""
        if isinstance(model, AugMAE):
            model.alpha = checkpoint[KEY].get("alpha", model.alpha)
            if model.generator is not None:
                model.training_log.settings["mask/alpha"] = model.alpha
