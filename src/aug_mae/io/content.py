"""A file's bytes and text, however it was compressed and encoded."""

import gzip
import io
import logging
import math
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from charset_normalizer import from_bytes

from aug_mae.errors import InputError, first_line
from aug_mae.memory import gigabytes, require_memory, total_bytes

log = logging.getLogger(__name__)

# Parsing holds several copies of the content.
MAX_MEMORY_SHARE = 1 / 8
_IF_TOO_LARGE = "Save the table as Parquet, or use part of the graph."
_BLOCK_BYTES = 2**24
_LINES_OF_A_CELL = 1000  # Beyond them, the quote is taken for an inch mark, which never closes.

# Short files fit many encodings equally well, so only the usual ones are tried.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


class Content:
    """A file's bytes, unpacked if it is gzip, in blocks that end where a row would.

    They are read only once, since the file may be a pipe.

    Attributes:
        start: The first block.
        rest: The others.
        share: How much of the file has been read. A pipe has no size, so for it this stays 1.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.share = path, 1.0
        self.rest = self._blocks()
        self.start = next(self.rest, b"")
        if not self.start:
            raise InputError(f"{path} is empty. Export it again.")

    def whole(self) -> bytes:
        limit, size = MAX_MEMORY_SHARE * total_bytes(), self.path.stat().st_size
        blocks, read = [], 0
        for block in chain([self.start], self.rest):
            blocks.append(block)
            if max(size, read := read + len(block)) > limit:
                raise InputError(
                    f"{self.path} holds more than {gigabytes(limit)}, an eighth of this machine's "
                    f"memory. {_IF_TOO_LARGE}"
                )
        return b"".join(blocks)

    def _blocks(self) -> Iterator[bytes]:
        try:
            size = self.path.stat().st_size
            with self.path.open("rb") as file:
                stream = gzip.open(file) if file.peek(2)[:2] == b"\x1f\x8b" else file  # noqa: SIM115
                while block := _read_rows(stream):
                    self.share = file.tell() / size if size and file.seekable() else 1
                    yield block
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(
                f"Cannot read {self.path}: {first_line(error)}. Check the path and the file."
            ) from error


def _read_rows(stream: io.BufferedIOBase) -> bytes:
    """A block, and the lines that finish its last row: a cell in quotes may have several."""
    parts = [stream.read(_BLOCK_BYTES), stream.readline(_BLOCK_BYTES)]
    quotes = sum(part.count(b'"') for part in parts)
    while quotes % 2 and parts[-1].endswith(b"\n") and len(parts) < _LINES_OF_A_CELL:
        parts.append(stream.readline(_BLOCK_BYTES))
        quotes += parts[-1].count(b'"')
    return b"".join(parts)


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
    if encoding := encoding or find_encoding(content, origin):
        try:
            text = content.decode(encoding).replace("\ufeff", "").replace("\u200b", "")
        except UnicodeError as error:
            raise InputError(f"{origin} is not valid {encoding}. Change `encoding`.") from error
        content = unicodedata.normalize("NFC", text).encode()
    if b"\0" in content:
        raise InputError(f"{origin} is not text. Give a table, or a graph in a usual format.")
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content.rstrip(b"\x1a\n") + b"\n"  # Some Windows tools end a file with Ctrl-Z.


def find_encoding(content: bytes, origin: str) -> str | None:
    """None for ASCII, which needs no decoding."""
    if content.isascii() and b"\0" not in content:
        return None
    found = from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf, language_threshold=2)
    # The library ranks by how tidy the text looks, but other text is hardly ever valid UTF-8.
    best = next((m for m in found if m.encoding == "utf_8" and "\0" not in str(m)), found.best())
    if best is None:
        raise InputError(f"{origin} is not text in a usual encoding. Name its own with `encoding`.")
    if not best.encoding.startswith("utf"):
        log.warning("%s is read as Windows-1252. If names look wrong, add `encoding`.", origin)
    return best.encoding
