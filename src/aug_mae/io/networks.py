"""The graph formats that networkx reads, each with a check that it read the whole file."""

import csv
import io
import json
import re
import warnings
from collections import Counter
from collections.abc import Iterator

import networkx as nx

from aug_mae.errors import InputError
from aug_mae.io.reading import Reading
from aug_mae.io.table import listed


def read_graphml(content: bytes, origin: str) -> nx.Graph:
    reader = nx.GraphMLReader(force_multigraph=True, edge_key_type=str)
    root = f'<graphml xmlns="{reader.NS_GRAPHML}">'.encode()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Ports and keys with no type.
        graphs = list(reader(path=io.BytesIO(content.lstrip().replace(b"<graphml>", root, 1))))
        keys, defaults = reader.find_graphml_keys(reader.xml)
    if len(graphs) != 1:
        raise InputError(f"{origin} holds {len(graphs)} GraphML graphs. Export one, as GraphML.")
    graph = graphs[0]
    ids = Counter(node.get("id") for node in reader.xml.iterfind(".//{*}node"))
    if repeated := [name for name, count in ids.items() if count > 1]:
        raise InputError(f"{origin} repeats the node ids {listed(repeated)}. Keep one of each.")
    if len(graph.edges) != len(reader.xml.findall(".//{*}edge")) or ids.keys() - graph.nodes:
        is_nested = len(reader.xml.findall(".//{*}graph")) > 1
        cause = "graphs nested inside its nodes" if is_nested else "edges that share an id"
        raise InputError(f"{origin} has {cause}, which networkx drops. Export it without them.")
    for key, value in defaults.items():
        for part in ("node", "edge") if keys[key]["for"] in ("all", None) else ():
            graph.graph[f"{part}_default"].setdefault(keys[key]["name"], value)
    return graph


def read_gexf(content: bytes, origin: str) -> nx.Graph:
    # networkx does not know the namespace that Gephi 0.9 writes.
    content = content.replace(b"//www.gexf.net/1.3", b"//gexf.net/1.3")
    content = content.replace(b"//gexf.net/1.3", b"//www.gexf.net/1.2draft")
    graph = nx.read_gexf(io.BytesIO(content.lstrip()))
    if graph.graph.get("mode") == "dynamic" or re.search(rb"<attributes[^>]*dynamic", content):
        raise InputError(
            f"{origin} is a dynamic GEXF graph, whose values change over time. Export one moment "
            "as GraphML, or its tables as CSV."
        )
    return _with_default_weights(graph)


def _with_default_weights(graph: nx.Graph) -> nx.Graph:
    """GEXF and Pajek may leave out a weight of 1."""
    for *_, attributes in graph.edges(data=True):
        attributes.setdefault("weight", 1.0)
    return graph


def read_gml(text: bytes, origin: str) -> nx.Graph:
    # Many files repeat an edge and do not say so.
    lines = re.sub(r"(?m)^\s*graph\s*\[", "graph [ multigraph 1 ", text.decode(), count=1)
    # networkx reads `1e-05` as 1 and an attribute `e`, and knows `NaN` in capitals alone.
    lines = re.sub(r'"[^"]*"|(?<![\w.])(\d+)(?=[eE][-+]?\d)', _with_decimal_point, lines)
    lines = re.sub(r'"[^"]*"|\b(NaN|Inf)\b', lambda m: m[0].upper() if m[1] else m[0], lines)
    graph = nx.parse_gml(lines, label=None)
    labels = dict(graph.nodes(data="label"))
    if None in labels.values() or len(set(map(str, labels.values()))) < len(graph):
        return graph
    for _, attributes in graph.nodes(data=True):
        del attributes["label"]
    return nx.relabel_nodes(graph, labels)


def _with_decimal_point(match: re.Match[str]) -> str:
    return f"{match[1]}.0" if match[1] else match[0]


def read_pajek(text: bytes, origin: str) -> nx.Graph:
    lines = [line.strip() for line in text.decode().splitlines()]
    lines = [line for line in lines if line and not line.startswith("%")]
    sections = [line.lower().split() for line in lines if line.startswith("*")]
    if odd := [s[0] for s in sections if not re.fullmatch(_PAJEK_SECTIONS, s[0])]:
        raise InputError(f"networkx misreads Pajek's {odd[0]}, which {origin} has. Save it as GML.")
    is_mixed = {"*arcs", "*edges"} <= {section[0] for section in sections}
    graph = nx.parse_pajek(list(_as_arcs(lines)) if is_mixed else lines)
    declared = next(int(section[1]) for section in sections if section[0] == "*vertices")
    if len(graph) != declared or any(name.startswith("*") for name in graph):
        raise InputError(
            f"{origin} declares {declared} Pajek vertices, and networkx finds {len(graph)}. "
            "Give each a line and a label of its own, and keep one relation."
        )
    for _, attributes in graph.nodes(data=True):
        attributes.clear()  # Pajek's are all for drawing.
    return _with_default_weights(graph)


def _as_arcs(lines: list[str]) -> Iterator[str]:
    """networkx gives all of a file's links one direction, so each edge becomes two arcs."""
    section, has_begun = "", False
    for line in lines:
        if line.startswith("*"):
            section = line.lower().split()[0]
            if section not in ("*arcs", "*edges"):
                yield line
            elif not has_begun:
                has_begun = True
                yield "*Arcs"
            continue
        yield line
        if section == "*edges":
            first, second, *rest = line.split()
            yield " ".join([second, first, *rest])


_PAJEK_SECTIONS = r"\*(network|vertices|edges|arcs|matrix)"


def read_node_link(text: bytes, origin: str) -> nx.Graph:
    stored = json.loads(text)
    if not isinstance(stored, dict) or "nodes" not in stored:
        raise InputError(f"{origin} is JSON with no nodes. Save it as CSV, or as node-link JSON.")
    stored["multigraph"] = True
    graph = nx.node_link_graph(stored, edges="links" if "links" in stored else "edges")
    if len(graph) != len(stored["nodes"]):
        raise ValueError(f"it lists {len(stored['nodes'])} nodes, and names {len(graph)} ids")
    return graph


def read_edge_dictionaries(text: bytes, origin: str) -> nx.Graph:
    return nx.parse_edgelist(text.decode().splitlines(), create_using=nx.MultiDiGraph)


def read_adjacency_list(text: bytes, origin: str, reading: Reading) -> nx.Graph:
    lines = [line for line in text.decode().splitlines() if line.strip() and line[0] != "#"]
    lines = lines[bool(reading.header) :]
    if all(re.fullmatch(r"[^:]+:(\s.*)?", line) for line in lines):  # `a: b c` or `a: ['b', 'c']`.
        gap = "," if any("," in line for line in lines[:200]) else None
        pairs = (line.partition(":")[::2] for line in lines)
        cells = ([head, *others.split(gap)] for head, others in pairs)
        lines = ["\t".join(cell.strip("[]{}'\" \t") for cell in row) for row in cells]
    elif any(re.fullmatch(r"\S+ \{.*\}", line) for line in lines[:200]):
        return nx.parse_multiline_adjlist(iter(lines), create_using=nx.MultiDiGraph)
    marks = (mark for mark in "\t,;" if any(mark in line for line in lines[:200]))
    mark = reading.delimiter or next(marks, " ")
    if len(mark) == 1:
        cells = (list(map(str.strip, row)) for row in csv.reader(lines, delimiter=mark))
    else:
        cells = (list(map(str.strip, line.split(mark))) for line in lines)
    rows = list(filter(any, cells))
    return from_neighbour_lists(rows[reading.header is None and _has_header(rows) :], origin)


def from_neighbour_lists(rows: list[list[str]], origin: str) -> nx.Graph:
    """Each row has a node and then its neighbours, among which a cell may be empty."""
    graph = nx.MultiDiGraph(has_rows=True)
    for node, *others in rows:
        if not node:
            raise InputError(f"A row of {origin} begins with no node: {listed(others)}. Add it.")
        graph.add_node(node)
        graph.add_edges_from((node, other) for other in others if other)
    return graph


def _has_header(rows: list[list[str]]) -> bool:
    """Its names never come again, and are words above numbers or, as `friend1`, a series."""
    first, later = rows[0], {cell for row in rows[1:] for cell in row if cell}
    if not later or later & set(first) or any(map(str.isdigit, first)):
        return False
    stems = {re.sub(r"\d+$", "", name) for name in first[1:]}
    is_series = len(first) > 2 and len(stems) == 1 and first[0].rstrip("0123456789") not in stems
    return is_series or all(map(str.isdigit, later))


def read_sif(text: bytes, origin: str, reading: Reading) -> nx.Graph:
    """Cytoscape's lines of a node, a relation and any number of targets."""
    graph = nx.MultiDiGraph(has_rows=True)
    mark = reading.delimiter or ("\t" if b"\t" in text[: 2**16] else None)
    for line in list(filter(str.strip, text.decode().splitlines()))[bool(reading.header) :]:
        cells = map(str.strip, line.split(mark))
        source, *others = filter(None, cells)
        if len(others) == 1:
            raise ValueError(f"the line {line[:40]!r} has no target")
        graph.add_node(source)
        graph.add_edges_from((source, target, {"relation": others[0]}) for target in others[1:])
    return graph
