"""Delimited text as people save it: any usual separator, titles, comments and blank rows."""

import csv
import io
import logging
import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache, reduce

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from aug_mae.errors import InputError, first_line
from aug_mae.io.content import require_room_for_text
from aug_mae.io.formulas import unescaped
from aug_mae.io.table import Column, Table, matches, positions_in

log = logging.getLogger(__name__)

SPACES = " "
MAX_COLUMNS = 50_000
_DELIMITERS = "\t;,|"  # Among equals the first wins: `1;2;0,5` has a decimal comma.
_STAND_IN = "\x1f"  # For a separator of several characters, since the parsers take one.
_SAMPLED_LINES = 200
_COMMENT = r"#+(\s.*)?|%+(\s.*)?"
# What database shells and Markdown draw around a table.
_RULE = rb"(?=.*(---|===|:--|--:))[-=+|:,; \t]+"
_FRAME = re.compile(rb"(?m)^(%s|\(\d+ rows?( affected)?\)|\d+ rows? in set.*)$" % _RULE)
_FRAME_BYTES = 2**14


@dataclass(frozen=True)
class Cells:
    """All rows of a file as text, a header among them if it has one.

    `above` holds the lines before the first row of full width, and `comment` the cells of the
    last comment before it, which some tools use as the header. `is_bipartite` is KONECT's mark.
    `with_blanks` is a table of one column with its `""` cells, for a caller that counts rows.
    """

    table: Table
    above: list[list[str]]
    comment: list[str]
    is_bipartite: bool = False
    with_blanks: Table | None = None


def read_cells(text: bytes, origin: str, delimiter: str | None = None) -> Cells:
    """`text` is as `as_utf8` gives it."""
    cells = first_cells(text, origin, delimiter)
    require_tags_are_ids(cells.table)
    return cells


def first_cells(text: bytes, origin: str, delimiter: str | None) -> Cells:
    """The cells at the start of a file, which show how the others are written."""
    declared = re.match(rb'"?sep=([^\n"])"?[,;\t]*\n', text)  # Excel's own first line.
    text = text[declared.end() :] if declared else text
    preamble = re.match(rb"(?:[ \t]*(?:(?:#+|%+)(?:[ \t][^\n]*)?|%bip\b.*)?\n)*", text)
    assert preamble is not None
    comments, text = preamble[0].decode().strip().splitlines(), text[preamble.end() :]

    require_room_for_text(text, origin)
    text = _without_frame(text)
    delimiter = delimiter or (declared[1].decode() if declared else None)
    delimiter = delimiter or _choose_delimiter(_sample(text), origin)
    if delimiter == SPACES:
        text, more = _tidy_spaces(text, origin)
        comments += more
    rows = _split(_sample(text), delimiter)
    if not any(any(row) for row, _ in rows):
        raise InputError(f"{origin} has no rows. Export it again.")
    width = _usual_width([row for row, _ in rows])[0]
    if width > MAX_COLUMNS:
        raise InputError(
            f"{origin} has {width:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Give the features as a sparse .npz file to `features`."
        )
    if width == 1 and all(re.match(r"\S.*[\t;,].*\S", row[0]) for row, _ in rows[:5] if row):
        _refuse_quoted_lines(text, origin)
    first = next(i for i, (row, _) in enumerate(rows) if len(row) == width)
    body = text.split(b"\n", rows[first][1])[-1]
    columns = _parse(body, delimiter, width, origin, whole=text)
    table = Table(origin, [str(i) for i in range(width)], columns, False, delimiter)
    comment = _split(comments[-1].lstrip("#% \t"), delimiter) if comments else []
    return Cells(
        _without_blanks_and_comments(table),
        above=[row for row, _ in rows[:first] if any(row)],
        comment=comment[0][0] if comment else [],
        is_bipartite=bool(comments and re.match(r"% *bip\b", comments[0])),
        with_blanks=table if width == 1 else None,
    )


def more_cells(text: bytes, like: Table, lines_before: int) -> Table:
    assert like.delimiter is not None
    text = _without_frame(text)
    text = _tidy_spaces(text, like.origin)[0] if like.delimiter == SPACES else text
    columns = _parse(
        text or b"\n", like.delimiter, len(like.names), like.origin, text, lines_before
    )
    return _without_blanks_and_comments(replace(like, columns=columns))


def _without_frame(text: bytes) -> bytes:
    """Only the ends are searched. The lines stay, empty, so that messages count them."""
    top = text.find(b"\n", _FRAME_BYTES) + 1 or len(text)
    bottom = max(top, text.rfind(b"\n", 0, -_FRAME_BYTES) + 1)
    if not (_FRAME.search(text, 0, top) or _FRAME.search(text, bottom)):
        return text
    return _FRAME.sub(b"", text[:top]) + text[top:bottom] + _FRAME.sub(b"", text[bottom:])


def _refuse_quoted_lines(text: bytes, origin: str) -> None:
    if re.match(rb'"[^\n]*\t[^\n]*"\n|"[^\n]*[;,]\S[^\n]*"\n', text):
        raise InputError(
            f"Each whole line of {origin} is in double quotes, so it has one column. Export it "
            "again with its cells apart."
        )


def _sample(text: bytes) -> str:
    start = text[: 2**22]
    return b"\n".join(start.split(b"\n", _SAMPLED_LINES)[:-1] or [start]).decode(errors="ignore")


def _one_character(delimiter: str) -> str:
    return delimiter if len(delimiter) == 1 else _STAND_IN


def _split(sample: str, delimiter: str) -> list[tuple[list[str], int]]:
    """Each row's cells, and the number of lines before it."""
    if delimiter == SPACES:
        sample = re.sub(r"[ \t]+", " ", re.sub(r"(?m)^[ \t]+|[ \t]+$|[ \t]#[ \t].*", "", sample))
    mark = _one_character(delimiter)
    sample = sample.replace(delimiter, mark)
    reader = csv.reader(io.StringIO(sample), delimiter=mark, skipinitialspace=True)
    rows, lines = [], 0
    try:
        for row in reader:
            rows.append(([cell.replace(mark, delimiter).strip() for cell in row], lines))
            lines = reader.line_num
    except csv.Error:  # A cell beyond the module's limit ends the sample.
        pass
    return rows


def _usual_width(rows: list[list[str]]) -> tuple[int, float]:
    """The commonest number of cells, and the share of the rows that has it."""
    rows = [row for row in rows if any(row)]
    content = [row for row in rows if not re.fullmatch(_COMMENT, row[0])] or rows
    counts = Counter(map(len, content)) or {1: 0}
    width = max(counts, key=lambda width: (counts[width], width))
    return width, counts[width] / max(len(content), 1)


def _choose_delimiter(sample: str, origin: str) -> str:
    @cache
    def fit(delimiter: str) -> float:
        rows = [row for row, _ in _split(sample, delimiter)]
        if delimiter == SPACES:
            rows = [row for row in rows if row and not row[0].startswith("#")]
        width, share = _usual_width(rows)
        return share if width > 1 else 0

    best = max(_DELIMITERS, key=fit)
    if fit(best) < 0.9 and fit(SPACES) < 1 and _has_double_colons(sample):
        return "::"
    # `1 2 0,5` has a decimal comma, where `1,5` and `Ann Lee,Bo` have a separator.
    numbers_apart = re.sub(r"(?<=[ \t])-?\d+,\d+(?=\s|$)", "", sample)
    has_other = re.search(r"(?m)^[^#\n]*[,;|]", numbers_apart)
    if fit(SPACES) == 1 and not has_other and (best != "\t" or fit(best) < 1):
        return SPACES
    if fit(best) > 0:
        return best
    return SPACES if fit(SPACES) > 0 and ".csv" not in origin.lower() else ","


def _has_double_colons(sample: str) -> bool:
    """As in MovieLens' files. In `std::map` or `Gene::7157`, they are part of an id."""
    return all(re.match(r"\d+::.+::", line) for line in sample.strip().split("\n"))


def _tidy_spaces(text: bytes, origin: str) -> tuple[bytes, list[str]]:
    """One space between cells and no comments. Also returns the comments before the first row."""
    text = b"\n" + text.replace(b"\t", b" ")
    while b"  " in text:
        text = text.replace(b"  ", b" ")
    text = text.replace(b"\n ", b"\n")
    leading = re.match(rb"(?:\n#[^\n]*)*", text)
    assert leading is not None
    if b"#" in text:
        if tag := re.search(rb"\n(?:[^#\s]\S*|#\S+) (#[^\s#]\S*)", text):
            raise InputError(
                f"In {origin}, {tag[1].decode()!r} may be an id or a comment. Save the file as "
                "CSV if ids begin with #, or put a space after each comment's #."
            )
        text = re.sub(rb'\n#[^\n]*| #[^\n"]*(?=\n)', lambda m: m[0][:1].strip(b" "), text)
    return text.replace(b" \n", b"\n")[1:], leading[0].decode().strip().splitlines()


def _parse(
    body: bytes, delimiter: str, width: int, origin: str, whole: bytes, lines_before: int = 0
) -> list[Column]:
    misfits, mark = [], _one_character(delimiter)

    def on_misfit(row: pyarrow.csv.InvalidRow) -> str:
        text = row.text.strip()
        is_comment = text.startswith("#") or re.fullmatch(_COMMENT, text)
        if "\n" not in text and (is_comment or not text.strip(f'{mark} "')):
            return "skip"
        misfits.append(row)
        return "error"

    body = body if mark == delimiter else body.replace(delimiter.encode(), mark.encode())
    names, has_quotes = [str(i) for i in range(width)], b'"' in body
    try:
        table = pa.csv.read_csv(
            pa.BufferReader(body),
            pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
            pa.csv.ParseOptions(
                delimiter=mark, newlines_in_values=has_quotes, invalid_row_handler=on_misfit
            ),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if not misfits:
            raise InputError(f"Cannot read {origin}: {first_line(error)}.") from error
        row, text = misfits[0], misfits[0].text.replace(mark, delimiter)
        line = (b"\n" + whole).partition(f"\n{text}\n".encode())[0].count(b"\n") + 1
        line += lines_before
        raise InputError(
            f"{origin} has a row of {row.actual_columns} cells where the others have {width}, near "
            f"line {line}: {text[:60]!r}. Mend or delete it, and put cells that hold "
            f"{delimiter!r} or a quote in double quotes.{_advice_on_ragged_rows(whole, delimiter)}"
        ) from error

    columns = table.columns
    if has_quotes and len(table):
        last = columns[-1][-1].as_py()
        if last.endswith("\n") and not body.rstrip().endswith(b'"'):
            raise InputError(f"{origin} has a quote that never closes, at {last[:30]!r}. Close it.")
        # Arrow takes a quote after a space as part of the text.
        columns = [pc.replace_substring_regex(c, r'^\s+"(.*)"\s*$', r"\1") for c in columns]
    if has_quotes and mark != delimiter:
        columns = [pc.replace_substring(column, mark, delimiter) for column in columns]
    return [unescaped(pc.utf8_trim_whitespace(column)) for column in columns]


def _advice_on_ragged_rows(text: bytes, delimiter: str) -> str:
    """An adjacency list begins each row with another node, and baskets need not."""
    heads = [row[0] for row, _ in _split(_sample(text), delimiter) if row]
    advice = " If each row lists a node and its neighbours, add `shape='adjlist'`."
    return advice * (len(set(heads)) == len(heads)) + (
        " If each row is a basket, save two columns, basket and item, with a row for each item, "
        "and add `bipartite=True`."
    )


def _without_blanks_and_comments(table: Table) -> Table:
    first = table.columns[0]
    if pc.any(pc.equal(first, "")).as_py():
        table = table.without_rows(reduce(pc.and_, (pc.equal(c, "") for c in table.columns)))
    if not pc.any(pc.starts_with(first, "#")).as_py():
        return table

    first = table.columns[0]
    is_comment = matches(first, r"#+\s.*")
    if is_comment.any():
        log.info("%s: skipped %d rows that begin with '# '.", table.origin, is_comment.sum())
    return table.without_rows(pa.array(is_comment))


def require_tags_are_ids(table: Table) -> None:
    """`#7,9` may be a row that was commented out, where `#python,#rust` is an edge."""
    first, *others = (column[1:] for column in table.columns[:3])
    is_tag = pc.starts_with(first, "#")
    if not pc.any(is_tag).as_py() or any(pc.any(pc.starts_with(c, "#")).as_py() for c in others):
        return
    bare, plain = pc.utf8_ltrim(first.filter(is_tag), "#"), first.filter(pc.invert(is_tag))
    if not len(bare) or not len(plain):
        return
    doubtful = matches(bare, r"\d+") | (positions_in(bare, plain.unique()) >= 0)
    if doubtful.any():
        raise InputError(
            f"In {table.origin}, '#{bare[int(doubtful.argmax())]}' may be an id or a comment. "
            "Delete the row, put a space after its #, or rename the id."
        )
