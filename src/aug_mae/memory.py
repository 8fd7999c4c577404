"""How much memory there is, and refusing early what cannot fit in it."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from aug_mae.errors import InputError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_LIBRARY_SPACE = 2**31  # The addresses that torch and Arrow take before any data is read.


def total_bytes(device: Any = None) -> int:
    """The whole memory, not the free part, so that a choice made from it can be repeated."""
    if device is not None and device.type == "cuda":
        import torch  # Only here, so that reading files needs none.

        return torch.cuda.get_device_properties(device).total_memory
    total = psutil.virtual_memory().total
    for file in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            total = min(total, int(Path(file).read_text()))
    if hasattr(psutil, "RLIMIT_AS"):  # As `ulimit -v` and some clusters set it.
        limit = psutil.Process().rlimit(psutil.RLIMIT_AS)[0]
        total = total if limit == psutil.RLIM_INFINITY else min(total, limit - _LIBRARY_SPACE)
    return max(total, 0)


def gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e8 else f"{size / 1e6:.0f} MB"


def require_memory(needed: float, what: str, fix: str) -> None:
    if needed > (total := total_bytes()):
        raise InputError(
            f"{what} needs about {gigabytes(needed)} of memory, "
            f"and this machine has {gigabytes(total)}. {fix}"
        )
