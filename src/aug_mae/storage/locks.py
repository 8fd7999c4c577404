"""A lock between processes, which the system frees if its holder is killed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout


def lock_at(path: Path) -> FileLock:
    # A lock that is a mere file would outlive a killed job, and keep its run from resuming.
    return FileLock(path, fallback_to_soft=False)


def acquire_if_possible(lock: FileLock, blocking: bool) -> bool:
    """Some clusters' file systems have no locks, which is no reason not to run there."""
    try:
        lock.acquire(blocking=blocking)
    except Timeout:
        raise
    except OSError:
        return False
    return True


@contextmanager
def holding(lock: FileLock) -> Iterator[None]:
    acquire_if_possible(lock, blocking=True)
    try:
        yield
    finally:
        lock.release()
