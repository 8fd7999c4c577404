"""Writing a file whole or not at all."""

import errno
import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from aug_mae.errors import AugMAEError, first_line

log = logging.getLogger(__name__)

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


@dataclass
class _Group:
    """`files` holds each finished partial file with the path whose place it is to take."""

    files: list[tuple[Path, Path]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


_GROUP: ContextVar[_Group | None] = ContextVar("group", default=None)


@contextmanager
def written_together() -> Iterator[None]:
    """The files that are written inside it take their places at its end: all of them, or none."""
    token = _GROUP.set(group := _Group())
    try:
        yield
        for _, path in group.files:
            require_writable(path)
        for partial, path in group.files:
            partial.replace(path.resolve())
    finally:
        _GROUP.reset(token)
        for partial, _ in group.files:
            partial.unlink(missing_ok=True)
    for note in group.notes:
        log.info("%s", note)


def announce(note: str) -> None:
    """Log it once the files that are being written are in their places."""
    if (group := _GROUP.get()) is None:
        log.info("%s", note)
    else:
        group.notes.append(note)


@contextmanager
def atomic_write(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` only once the block has finished."""
    # Beside the target, since a rename is atomic only within one file system.
    target, group = path.resolve(), _GROUP.get()
    partial = target.with_name(_partial_name(target))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        partial.touch(mode, exist_ok=False)
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if group is None:
            partial.replace(target)
        else:
            group.files.append((partial, path))
    except OSError as error:
        raise WriteError(path, error) from error
    finally:
        if group is None or (partial, path) not in group.files:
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
