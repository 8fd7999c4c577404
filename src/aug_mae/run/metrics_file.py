"""A run's `metrics.csv`. Lightning's CSV logger would delete the history on resuming."""

import csv
import io
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from aug_mae.methods.training_log import STEP_PREFIX
from aug_mae.storage.atomic import WriteError, write_text
from aug_mae.storage.run_folder import read_metrics


class MetricsFile(Logger):
    """One row an epoch, written as the epoch ends."""

    is_by_epoch = True

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self._rows: dict[int, dict[str, Any]] = {}
        self._columns = ["epoch", "step"]
        self.epoch: Callable[[], int] = lambda: 0  # For values that come with none, such as rates.

    @property
    def name(self) -> str:
        return ""

    @property
    def version(self) -> str:
        return ""

    @property
    def save_dir(self) -> str:
        return str(self.path.parent)

    @property
    def last_row(self) -> dict[str, Any]:
        return self._rows[max(self._rows)] if self._rows else {}

    def log_hyperparams(self, *args: Any, **kwargs: Any) -> None:
        """The run's config.yaml holds them."""

    def continue_from(self, history: Path | None, epochs: int) -> None:
        """Take over the rows of the epochs that a checkpoint has begun. Later ones are redone."""
        for row in read_metrics(history) if history else []:
            if row["epoch"] < epochs:
                self._merge(row)
        self._rewrite()

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        metrics = {name: v for name, v in metrics.items() if not name.startswith(STEP_PREFIX)}
        if not metrics.keys() - {"epoch"}:
            return
        row = {"epoch": self.epoch(), **metrics, "step": step or 0}
        if not self._merge(row) or len(self._rows) == 1:
            self._rewrite()
            return
        try:
            with self.path.open("a", newline="") as file:
                csv.DictWriter(file, self._columns).writerow(self._rows[int(row["epoch"])])
        except OSError as error:
            raise WriteError(self.path, error) from error

    def _merge(self, row: Mapping[str, float]) -> bool:
        """Returns whether the row is a new one that fits the header, and so can be appended."""
        epoch = int(row["epoch"])
        new_columns = [name for name in row if name not in self._columns]
        self._columns += new_columns
        is_new = epoch > max(self._rows, default=-1)
        self._rows.setdefault(epoch, {}).update(row, epoch=epoch, step=int(row["step"]))
        return is_new and not new_columns

    def _rewrite(self) -> None:
        text = io.StringIO()
        writer = csv.DictWriter(text, self._columns)
        writer.writeheader()
        writer.writerows(row for _, row in sorted(self._rows.items()))
        write_text(self.path, text.getvalue())
