"""A file's bytes and text, however it was compressed and encoded."""

import gzip
import io
import logging
import unicodedata
import zipfile
import zlib
from pathlib import Path

from charset_normalizer import from_bytes

from aug_mae.errors import InputError, first_line
from aug_mae.memory import gigabytes, require_memory, total_bytes

log = logging.getLogger(__name__)

# Parsing holds several copies of the content.
MAX_MEMORY_SHARE = 1 / 8
_IF_TOO_LARGE = "Save the table as Parquet, or use part of the graph."

# Short files fit many encodings equally well, so only the usual ones are tried.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def read_bytes(path: Path) -> bytes:
    """The content, unpacked if it is gzip."""
    limit = int(MAX_MEMORY_SHARE * total_bytes())
    try:
        size = path.stat().st_size
        with path.open("rb") as file:
            stream = gzip.open(file) if file.peek(2)[:2] == b"\x1f\x8b" else file  # noqa: SIM115
            blocks, read = [], 0
            while max(size, read) <= limit and (block := stream.read(2**24)):
                blocks.append(block)
                read += len(block)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"Cannot read {path}: {first_line(error)}. Check the path and the file."
        ) from error
    if max(size, read) > limit:
        raise InputError(
            f"{path} holds more than {gigabytes(limit)}, an eighth of this machine's memory. "
            f"{_IF_TOO_LARGE}"
        )
    if not read:
        raise InputError(f"{path} is empty. Export it again.")
    return b"".join(blocks)


def require_room_for_archive(content: bytes, origin: str, bytes_a_byte: int) -> None:
    size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist())
    require_memory(bytes_a_byte * size, f"Reading {origin}", "Use part of the graph.")


def require_room_for_text(text: bytes, origin: str, bytes_a_cell: int = 40) -> None:
    """Short cells take far more memory than their bytes."""
    lines, start = text.count(b"\n"), text[: 2**16]
    width = max(start.count(mark) for mark in b",;\t| ") / max(start.count(b"\n"), 1) + 1
    cells = min(lines * width, len(text))
    needed = 4 * len(text) + bytes_a_cell * cells
    require_memory(needed, f"Reading {lines:,} rows of {origin}", _IF_TOO_LARGE)


def as_utf8(content: bytes, origin: str, encoding: str | None = None) -> bytes:
    """Text as composed UTF-8 with no byte-order mark, and with a line feed ending each line."""
    if encoding or not content.isascii() or b"\0" in content:
        text = _decode(content, origin, encoding).replace("\ufeff", "").replace("\u200b", "")
        content = unicodedata.normalize("NFC", text).encode()
    if b"\0" in content:
        raise InputError(f"{origin} is not text. Give a table, or a graph in a usual format.")
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content.rstrip(b"\x1a\n") + b"\n"  # Some Windows tools end a file with Ctrl-Z.


def _decode(content: bytes, origin: str, encoding: str | None) -> str:
    if encoding is not None:
        try:
            return content.decode(encoding)
        except UnicodeError as error:
            raise InputError(f"{origin} is not valid {encoding}. Change `encoding`.") from error
    best = from_bytes(content, cp_isolation=_ENCODINGS, threshold=1, language_threshold=2).best()
    if best is None:
        raise InputError(f"{origin} is not text in a usual encoding. Name its own with `encoding`.")
    if not best.encoding.startswith("utf"):
        log.warning("%s is read as Windows-1252. If names look wrong, add `encoding`.", origin)
    return str(best)
