"""Telling a file's format by its start or its suffix, and reading it with that format's library."""

import codecs
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import networkx as nx
from scipy.io.matlab import MatReadError

from aug_mae.errors import DAMAGE, InputError, first_line
from aug_mae.io import frames, matrices, networks, parquet, unread
from aug_mae.io.content import Content, as_utf8, require_room_for_text
from aug_mae.io.delimited import Cells, read_cells
from aug_mae.io.graph_tables import GraphTables, from_networkx
from aug_mae.io.long_text import is_long_text, stream_cells
from aug_mae.io.reading import Reading
from aug_mae.io.table import Table


@dataclass(frozen=True)
class Format:
    """`start` matches how a file begins. `shape` is the suffix, or the option, that names it.

    A format with a `shape` has rows and cells, so its `read` also takes the `Reading`.
    """

    name: str
    read: Callable[..., Any]
    start: bytes | None = None
    shape: str | None = None


_XML = rb"\W*(<[?!].*?)?<"
_BINARY_FORMATS = [
    Format("a SciPy matrix", matrices.read_npz, rb"\x93NUMPY|PK\x03\x04.{26}[\w ]+\.npy"),
    Format("a MATLAB file", matrices.read_matlab, rb"MATLAB \d\.\d MAT-file"),
    Format("GEXF", networks.read_gexf, _XML + rb"gexf"),
    Format("GraphML", networks.read_graphml, _XML + rb"graphml|\W*<(\?xml|!--|!DOCTYPE)"),
]
_TEXT_FORMATS = [
    Format("Matrix Market", matrices.read_matrix_market, rb"(?i)\s*%+MatrixMarket"),
    Format("GML", networks.read_gml, rb"(\s*(#|Creator|Version)[^\n]*\n)*\s*graph\s*\["),
    Format("Pajek", networks.read_pajek, rb"(?i)(\s*%[^\n]*\n)*\s*\*(vertices|network)\s"),
    Format("node-link JSON", networks.read_node_link, rb'\s*(\{\s*["}]|\[\s*[\[{])'),
    Format(
        "networkx's edge list",
        networks.read_edge_dictionaries,
        rb"(#[^\n]*\n)*[^\n,]+ [^\n,]+ \{('[^\n]*)?\}\n",
    ),
    Format(
        "an adjacency list", networks.read_adjacency_list, rb"#[^\n]*\n# GMT [^\n]*\n#", "adjlist"
    ),
    Format("SIF", networks.read_sif, shape="sif"),
]
_USUAL_WAY_OUT = "it as GraphML, or its edges and its nodes as two CSV tables"
_WAYS_OUT = dict.fromkeys(("GraphML", "a workbook"), "its edges and its nodes as two CSV tables")
_DRAWING = frozenset(("x", "y", "z", "r", "g", "b", "size", "shape_type"))
_BYTES_A_NETWORKX_CELL = 300


def read_edges(path: Path, reading: Reading, both_ways: bool) -> Table | Cells | GraphTables:
    """A table, or the whole graph if the file holds one. See `from_networkx` for `both_ways`."""
    unread.refuse_merged_graphs(path)
    found = _read(path, reading, "edges")
    if not isinstance(found, nx.Graph):
        return found
    tables = from_networkx([found], str(path), both_ways)
    edges = tables.edges  # Without the graph's number, so that `weight` can count its columns.
    tables = replace(
        tables,
        has_rows="has_rows" in found.graph,
        edges=edges.select([0, 1, *range(3, len(edges.names))]),
    )
    names = set(tables.nodes[0].names)
    if "shape_type" in names or {"r", "g", "b", "x", "y"} <= names:  # By yEd, or by Gephi.
        return replace(tables, nodes=[replace(tables.nodes[0], drawing=_DRAWING)])
    return tables


def read_nodes(path: Path, reading: Reading) -> Table | Cells:
    return _read(path, replace(reading, shape="edges"), "nodes")


def _read(path: Path, reading: Reading, role: str) -> Any:
    origin = str(path)
    if path.is_dir():
        return parquet.read_folder(path, role == "edges")
    if path.suffix == ".parquet" and path.is_file():
        return parquet.read_file(path, origin, role == "edges")
    file = Content(path)
    shape = reading.shape or Path(path.name.lower().removesuffix(".gz")).suffix[1:]
    unread.refuse_marked(_plain_start(file.start[: 2**14]), shape, origin)
    if role == "edges" and is_long_text(file) and _is_table(file.start, shape):
        return stream_cells(file, reading)
    content = file.whole()
    if content.startswith(b"PAR1") and not content[:16].decode("latin1").isprintable():
        return parquet.read_file(content, origin, role == "edges")
    form = _recognise(content, _BINARY_FORMATS)
    if form is None and content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        if b"xl/workbook.xml" not in content:
            raise InputError(f"{origin} is a workbook or a zip archive. Save or unpack it as CSV.")
        workbook = Format("a workbook", partial(frames.read_workbook, role=role))
        return _read_as(workbook, content, origin)
    if form is None:
        content = as_utf8(content, origin, reading.encoding)
        if shape != "edges":
            unread.refuse_unmarked(content, origin)
        form = _recognise(content, _TEXT_FORMATS, shape)
    if form is None:
        return read_cells(content, origin, reading.delimiter)
    if role == "nodes":
        raise InputError(f"{origin} is {form.name}, and `nodes` takes a table. Give it to `edges`.")
    if form.read.__module__ == networks.__name__:
        require_room_for_text(content, origin, _BYTES_A_NETWORKX_CELL)
    if form.shape is not None:
        form = replace(form, read=partial(form.read, reading=reading))
    return _read_as(form, content, origin)


def _is_table(start: bytes, shape: str) -> bool:
    return _recognise(_plain_start(start), _BINARY_FORMATS + _TEXT_FORMATS, shape) is None


def _plain_start(start: bytes) -> bytes:
    return start.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")


def _recognise(content: bytes, formats: list[Format], shape: str | None = None) -> Format | None:
    start = content[: 2**14]
    start = start if start.startswith(b"PK") else start.replace(b"\0", b"")  # XML may be UTF-16.
    named = [form for form in formats if shape and form.shape == shape]
    marked = (form for form in formats if form.start and re.match(form.start, start, re.DOTALL))
    return named[0] if named else next(marked, None)


def _read_as(form: Format, content: bytes, origin: str) -> Any:
    try:
        return form.read(content, origin)
    except InputError:
        raise
    except (*DAMAGE, nx.NetworkXException, MatReadError, StopIteration) as error:
        raise InputError(
            f"Cannot read {origin} as {form.name} ({first_line(error)}). "
            f"Export {_WAYS_OUT.get(form.name, _USUAL_WAY_OUT)}."
        ) from error
