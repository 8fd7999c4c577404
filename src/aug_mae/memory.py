"""How much memory there is, refusing early what cannot fit, and tables that lie on disk."""

import mmap
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import psutil

from aug_mae.errors import InputError

MAX_TABLE_BYTES = 2**30
_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUP_ROOT = Path("/sys/fs/cgroup")


def total_bytes(device: Any = None) -> int:
    """The whole memory, not the free part, so that a choice made from it can be repeated."""
    if device is not None and device.type == "cuda":
        import torch  # Only here, so that reading files needs none.

        return torch.cuda.get_device_properties(device).total_memory
    total = psutil.virtual_memory().total
    for file in _limit_files():
        with suppress(OSError, ValueError):
            total = min(total, int(file.read_text()))
    if hasattr(psutil, "RLIMIT_AS"):  # As `ulimit -v` and some clusters set it.
        limit = psutil.Process().rlimit(psutil.RLIMIT_AS)[0]
        total = total if limit == psutil.RLIM_INFINITY else min(total, limit - _library_space())
    return max(total, 0)


def _limit_files() -> Iterator[Path]:
    """Of this process's cgroup and those above it. SLURM's `--mem` is in the job's own."""
    groups = ["/"]
    with suppress(OSError):
        entries = (line.split(":", 2) for line in _OWN_GROUPS.read_text().splitlines())
        groups += [path for _, kinds, path in entries if not kinds or "memory" in kinds]
    for group in (Path(path.lstrip("/")) for path in groups):
        for folder in (group, *group.parents):
            yield _GROUP_ROOT / folder / "memory.max"
            yield _GROUP_ROOT / "memory" / folder / "memory.limit_in_bytes"


@cache
def _library_space() -> int:
    """The addresses taken before any data is read: 2 GiB, or 5 with torch's CUDA build."""
    return max(2**31, psutil.Process().memory_info().vms)


def gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e8 else f"{size / 1e6:.0f} MB"


def require_memory(needed: float, what: str, fix: str) -> None:
    if needed > (total := total_bytes()):
        raise InputError(
            f"{what} needs about {gigabytes(needed)} of memory, "
            f"and this machine has {gigabytes(total)}. {fix}"
        )


def require_room_for_edges(count: float, what: str) -> None:
    """Numbering and sorting them takes the most memory, whatever their ids and their file."""
    require_memory(64 * count, what, "Use part of the graph.")


def new_table(rows: int, columns: int, dtype: Any = "float32") -> Any:
    """An empty NumPy array which, if it is large, lies in a file that has no name.

    The system deletes such a file with its process, so a killed run leaves nothing behind.
    """
    import numpy as np  # Only here, so that the command line starts without it.

    if (size := rows * columns * np.dtype(dtype).itemsize) <= MAX_TABLE_BYTES:
        return np.empty((rows, columns), dtype)
    require_scratch_space(size, f"A table of {rows:,} rows")
    with tempfile.TemporaryFile() as file:
        file.truncate(size)
        if hasattr(os, "posix_fallocate"):  # Else a disk that fills up later ends in a crash.
            os.posix_fallocate(file.fileno(), 0, size)
        pages = mmap.mmap(file.fileno(), size)
    # Each small page would fault anew after every write to disk. Only Linux takes this advice.
    with suppress(AttributeError, OSError):
        pages.madvise(mmap.MADV_HUGEPAGE)
    return np.ndarray((rows, columns), dtype, pages)


def require_scratch_space(needed: float, what: str) -> None:
    folder = tempfile.gettempdir()
    if needed > MAX_TABLE_BYTES and needed > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"{what} needs about {gigabytes(needed)} of disk in {folder}, which has "
            f"{gigabytes(free)} free. Free some, or set TMPDIR to a folder on a larger disk."
        )
