"""A file's bytes and text, however it was compressed and encoded."""

import codecs
import gzip
import logging
import unicodedata
import zlib
from pathlib import Path

from aug_mae.errors import InputError, first_line
from aug_mae.memory import gigabytes, total_bytes

log = logging.getLogger(__name__)

# Parsing holds several copies of the content.
MAX_MEMORY_SHARE = 1 / 8

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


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
            "Use part of the graph, or a machine with more memory."
        )
    if not read:
        raise InputError(f"{path} is empty. Export it again.")
    return b"".join(blocks)


def as_utf8(content: bytes, origin: str) -> bytes:
    """Text as composed UTF-8 with no byte-order mark, and with a line feed ending each line."""
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{origin} is a workbook or a zip archive. Save or unpack it as CSV.")
    if not content.isascii() or b"\0" in content:
        text = _decode(content, origin).replace("\ufeff", "").replace("\u200b", "")
        content = unicodedata.normalize("NFC", text).encode()
    if b"\0" in content:
        raise InputError(f"{origin} is not text. Give CSV, TSV, gzip, Parquet or GraphML.")
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content.rstrip(b"\x1a\n") + b"\n"  # Some Windows tools end a file with Ctrl-Z.


def _decode(content: bytes, origin: str) -> str:
    encoding = next((name for mark, name in _MARKS.items() if content.startswith(mark)), "utf-8")
    start = content[:1000]
    if encoding == "utf-8" and start.count(0) > len(start) / 4:
        encoding = "utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        # Bytes that are UTF-8 in other places are damaged or mixed, not Windows text.
        if encoding != "utf-8" or not content.decode(errors="ignore").isascii():
            line = content.count(b"\n", 0, error.start) + 1
            raise InputError(
                f"{origin} is not valid {encoding.upper()} at line {line}. Save it as CSV UTF-8."
            ) from error
    log.warning(
        "%s is not UTF-8. Read as Windows-1252: if names look wrong, save as UTF-8.", origin
    )
    try:
        return content.decode("cp1252")
    except UnicodeDecodeError as error:
        raise InputError(f"{origin} is in an unknown encoding. Save it as CSV UTF-8.") from error
