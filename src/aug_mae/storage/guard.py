"""The check before any command writes: no input is replaced, nor any file that is not ours.

Imports nothing slow.
"""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from aug_mae.errors import InputError
from aug_mae.storage.atomic import require_writable

Inputs = list[tuple[str, Path]]  # Each with the name of its option.

TABLE_SUFFIXES = (".csv", ".parquet")
MATRIX_SUFFIXES = (*TABLE_SUFFIXES, ".npz")

# The files of a run's folder, each with a pattern near its start that shows that we wrote it.
RUN_FILES = {
    "config.yaml": b"format_version",
    "metrics.csv": b"epoch,step",
    "results.json": b"format_version",
    "snapshot.npz": b"embeddings.npy",
    "checkpoints/last.ckpt": b"data.pkl",
}
_SIGNATURE_REACH = 2**16


def require_outputs(
    outputs: Mapping[str, Path], inputs: Inputs, run_dir: Path | None = None
) -> None:
    """`outputs` go by their options' names. A named output may replace any other file."""
    for name, path in outputs.items():
        require_writable(path)
        others = [(other, place) for other, place in outputs.items() if other != name]
        for other, place in [*others, *inputs]:
            if is_same_file(path, place) or place.resolve() in path.resolve().parents:
                raise InputError(
                    f"`{name}` would replace the `{other}` file {place}. Choose another."
                )
        folders = [
            f for f in path.resolve().parents[:2] if _is_ours(f / "config.yaml", b"format_version")
        ]
        for file in run_files([*folders, *filter(None, [run_dir])]):
            if is_same_file(path, file):
                raise InputError(f"`{name}` would replace the run's {file.name}. Choose another.")


def require_replaceable(path: Path, signature: bytes, fix: str) -> None:
    """For a file that the user did not name: an old one may go only if we wrote it.

    `signature` is a regular expression.
    """
    require_writable(path)
    if path.resolve().exists() and not _is_ours(path, signature):
        raise InputError(f"{path} was not written by aug-mae, and would be lost. {fix}")


def require_suffix(name: str, path: Path, suffixes: tuple[str, ...] = MATRIX_SUFFIXES) -> None:
    require_writable(path)
    if path.suffix.lower() not in suffixes:
        raise InputError(f"`{name}` {path} must end in {' or '.join(suffixes)}")


def files_by_option(options: Mapping[str, Any]) -> Inputs:
    """The paths in options that each hold none, one, or a list of them."""
    lists = {name: v if isinstance(v, list) else [v] for name, v in options.items()}
    return [
        (name, Path(path).expanduser()) for name, paths in lists.items() for path in paths if path
    ]


def run_files(folders: Iterable[Path]) -> list[Path]:
    return [folder / name for folder in folders for name in RUN_FILES]


def is_same_file(first: Path, second: Path) -> bool:
    """By the paths that a write would reach, through links and `..` below a missing folder."""
    first, second = first.resolve(), second.resolve()
    return first == second or (first.exists() and second.exists() and first.samefile(second))


def _is_ours(path: Path, signature: bytes) -> bool:
    if not path.resolve().is_file():
        return False
    with path.resolve().open("rb") as file:
        return re.search(signature, file.read(_SIGNATURE_REACH)) is not None
