"""What the figures need from a run's folder."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from aug_mae.evaluation import geometry
from aug_mae.recipes import flatten
from aug_mae.report.projection import to_plane
from aug_mae.storage.run_folder import RunFolder, read_metrics


class FinishedRun:
    def __init__(self, path: Path, name: str | None = None) -> None:
        folder = RunFolder(path)
        self.name = self.short_name = name or path.resolve().name
        self.results: dict[str, Any] = folder.read_results()
        self.config = flatten(folder.read_config())
        self.snapshot = folder.read_snapshot()
        self._metrics = read_metrics(folder.metrics)

    def curve(self, key: str) -> tuple[np.ndarray, np.ndarray]:
        """The epochs at which `key` was logged, and its values."""
        rows = [row for row in self._metrics if key in row]
        return np.array([row["epoch"] for row in rows]), np.array([row[key] for row in rows])

    @cached_property
    def points(self) -> np.ndarray:
        return to_plane(self.snapshot.embeddings)

    @cached_property
    def positive_pairs(self) -> tuple[str, np.ndarray]:
        """Same-label pairs, or neighbours if there are no labels."""
        pairs = geometry.same_label_pairs(self.snapshot.labels)
        return ("same-label pairs", pairs) if pairs.size else ("neighbours", self.snapshot.edges)

    def pair_distances(self, on_circle: bool) -> np.ndarray:
        rows = torch.from_numpy(self.points if on_circle else self.snapshot.embeddings)
        return geometry.pair_distances(rows, self.positive_pairs[1]).numpy()

    def uniformity(self, on_circle: bool) -> float:
        rows = torch.from_numpy(self.points if on_circle else self.snapshot.embeddings)
        return geometry.uniformity(rows)
