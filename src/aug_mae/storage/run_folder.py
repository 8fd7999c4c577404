"""The files of a run, and their format."""

import csv
import json
import logging
import re
from itertools import count
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import yaml

from aug_mae.errors import DAMAGE, InputError, command_line, first_line
from aug_mae.storage import guard, locks
from aug_mae.storage.atomic import atomic_write, require_writable, write_text
from aug_mae.storage.migrations import (
    FORMAT_VERSION,
    require_known_version,
    upgrade_config,
    upgrade_snapshot,
)
from aug_mae.storage.snapshot import Snapshot

log = logging.getLogger(__name__)


class _Dumper(yaml.SafeDumper):
    """Quotes a text such as `1e3`, which the command line's YAML would read as a number."""


_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?[\d_.]+[eE][-+]?\d+$"), list("-+.0123456789")
)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.yaml"
        self.metrics = path / "metrics.csv"
        self.checkpoint = path / "checkpoints" / "last.ckpt"
        self.snapshot = path / "snapshot.npz"
        self.results = path / "results.json"
        self.wandb_id = path / "wandb-id.txt"
        self._lock = locks.lock_at(path / ".lock")

    @classmethod
    def holding(cls, checkpoint: Path) -> "RunFolder | None":
        folder = cls(checkpoint.parent.parent)
        return (
            folder if checkpoint.parent.name == "checkpoints" and folder.config.is_file() else None
        )

    @classmethod
    def create_new(cls, wanted: Path) -> "RunFolder":
        """A folder that no other run has, even one started in the same second."""
        require_no_broken_link(wanted)
        for attempt in count(1):
            path = wanted if attempt == 1 else wanted.with_name(f"{wanted.name}-{attempt}")
            try:
                require_writable(path / "config.yaml")
                path.mkdir(parents=True)
                break
            except FileExistsError:
                continue
            except OSError as error:
                cause = first_line(error.__cause__ or error)
                raise InputError(f"Cannot make {path}: {cause}. Give a `run_dir`.") from error
        return cls(path)

    @property
    def resume_command(self) -> str:
        words = ["aug-mae", "fit", "--run_dir", str(self.path), "--ckpt_path", str(self.checkpoint)]
        return command_line(words)

    def claim(self, resumed: Path | None, inputs: guard.Inputs) -> None:
        """Make the folder and lock it. The system frees the lock if the process is killed."""
        require_no_broken_link(self.path)
        require_writable(self.config)
        self.path.mkdir(parents=True, exist_ok=True)
        if not self._acquire():
            log.warning("%s cannot be locked, so start no other run in it.", self.path)
        self.require_free(resumed, inputs)

    def release(self) -> None:
        self._lock.release(force=True)

    def _acquire(self) -> bool:
        try:
            return locks.acquire_if_possible(self._lock, blocking=False)
        except filelock.Timeout:
            raise InputError(
                f"Another run is using {self.path}. Wait for it, or choose another `run_dir`."
            ) from None

    def require_free(self, resumed: Path | None, inputs: guard.Inputs) -> None:
        """Refuse a folder where a run or a user's file would be lost."""
        for name, signature in guard.RUN_FILES.items():
            guard.require_replaceable(self.path / name, signature, "Choose another `run_dir`.")
        if Path(self._lock.lock_file).exists():
            self._acquire()
        if self.results.exists():
            raise InputError(
                f"{self.path} holds a finished run, which is never overwritten. "
                "Choose another `run_dir`."
            )
        is_own = resumed is not None and resumed.resolve().is_relative_to(self.path.resolve())
        if self.checkpoint.exists() and not is_own:
            raise InputError(
                f"{self.path} holds an unfinished run. Choose another `run_dir`, "
                f"or continue it with: {self.resume_command}"
            )
        for name, path in inputs:
            is_resumed = is_own and name in ("ckpt_path", "config")
            if not is_resumed and any(
                guard.is_same_file(path, f) for f in guard.run_files([self.path])
            ):
                raise InputError(
                    f"The run would replace its `{name}` file {path}. Choose another `run_dir`."
                )

    def write_config(self, config: dict[str, Any]) -> None:
        write_text(self.config, yaml.dump(config, Dumper=_Dumper, sort_keys=False))

    def write_results(self, results: dict[str, Any]) -> None:
        write_text(
            self.results, json.dumps({"format_version": FORMAT_VERSION, **results}, indent=2)
        )

    def write_snapshot(self, snapshot: Snapshot) -> None:
        with atomic_write(self.snapshot) as file:
            np.savez(file, **{name: v for name, v in vars(snapshot).items() if v is not None})

    def read_results(self) -> dict[str, Any]:
        return self._read(self.results, json.loads)

    def read_config(self) -> dict[str, Any]:
        config = self._read(self.config, yaml.safe_load)
        upgrade_config(config, str(self.config))
        return config

    def read_snapshot(self) -> Snapshot:
        try:
            with self.snapshot.open("rb") as file, np.load(file) as arrays:
                return Snapshot(**upgrade_snapshot(dict(arrays)))
        except DAMAGE as error:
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


def require_no_broken_link(folder: Path) -> None:
    """It may point to a disk that is not mounted, so what it names is not made."""
    for path in (folder, *folder.parents):
        if path.is_symlink() and not path.exists():
            raise InputError(
                f"{path} is a link to {path.readlink()}, which does not exist. Make that folder, "
                "or give another `run_dir`."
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
