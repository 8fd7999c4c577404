"""Mirroring a run in Weights & Biases."""

import io
import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from lightning.pytorch import Callback, Trainer
from lightning.pytorch.loggers import WandbLogger

from aug_mae.errors import InputError, command_line, first_line
from aug_mae.methods.training_log import STEP_PREFIX
from aug_mae.storage.atomic import write_text
from aug_mae.storage.run_folder import RunFolder

log = logging.getLogger(__name__)

TABLE_KEY = "embed/table"
FIGURE_PREFIX = "figures/"
TIMEOUT_SECONDS = 30
TABLE_ROWS = 1000
FINISH_SECONDS = 300  # W&B would retry an upload for seven days. `wandb sync` can finish it.


class _Logger(WandbLogger):
    """A signal to the whole job ends W&B's own process first, and the run must still save."""

    is_lost = False

    def log_metrics(self, *args: Any, **kwargs: Any) -> None:
        if self.is_lost:
            return
        try:
            super().log_metrics(*args, **kwargs)
        except Exception as error:  # W&B raises several kinds, some of them private.
            self.is_lost = True
            log.warning("W&B has stopped (%s). metrics.csv has all values.", first_line(error))


class WandbRun(Callback):
    """Logs the config, the curves, the figures and a table of embeddings to W&B.

    With no login or no server it works offline, and never asks anything.

    Args:
        enabled: Turn it on.
        project: The W&B project. By default WANDB_PROJECT, else aug-mae.
        entity: The W&B team or user.
        name: The run's name. By default its folder's.
        log_checkpoint: Also upload the last checkpoint, as an artifact.
    """

    def __init__(
        self,
        enabled: bool = False,
        project: str | None = None,
        entity: str | None = None,
        name: str | None = None,
        log_checkpoint: bool = False,
    ) -> None:
        self.enabled, self.log_checkpoint = enabled, log_checkpoint
        self.project, self.entity, self.name = project, entity, name
        self._run: Any = None

    def start(self, trainer: Trainer, folder: RunFolder, source: RunFolder | None) -> None:
        """Begin the W&B run, or continue that of the run in `source`."""
        if not self.enabled or not trainer.is_global_zero:
            return
        import wandb  # Seconds to load.

        options: dict[str, Any] = {
            "project": self.project or os.environ.get("WANDB_PROJECT") or "aug-mae",
            "entity": self.entity,
            "name": self.name or os.environ.get("WANDB_NAME") or folder.path.resolve().name,
            "dir": folder.path,
        }
        # A finished run that is trained further is a new one, and must leave the old as it is.
        if source is not None and source.wandb_id.is_file() and not source.results.exists():
            options["id"] = source.wandb_id.read_text().strip()
        try:
            self._run = _open(wandb, options)
        except (wandb.Error, ValueError) as error:
            raise InputError(f"W&B refused the wandb options: {first_line(error)}") from error
        self._run.define_metric("*", step_metric="epoch")
        self._run.define_metric(f"{STEP_PREFIX}*", step_metric="trainer/global_step")
        write_text(folder.wandb_id, self._run.id)
        trainer.loggers = [*trainer.loggers, _Logger(experiment=self._run)]

    def finish(self, folder: RunFolder) -> None:
        if self._run is None:
            return
        import wandb
        from PIL import Image

        from aug_mae.report.finished_run import FinishedRun
        from aug_mae.report.gallery import exhibits

        run = FinishedRun(folder.path)
        media: dict[str, Any] = {
            f"{FIGURE_PREFIX}{exhibit.name}": wandb.Image(
                Image.open(io.BytesIO(exhibit.render("png"))), caption=exhibit.note
            )
            for exhibit in exhibits([run])
        }
        self._run.log(media | {TABLE_KEY: wandb.Table(*_embedding_table(run))})
        self._run.summary.update({k: v for k, v in run.results.items() if "/" in k})
        if self.log_checkpoint and folder.checkpoint.exists():
            self._run.log_artifact(folder.checkpoint, name=f"model-{self._run.id}", type="model")
        self._close(0)

    def on_exception(self, *_: Any) -> None:
        self._close(1)

    def _close(self, exit_code: int) -> None:
        run, self._run = self._run, None
        if run is None:
            return
        stored, is_offline = Path(run.dir).parent, run.offline
        try:
            run.finish(exit_code)
        except Exception:  # Its process has ended, and has written what it had.
            _forget_service()
        if is_offline:
            # W&B numbers the parts that began in the same second, after the id.
            parts = command_line(map(str, sorted(stored.parent.glob(f"offline-run-*-{run.id}*"))))
            log.info("W&B ran offline. To upload the run: wandb login && wandb sync %s", parts)


def _forget_service() -> None:
    """Or W&B would try to reach it again at the exit, and print a traceback."""
    import wandb

    with suppress(Exception):
        wandb.teardown()


def _open(wandb: Any, options: dict[str, Any]) -> Any:
    limits = {"init_timeout": TIMEOUT_SECONDS, "finish_timeout": FINISH_SECONDS}
    settings = wandb.Settings(**limits, console="off", quiet=True)
    # Also offline: without it, syncing a later part would replace the earlier curves.
    options = options | {"resume": "allow" if "id" in options else None}
    if os.environ.get("WANDB_MODE") in ("offline", "dryrun", "disabled"):
        return wandb.init(**options, settings=settings)
    try:
        if wandb.login(prompt=False, verify=False):
            return wandb.init(**options, settings=settings)
        log.info("There is no W&B login, so W&B runs offline.")
    except wandb.Error as error:
        log.warning("W&B cannot go online, so it runs offline: %s", first_line(error))
    return wandb.init(**options, mode="offline", settings=settings)


def _embedding_table(run: Any) -> tuple[list[str], list[list[Any]]]:
    snapshot = run.snapshot
    names = [*snapshot.class_names.tolist(), ""]  # The last is label -1's.
    step = -(-len(snapshot.ids) // TABLE_ROWS)
    columns = (snapshot.ids, snapshot.labels, run.points, snapshot.embeddings)
    return ["id", "label", "x", "y", "embedding"], [
        [str(name), names[label], *point.tolist(), row.tolist()]
        for name, label, point, row in zip(*(column[::step] for column in columns), strict=True)
    ]
