"""The checkpoint format: Lightning's, with plain values only and one entry of our own."""

import io
import zipfile
from pathlib import Path
from typing import Any

import torch

from aug_mae.atomic import atomic_write
from aug_mae.errors import InputError

KEY = "aug_mae"
FORMAT_VERSION = 1


def write_checkpoint(checkpoint: dict[str, Any], path: Path) -> None:
    # Through memory, because torch reports a full disk as an error of its zip writer.
    buffer = io.BytesIO()
    torch.save(checkpoint, buffer)
    with atomic_write(path) as file:
        file.write(buffer.getbuffer())


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Load and check a checkpoint, without running any code from it."""
    if not path.is_file():
        raise InputError(
            f"There is no checkpoint at {path}. A run keeps its own at checkpoints/last.ckpt."
        )
    try:
        # torch.load does not look at the checksums, and would take a flipped bit as a weight.
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is not None:
                raise zipfile.BadZipFile
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        raise InputError(
            f"Cannot load {path}: it is damaged, cut short, or holds more than plain values. "
            "Use another copy of the checkpoint, or train again."
        ) from error
    require_known_format(checkpoint, str(path))
    return checkpoint


def require_known_format(checkpoint: Any, name: str) -> None:
    if not isinstance(checkpoint, dict) or "format_version" not in checkpoint.get(KEY, {}):
        raise InputError(f"{name} was not written by aug-mae. Use a run's checkpoints/last.ckpt.")
    if (version := checkpoint[KEY]["format_version"]) > FORMAT_VERSION:
        raise InputError(
            f"{name} has format {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade aug-mae."
        )
