"""How much memory there is, and refusing early what cannot fit in it."""

from contextlib import suppress
from pathlib import Path

import psutil
import torch

from aug_mae.errors import InputError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def total_bytes(device: torch.device | None = None) -> int:
    """The whole memory, not the free part, so that a choice made from it can be repeated."""
    if device is not None and device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    total = psutil.virtual_memory().total
    for limit in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            total = min(total, int(Path(limit).read_text()))
    return total


def gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e8 else f"{size / 1e6:.0f} MB"


def require_memory(needed: float, what: str, fix: str) -> None:
    if needed > (total := total_bytes()):
        raise InputError(
            f"{what} needs about {gigabytes(needed)} of memory, "
            f"and this machine has {gigabytes(total)}. {fix}"
        )
