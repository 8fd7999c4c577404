"""Filling a run's folder."""

from pathlib import Path
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from aug_mae.callbacks.inference import model_and_data, on_rank_zero
from aug_mae.callbacks.metrics_file import MetricsFile
from aug_mae.callbacks.snapshot import take_snapshot
from aug_mae.recipes import flatten
from aug_mae.run_folder import RunFolder


class RunRecorder(Callback):
    """Makes the folder once every check has passed. `finish` marks the run as complete.

    `built` holds the config's callbacks, and `source` is the run that this one resumes.
    """

    def __init__(
        self,
        folder: RunFolder | None,
        config: dict[str, Any],
        built: Any,
        saved: dict[str, Any] | None,
        source: RunFolder | None,
    ) -> None:
        self.folder, self.is_named = folder or RunFolder(Path()), folder is not None
        self.config, self.built, self.source = config, built, source
        self.metrics = MetricsFile(self.folder.metrics)
        self.epochs_done = 0
        if saved is not None:
            self.epochs_done = saved["loops"]["fit_loop"]["epoch_progress"]["total"]["processed"]

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.folder = RunFolder(on_rank_zero(trainer, self._open_folder))
        checkpoint = self.built.checkpoint
        checkpoint.path, checkpoint.config = self.folder.checkpoint, self.config
        self.built.wandb.start(trainer, self.folder, self.config, self.source)

    def _open_folder(self) -> Path:
        options = flatten(self.config)
        name = options.get("data.name") or Path(options.get("data.edges") or "run").stem
        folder = self.folder if self.is_named else RunFolder.create_new(name.lower())
        folder.write_config(self.config)
        self.metrics.path = folder.metrics
        self.metrics.continue_from(self.source.metrics if self.source else None, self.epochs_done)
        return folder.path

    def finish(self, trainer: Trainer) -> None:
        if not trainer.is_global_zero:
            return
        model, data = model_and_data(trainer)
        self.folder.write_snapshot(take_snapshot(model.to(trainer.strategy.root_device), data))
        last_epoch = self.metrics.last_row
        health = {name: last_epoch[name] for name in last_epoch if name.startswith("mask/")}
        self.folder.write_results(
            {
                **self.built.probe.scores,
                **health,
                **self.built.geometry.values,
                "train/seconds": self.built.checkpoint.seconds,
            }
        )
