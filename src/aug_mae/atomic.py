"""Writing a file whole or not at all."""

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from aug_mae.errors import AugMAEError, first_line

_MAX_NAME_BYTES = 255
_FIXES = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT), "Free some space or choose another path."),
    errno.EACCES: "Check that you may write there, and that no program has the file open.",
}


class WriteError(AugMAEError, OSError):
    def __init__(self, path: Path, cause: str | OSError) -> None:
        reason = cause if isinstance(cause, str) else first_line(cause)
        fix = _FIXES.get(getattr(cause, "errno", 0), "Choose another path.")
        super().__init__(f"Cannot write {path}: {reason}. {fix}")


@contextmanager
def atomic_write(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` only once the block has finished."""
    # Beside the target, since a rename is atomic only within one file system.
    target = path.resolve()
    partial = target.with_name(_partial_name(target))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        partial.touch(mode, exist_ok=False)
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise WriteError(path, error) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def _partial_name(path: Path, mark: str | None = None) -> str:
    return f".{path.name[:40]}.{mark or secrets.token_hex(4)}.partial"


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode())


def remove_leftovers(path: Path) -> None:
    """Delete what a killed writer of `path` left. Only for a file that has a single writer."""
    for partial in path.parent.glob(_partial_name(path, "*")):
        partial.unlink(missing_ok=True)


def require_writable(path: Path) -> None:
    """Fail now, not after the training, if `path` cannot be written. Leaves nothing behind."""
    try:
        target = path.resolve()
        if max(len(os.fsencode(part)) for part in target.parts) > _MAX_NAME_BYTES:
            raise WriteError(path, f"a name in it is longer than {_MAX_NAME_BYTES} bytes")
        if target.exists() and not target.is_file():
            raise WriteError(
                path, "it is a folder" if target.is_dir() else "it is not a plain file"
            )
        if os.name == "nt" and target.exists():  # There, a file in use cannot be replaced.
            target.open("r+b").close()
        folder = next(parent for parent in target.parents if parent.exists())
        trial = folder / _partial_name(target)  # Like it, since Windows forbids `?` and others.
        try:
            trial.write_bytes(b"\0")
        finally:
            trial.unlink(missing_ok=True)
    except WriteError:
        raise
    except OSError as error:
        raise WriteError(path, error) from error
