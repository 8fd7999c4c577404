"""Formats that are not read. They would pass for a table, or end in a message about one."""

import io
import re
from itertools import islice, starmap
from pathlib import Path

from aug_mae.errors import InputError
from aug_mae.io.content import Content

_STARTS = {
    "Graphviz's DOT": rb'\s*(strict\s+)?(di)?graph(\s+[\w"]+)?\s*\{\s',
    "GDF": rb"(?i)nodedef>",
    "UCINET's DL": rb"(?i)dl[\s,]+n[rc]?\s*=",
    "DIMACS": rb"(c( .*)?\n)*p (edge|col|sp|max) \d+ \d+\n",
    "a pointer of Git LFS": rb"version https://git-lfs",
    "a pickle": rb"\x80[\x02-\x05]",
    "Feather": rb"ARROW1\0",
    "HDF5": rb"\x89HDF",
    "SQLite": rb"SQLite format 3\0",
    "an archive": rb"BZh\d1AY&SY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|(?s:.{257})ustar[\0 ]",
    "RDF in N-Triples": rb"(#.*\n|\s)*(<[^<>\s]+>|_:\S+)[ \t]+<[^<>\s]+>[ \t]+.*\.[ \t]*(\n|$)",
    "RDF in Turtle": rb"(?i)(#.*\n|\s)*@?prefix [\w-]*: *<",
    "Cytoscape JSON": rb'(?s)\s*\{.*?"elements"\s*:[\s\[{]+"(nodes|edges|data|group)"',
    "JSON Lines": rb'\{".*\}\n\{"',
}
_SUFFIXES = {"tgf": "TGF", "metis": "METIS"}
# The numbers of nodes and edges, then which sizes and weights follow, and how many a node has.
_METIS_HEADER = rb"(?:%.*\n)* *(\d{1,18})[ \t]+(\d{1,18})(?:[ \t]+([01]{1,3})(?:[ \t]+(\d))?)? *\n"
_CHECKED_ARCS = 100


def refuse_marked(start: bytes, suffix: str, origin: str) -> None:
    marked = (name for name, mark in _STARTS.items() if re.match(mark, start))
    if name := next(marked, _SUFFIXES.get(suffix)):
        raise InputError(
            f"{origin} is {name}, which is not read. Give its edges as CSV, with a row for each."
        )


def refuse_merged_graphs(path: Path) -> None:
    """OGB numbers each graph's nodes from 0, and says in other files where a graph ends."""
    for sizes in path.parent.glob("num-node-list.csv*") if path.name.startswith("edge.csv") else ():
        if (count := len(Content(sizes).start.split())) > 1:
            raise InputError(
                f"{path} holds {count:,} graphs that each number their nodes from 0, as "
                f"{sizes.name} beside it says. Save it with a column for each edge's graph, and "
                "name that with `graph_id`."
            )


def refuse_unmarked(text: bytes, origin: str) -> None:
    """These two have no mark, and show only in how their rows refer to each other."""
    for name, is_it in (("TGF", _is_tgf), ("METIS", _is_metis)):
        if is_it(text):
            raise InputError(
                f"{origin} looks like {name}, which is not read. Give its edges as CSV, or add "
                "`shape='edges'` if each row is an edge."
            )


def _is_tgf(text: bytes) -> bool:
    """A line for each node, a lone #, and then edges between those nodes."""
    above, divider, below = text.partition(b"\n#\n")
    if not divider:
        return False
    rows = re.findall(rb"(?m)^([^#\s]\S*)[ \t]*(\S*)", above)
    known = {node for node, _ in rows}
    links = sum(label != node and label in known for node, label in rows)
    if not below or len(known) < len(rows) or 2 * links > len(rows):  # Then those are edges too.
        return False
    ends = (line.split()[:2] for line in io.BytesIO(below) if line.strip())
    return all(len(pair) == 2 and known.issuperset(pair) for pair in ends)


def _is_metis(text: bytes) -> bool:
    """A header, and then the neighbours of the nodes 1, 2 and so on, who list each other."""
    header = re.match(_METIS_HEADER, text)
    if header is None or 4 * int(header[2]) > len(text):  # An edge takes two digits and two gaps.
        return False
    if text.count(b"\n", header.end()) > int(header[1]) + text.count(b"%"):
        return False
    has_size, has_weights, has_edge_weights = map(int, (header[3] or b"").zfill(3).decode())
    first = has_size + has_weights * int(header[4] or 1)
    lines = [line for line in text[header.end() :].splitlines() if not line.startswith(b"%")]

    def neighbours(node: int) -> list[bytes]:
        line = lines[node - 1] if 0 < node <= len(lines) else b""
        return line.split()[first :: 1 + has_edge_weights]

    def is_mutual(node: int, other: bytes) -> bool:
        is_other_node = other.isdigit() and len(other) < 19 and int(other) != node
        return is_other_node and b"%d" % node in neighbours(int(other))

    nodes = range(1, len(lines) + 1)
    arcs = ((node, other) for node in nodes for other in neighbours(node))
    if not all(starmap(is_mutual, islice(arcs, _CHECKED_ARCS))):
        return False
    return 0 < sum(len(neighbours(node)) for node in nodes) == 2 * int(header[2])
