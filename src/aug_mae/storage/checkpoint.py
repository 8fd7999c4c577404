"""The checkpoint format: Lightning's, with plain values only and one entry of our own."""

import io
import logging
import pickle
import zipfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from aug_mae.errors import DAMAGE, InputError
from aug_mae.storage.atomic import atomic_write
from aug_mae.storage.migrations import FORMAT_VERSION as FORMAT_VERSION
from aug_mae.storage.migrations import KEY as KEY
from aug_mae.storage.migrations import upgrade_checkpoint

log = logging.getLogger(__name__)

OWN_MODULE = "own module: "  # Stands in a hyperparameter, before the name of a user's class.


class MissingCodeError(InputError):
    """The model needs a user's class or module, of which a checkpoint has only the name."""


def write_checkpoint(checkpoint: dict[str, Any], path: Path) -> None:
    # Through memory, because torch reports a full disk as an error of its zip writer.
    buffer = io.BytesIO()
    torch.save(without_numpy(checkpoint), buffer)
    with atomic_write(path) as file:
        file.write(buffer.getbuffer())
    if objects := torch.serialization.get_unsafe_globals_in_checkpoint(path):
        _warn_once_of(", ".join(sorted(objects)))


@cache
def _warn_once_of(objects: str) -> None:
    log.warning(
        "The checkpoint holds %s, so aug-mae will not load it. Have the state_dict of your own "
        "callback or scheduler give tensors, numbers, texts, lists and dicts alone.",
        objects,
    )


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
    except DAMAGE as error:
        raise InputError(
            f"Cannot load {path}: it is damaged, cut short, or holds more than plain values. "
            "Use another copy of the checkpoint, or train again."
        ) from error
    upgrade_checkpoint(checkpoint, str(path))
    return checkpoint


def without_numpy(value: Any) -> Any:
    """NumPy's scalars, as a grid of settings gives them, would make a checkpoint unloadable."""
    if type(value) is dict:
        return {without_numpy(key): without_numpy(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(without_numpy, value))
    return value.item() if isinstance(value, np.generic) else value


def can_hold(value: Any) -> bool:
    """Whether a checkpoint with this value in it loads without running code."""
    if isinstance(value, torch.nn.Module):
        return False
    if type(value) in (bool, int, float, str, type(None)):
        return True
    try:
        torch.save(without_numpy(value), buffer := io.BytesIO())
        torch.load(io.BytesIO(buffer.getvalue()), weights_only=True)
    except (pickle.PickleError, AttributeError, TypeError):
        return False
    return True


def name_of(value: Any) -> str:
    """What a checkpoint has in the place of a value that it cannot hold."""
    return OWN_MODULE + type(value).__name__


def names_a_module(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(OWN_MODULE)


def missing_module(option: str, stored: str) -> InputError:
    return MissingCodeError(
        f"The checkpoint's {option} is a {stored.removeprefix(OWN_MODULE)}, and a checkpoint holds "
        f"no code. Build one of the same shape, and pass it as `{option}`."
    )
