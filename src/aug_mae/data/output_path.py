"""Checking where embeddings are to go. Imports nothing slow."""

from pathlib import Path

from aug_mae.atomic import require_writable
from aug_mae.errors import InputError


def require_output(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".parquet", ".npz") and not path.is_dir():
        raise InputError(f"--out {path} must end in .csv, .parquet or .npz")
    require_writable(path)
