"""Errors that a user can fix, and the option checks that raise them."""

import difflib
import lzma
import math
import os
import pickle
import shlex
import struct
import subprocess
import tokenize
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any, get_args

# What the readers of archives, pickles and arrays raise for bytes that are damaged or cut short.
DAMAGE = (
    *(OSError, EOFError, ValueError, LookupError, TypeError, RuntimeError, AttributeError),
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, pickle.PickleError, struct.error),
    *(OverflowError, SyntaxError, tokenize.TokenError),
)


class AugMAEError(Exception):
    """A failure whose message names the cause and the fix. Commands print it with no traceback.

    A message names an argument in backticks, as Python spells it. A command shows its flag there.
    """


class InputError(AugMAEError, ValueError):
    """A bad option, file or graph."""


class OtherInputs(InputError):
    """A stored model's encoding does not apply to this data. Some commands then start afresh."""


def require_range(
    name: str, value: Any, low: float, high: float = math.inf, *, ends: str = "[]"
) -> None:
    """Check a number against an interval, whose `ends` are written as in mathematics."""
    if (
        isinstance(value, Real)
        and math.isfinite(number := float(value))
        and (number >= low if ends[0] == "[" else number > low)
        and (number <= high if ends[1] == "]" else number < high)
    ):
        return
    wanted = f"at least {low}" if ends[0] == "[" else f"above {low}"
    if high < math.inf:
        wanted += f" and at most {high}" if ends[1] == "]" else f" and below {high}"
    raise InputError(f"{name} must be {wanted}, got {value!r}")


def require_count(name: str, value: Any, low: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < low:
        raise InputError(f"{name} must be a whole number of at least {low}, got {value!r}")


def require_optional_counts(counts: Mapping[str, Any]) -> None:
    for name, count in counts.items():
        if count is not None:
            require_count(name, count)


def require_choice(name: str, value: Any, literal: Any) -> None:
    if value not in get_args(literal):
        raise InputError(f"{name} must be one of {', '.join(get_args(literal))}, got {value!r}")


def suggestion(name: str, known: Iterable[str]) -> str:
    """A "Did you mean" sentence with a leading space, or nothing when no name is close."""
    close = difflib.get_close_matches(name, list(known), n=1)
    return f" Did you mean {close[0]}?" if close else ""


def command_line(words: Iterable[str]) -> str:
    """To paste into this system's shell. Windows' own takes no single quotes."""
    return subprocess.list2cmdline(list(words)) if os.name == "nt" else shlex.join(words)


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote inside a one-line message."""
    text = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
    return text.splitlines()[0][:200]


def is_out_of_memory(error: BaseException) -> bool:
    """torch reports it as a RuntimeError, on the CPU and on a GPU alike."""
    words = ("out of memory", "can't allocate memory", "not enough memory", "bad_alloc")
    return isinstance(error, MemoryError) or any(w in first_line(error).lower() for w in words)


class Signalled(BaseException):
    """A signal has asked the command to stop, at a time when it has nothing to save."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number
