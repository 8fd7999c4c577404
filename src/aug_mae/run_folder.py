"""The files of a run, and their format."""

import csv
import json
import re
import shlex
import time
from dataclasses import dataclass, fields
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from aug_mae.atomic import WriteError, atomic_write, require_writable, write_text
from aug_mae.errors import InputError, first_line

FORMAT_VERSION = 1


class _Dumper(yaml.SafeDumper):
    """Quotes a text such as `1e3`, which the command line's YAML would read as a number."""


_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?[\d_.]+[eE][-+]?\d+$"), list("-+.0123456789")
)


@dataclass(frozen=True)
class Snapshot:
    """Sampled examples with the edges among them, and the generator's view of sampled nodes."""

    embeddings: np.ndarray
    ids: np.ndarray
    labels: np.ndarray
    class_names: np.ndarray
    edges: np.ndarray
    degree: np.ndarray
    hide_probability: np.ndarray
    error: np.ndarray


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.yaml"
        self.metrics = path / "metrics.csv"
        self.checkpoint = path / "checkpoints" / "last.ckpt"
        self.snapshot = path / "snapshot.npz"
        self.results = path / "results.json"
        self.wandb_id = path / "wandb-id.txt"

    @classmethod
    def holding(cls, checkpoint: Path) -> "RunFolder | None":
        folder = cls(checkpoint.parent.parent)
        return (
            folder if checkpoint.parent.name == "checkpoints" and folder.config.is_file() else None
        )

    @classmethod
    def create_new(cls, name: str) -> "RunFolder":
        """A folder under `runs/` that no other run has, even one started in the same second."""
        stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
        for attempt in count(1):
            path = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
            require_writable(path / "config.yaml")
            try:
                path.mkdir(parents=True)
                break
            except FileExistsError:
                continue
            except OSError as error:
                raise WriteError(path, first_line(error)) from error
        return cls(path)

    @property
    def resume_command(self) -> str:
        words = ["aug-mae", "fit", "--run_dir", str(self.path), "--ckpt_path", str(self.checkpoint)]
        return shlex.join(words)

    def require_free(self, resumed: Path | None) -> None:
        """Refuse a folder whose run would be lost."""
        if self.results.exists():
            raise InputError(
                f"{self.path} holds a finished run, which is never overwritten. "
                "Choose another --run_dir."
            )
        is_own = resumed is not None and resumed.resolve().is_relative_to(self.path.resolve())
        if self.checkpoint.exists() and not is_own:
            raise InputError(
                f"{self.path} holds an unfinished run. Choose another --run_dir, "
                f"or continue it with: {self.resume_command}"
            )
        if self.config.exists() and "format_version" not in self.config.read_text(errors="replace"):
            raise InputError(
                f"{self.config} is not a run's and would be lost. Choose another --run_dir."
            )
        require_writable(self.config)
        require_writable(self.checkpoint)

    def write_config(self, config: dict[str, Any]) -> None:
        write_text(self.config, yaml.dump(config, Dumper=_Dumper, sort_keys=False))

    def write_results(self, results: dict[str, Any]) -> None:
        write_text(
            self.results, json.dumps({"format_version": FORMAT_VERSION, **results}, indent=2)
        )

    def write_snapshot(self, snapshot: Snapshot) -> None:
        with atomic_write(self.snapshot) as file:
            np.savez(file, **vars(snapshot))

    def read_results(self) -> dict[str, Any]:
        return self._read(self.results, json.loads)

    def read_config(self) -> dict[str, Any]:
        return self._read(self.config, yaml.safe_load)

    def read_snapshot(self) -> Snapshot:
        try:
            with self.snapshot.open("rb") as file, np.load(file) as arrays:
                return Snapshot(**{field.name: arrays[field.name] for field in fields(Snapshot)})
        except Exception as error:  # Damaged bytes can fail the zip reader in many ways.
            raise self._unreadable(self.snapshot, error) from error

    def _read(self, path: Path, parse: Any) -> dict[str, Any]:
        try:
            content = parse(path.read_text(encoding="utf-8"))
            version = content["format_version"]
        except (OSError, ValueError, TypeError, KeyError, yaml.YAMLError) as error:
            raise self._unreadable(path, error) from error
        require_known_version(version, str(path))
        return content

    def _unreadable(self, path: Path, error: Exception) -> InputError:
        if self.checkpoint.exists() and not self.results.exists():
            return InputError(f"{self.path} is not finished. Continue it: {self.resume_command}")
        return InputError(
            f"Cannot read {path} ({first_line(error)}). Give the folder of a finished run."
        )


def require_known_version(version: Any, name: str) -> None:
    if not isinstance(version, int) or version > FORMAT_VERSION:
        raise InputError(
            f"{name} has format_version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade aug-mae."
        )


def read_metrics(path: Path) -> list[dict[str, float]]:
    """The rows of a metrics.csv without their empty cells, or none if there is no such file."""
    if not path.is_file():
        return []
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
        whole = (line for line in lines if line.endswith("\n"))  # A kill can cut the last one.
        rows = [
            {name: float(cell) for name, cell in row.items() if cell}
            for row in csv.DictReader(whole)
        ]
        if not all("epoch" in row and "step" in row for row in rows):
            raise ValueError("no epoch or step column")
    except (OSError, ValueError, TypeError, csv.Error) as error:
        raise InputError(
            f"Cannot read {path} ({first_line(error)}). Restore or delete it."
        ) from error
    return rows
