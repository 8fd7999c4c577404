"""Choosing a run's folder, and filling it."""

import secrets
import time
import zlib
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from jsonargparse import Namespace
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.utilities import rank_zero_only

from aug_mae import compat
from aug_mae.data.base_module import BaseDataModule
from aug_mae.errors import InputError
from aug_mae.inference.embedding import on_rank_zero
from aug_mae.inference.snapshot import take_snapshot
from aug_mae.methods import Method
from aug_mae.recipes import data_name, flatten
from aug_mae.run import launchers, peers, resume
from aug_mae.run.config import input_files, plain
from aug_mae.run.metrics_file import MetricsFile
from aug_mae.storage.checkpoint import KEY, read_checkpoint
from aug_mae.storage.run_folder import RunFolder


class RunRecorder(Callback):
    """Makes the folder once every check has passed, and holds its lock until the block ends.

    Attributes:
        resumed: The checkpoint that the run goes on from, and `saved` its content.
        parts: The config's callbacks, which the caller sets.
    """

    def __init__(self, config: Namespace, resumes: bool = True) -> None:
        self.config, self.parts, self.seconds = plain(config), Namespace(), 0.0
        self.resumed = Path(config.ckpt_path).expanduser() if config.ckpt_path and resumes else None
        self.source = None if self.resumed is None else RunFolder.holding(self.resumed)
        named = RunFolder(Path(config.run_dir)) if config.run_dir else self.source
        self.is_named = named is not None
        self.folder = named or RunFolder(_new_path(self.config))
        self.saved = None if self.resumed is None else read_checkpoint(self.resumed)
        if resumes and launchers.is_requeued() and self.folder.checkpoint.exists():
            own = read_checkpoint(self.folder.checkpoint)
            if own[KEY].get("slurm_job") == launchers.slurm_job():
                self.resumed, self.source, self.saved = self.folder.checkpoint, self.folder, own
                self.is_named = True
        if self.saved is not None:
            resume.require_no_conflict(self.saved, self.config, is_training=True)
        self.inputs = input_files(config)
        self.metrics = MetricsFile(self.folder.metrics)
        self._started = time.monotonic()

    def __enter__(self) -> Self:
        with ExitStack() as on_failure:
            on_failure.callback(self.folder.release)
            if self.is_named:
                rank_zero_only(self.folder.require_free)(self.resumed, self.inputs)
            on_failure.pop_all()
        return self

    def __exit__(self, *_: Any) -> None:
        self.folder.release()

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if stage != "fit":
            return
        if trainer.world_size > 1:
            peers.PEERS.join()
            self._require_same_start(trainer)
        path = on_rank_zero(trainer, self._open_folder)
        if not trainer.is_global_zero:
            self.folder = RunFolder(path)
        if trainer.num_nodes > 1 and not self._sees_folder(trainer) and not trainer.local_rank:
            self.folder.claim(self.resumed, self.inputs)
            self.folder.write_config(self.config)
            self.parts.checkpoint.keeps_copy = True
        self.metrics.path, self.parts.checkpoint.path = self.folder.metrics, self.folder.checkpoint
        self.metrics.epoch = lambda: trainer.current_epoch
        pl_module.run_settings = flatten(self.config)  # type: ignore[assignment]
        self.parts.wandb.start(trainer, self.folder, self.source)

    def _require_same_start(self, trainer: Trainer) -> None:
        """Each rank has looked for the checkpoint by itself."""
        step = None if self.saved is None else self.saved["global_step"]
        if not trainer.strategy.reduce_boolean_decision(trainer.strategy.broadcast(step) == step):
            raise InputError(
                "The machines do not all have the same checkpoint. Copy the first one's run folder "
                "to the others, or put `run_dir` on a disk that they share."
            )

    def _sees_folder(self, trainer: Trainer) -> bool:
        """Whether this rank's folder is rank zero's."""
        mark = self.folder.path / trainer.strategy.broadcast(f".{secrets.token_hex(8)}")
        on_rank_zero(trainer, mark.touch)
        is_shared = mark.exists()
        trainer.strategy.barrier()
        rank_zero_only(mark.unlink)()
        return is_shared

    def _open_folder(self) -> Path:
        if not self.is_named:
            self.folder = RunFolder.create_new(self.folder.path)
        self.folder.claim(self.resumed, self.inputs)
        self.folder.write_config(self.config)
        self.metrics.path = self.folder.metrics
        epochs = 0 if self.saved is None else compat.epochs_begun(self.saved)
        self.metrics.continue_from(self.source.metrics if self.source else None, epochs)
        return self.folder.path

    def on_train_start(self, *_: Any) -> None:
        self._started = time.monotonic()

    def on_train_batch_end(self, *_: Any) -> None:
        now = time.monotonic()
        self.seconds, self._started = self.seconds + now - self._started, now

    def on_save_checkpoint(self, trainer: Trainer, model: Any, checkpoint: dict[str, Any]) -> None:
        ours = {"config": self.config, "seconds": self.seconds, "slurm_job": launchers.slurm_job()}
        checkpoint.setdefault(KEY, {}).update(ours)

    def on_load_checkpoint(self, trainer: Trainer, model: Any, checkpoint: dict[str, Any]) -> None:
        self.seconds = checkpoint[KEY].get("seconds", 0.0)

    def finish(self, model: Method, data: BaseDataModule, results: dict[str, float]) -> None:
        """Writing the results marks the run as finished."""
        self.folder.write_snapshot(take_snapshot(model, data))
        health = {k: v for k, v in self.metrics.last_row.items() if k.startswith("mask/")}
        self.folder.write_results({**health, **results, "train/seconds": self.seconds})
        self.parts.wandb.finish(self.folder)


def _new_path(config: dict[str, Any]) -> Path:
    """Named after the data, and after the job under SLURM, so that a requeued one finds it."""
    options, job = flatten(config), launchers.slurm_job()
    name, stamp = Path(data_name(options)).stem, time.strftime("%Y%m%d-%H%M%S")
    if job is not None:  # One job may hold several runs, which differ in their options.
        stamp = f"job{job}-{zlib.crc32(repr(config).encode()):08x}"
    return Path(options["trainer.default_root_dir"] or "runs", f"{name.lower()}-{stamp}")
