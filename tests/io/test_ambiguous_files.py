"""Input that would pass for plain edges or values, and means something else."""

import lzma
import pickle
import re
from contextlib import nullcontext

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from aug_mae import AugMAEError, GraphEmbedder
from support.files import edge_set, load

FRAMED = {
    "psql": " source | target \n--------+--------\n{}(3000 rows)\n\n",
    "sqlcmd": "source|target\n------|------\n{}\n(3000 rows affected)\n",
    "Markdown": "source | target\n:-- | --:\n{}",
    "MySQL": "+---+---+\nsource | target\n+---+---+\n{}+---+---+\n3000 rows in set (0.01 sec)\n",
}


@pytest.mark.parametrize("rows", [3, 3000])
@pytest.mark.parametrize("tool", FRAMED)
def test_a_table_s_rules_and_row_count_are_no_edges(tool, rows):
    graph = load(FRAMED[tool].format("".join(f" a{i} | b{i} \n" for i in range(rows))))
    assert edge_set(graph) == {f"a{i}>b{i}" for i in range(rows)}
    assert graph.num_nodes == 2 * rows


def test_a_rule_and_a_row_count_as_wide_as_the_table_are_no_edges():
    graph = load("source  target\n------  ------\na  b\nb  c\n(2 rows)", edge_file="edges.txt")
    assert graph.ids.tolist() == ["a", "b", "c"]


def test_short_signs_stay_ids():
    assert edge_set(load("source,target\n==,--\n--,++")) == {"-->==", "++>--"}


@pytest.mark.parametrize("both_ways", [False, True])
def test_a_first_row_that_may_count_the_nodes_and_edges_is_asked_about(both_ways):
    pairs = [(i, (i + 1) % 6) for i in range(6)] + [(0, 3)]
    pairs += [pair[::-1] for pair in pairs] * both_ways
    text = "6 7\n" + "".join(f"{a} {b}\n" for a, b in pairs)
    with pytest.raises(AugMAEError, match="may be its numbers of nodes and edges"):
        load(text)
    assert load(text, header=True).num_nodes == 6
    assert "6>7" in edge_set(load(text, header=False))
    assert "4>7" in edge_set(load(text.replace("6 7", "4 7")))


@pytest.mark.parametrize("sep", ["\x01", "~"])
def test_an_unknown_separator_is_named_before_the_header_is_doubted(sep):
    text = f"a{sep}b\nb{sep}c\n"
    with pytest.raises(AugMAEError, match=r"needs two columns.*`sep`"):
        load(text)
    assert edge_set(load(text, sep=sep)) == {"a>b", "b>c"}


def test_two_ends_of_one_name_are_one_kind(caplog):
    assert load("Person.id|Person.id\n1|2\n2|3\n").num_nodes == 3
    assert "bipartite" not in caplog.text


@pytest.mark.parametrize(
    "row", ["({}, {})", "['{}', '{}']", "{}: {}", "edge({},{}).", "Edge[{}, {}]"]
)
def test_printed_pairs_do_not_make_two_nodes_of_each(row):
    text = "\n".join(row.format(i, (i + 1) % 9) for i in range(9))
    with pytest.raises(AugMAEError, match="share ids only without their punctuation"):
        load(text, header=False)


def test_ids_that_differ_in_punctuation_otherwise_stay_apart():
    assert load("source,target\nso,so:\nso:,(so)").num_nodes == 3
    assert load("source,target\nann,so\nann,so:").num_nodes == 3


@pytest.mark.parametrize(
    ("cell", "is_list"), [("b,c", True), ("b; c", True), ("['b', 'c']", True), ("Lee, Ann", False)]
)
def test_a_cell_that_lists_ids_is_asked_about(cell, is_list):
    text = f'source,target\na,"{cell}"\nb,c'
    with refused_if(is_list, "look like lists of ids"):
        load(text)
    assert cell in load(text, shape="edges").ids


UNREAD = {
    "DOT": "digraph G {\na -> b;\n}",
    "GDF": "nodedef>name VARCHAR,label VARCHAR\na,x\nedgedef>node1,node2\na,a",
    "DL": "dl n=3\nformat=edgelist1\ndata:\n1 2",
    "DIMACS": "c roads\np edge 3 2\ne 1 2\ne 2 3",
    "JSON Lines": '{"source": 1, "target": 2}\n{"source": 2, "target": 3}',
    "pickle": pickle.dumps([(1, 2)]),
    "archive": lzma.compress(b"a,b"),
    "LFS": "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1",
    "TGF": "1 one\n2 two\n#\n1 2",
    "METIS": "4 4\n2 3\n1 4\n1 4\n2 3",
}


@pytest.mark.parametrize("name", UNREAD)
def test_a_format_that_is_not_read_is_named(name):
    with pytest.raises(AugMAEError, match=f"{name}, which is not read"):
        load(UNREAD[name], edge_file=f"edges.{name.lower()}")


@pytest.mark.parametrize(
    "text",
    [
        "1 one\n2 two\n3 three\n#\n1 2\n2 3",
        "1 10\r\n2 20\r\n3 30\r\n#\r\n1 2\r\n\r\n2 3",
        "1 Ann Lee\n2 Bo Xu\n3 Cy Ng\n#\n1 2 knows\n2 3 knows",
        "a\nb\nc\n#\na b\nb c\nc a\na a",
    ],
)
def test_tgf_is_known_under_another_suffix(text):
    with pytest.raises(AugMAEError, match="TGF, which is not read"):
        load(text, edge_file="edges.txt")


@pytest.mark.parametrize("shape", [None, "adjlist"])
@pytest.mark.parametrize("flags", ["", "0", "1", "10", "011", "110 2"])
@pytest.mark.parametrize(
    "graph", [nx.cycle_graph(200), nx.complete_graph(4), nx.gnp_random_graph(30, 0.05, seed=1)]
)
def test_metis_is_known_under_another_suffix(graph, flags, shape):
    own = {"10": "7 ", "011": "7 ", "110 2": "7 8 9 "}.get(flags, "")
    weight = " 5" if flags.endswith("1") else ""
    rows = [own + " ".join(f"{other + 1}{weight}" for other in graph[node]) for node in graph]
    text = "\n".join(["% A mesh", f"{len(graph)} {graph.size()} {flags}", *rows])
    with pytest.raises(AugMAEError, match="METIS, which is not read"):
        load(text, edge_file="mesh.graph", shape=shape)


@pytest.mark.parametrize(
    ("text", "shape", "edges"),
    [
        ("1 5\n2 3\n#\n3 4", None, {"1>5", "2>3", "3>4"}),
        ("1 5\n1 3\n2 4\n#\n2 1", None, {"1>5", "1>3", "2>4", "1>2"}),
        ("# A path\n#\n1 2\n2 3", None, {"1>2", "2>3"}),
        ("9 2\n2 3\n1 3", None, {"2>9", "2>3", "1>3"}),
        ("1 2\n2 3\n3 4\n#\n1 3", None, {"1>2", "2>3", "3>4", "1>3"}),
        ("1 5\n2 6\n#\n1 2", "edges", {"1>5", "2>6", "1>2"}),
    ],
)
def test_edges_that_resemble_tgf_or_metis_are_read(text, shape, edges):
    assert edge_set(load(text, edge_file="edges.txt", shape=shape)) == edges


def refused_if(is_refused, cause):
    return pytest.raises(AugMAEError, match=cause) if is_refused else nullcontext()


def load_column(cells, **options):
    edges = "".join(f"n{i},n{i + 1}\n" for i in range(len(cells) - 1))
    rows = "".join(f'n{i},"{cell}"\n' for i, cell in enumerate(cells))
    return load(f"source,target\n{edges}", f"id,value\n{rows}", **options)


@pytest.mark.parametrize(
    ("cell", "is_vector"),
    [
        ("[0.{}, -1.5e-05, 2.0]", True),
        ("[ 0.{}  -1.   2.25 ]", True),
        ("0.{} 1.5 2.5", True),
        ("POINT (41.{} -72.35)", True),
        ("[0, 0, 1, {}]", True),
        ("[20, 30, {}]", False),
        ("(0.{}, 1.5]", False),
        ("10.0.0.{}", False),
        ("1.{} by 2.5 by 3.5", False),
    ],
)
def test_vectors_written_as_text_get_a_warning(caplog, cell, is_vector):
    with caplog.at_level("INFO"):
        load_column([cell.format(i) for i in range(12)])
    assert ("The vectors in column 'value'" in caplog.text) == is_vector
    assert ("Left out, as vectors: 'value'" in caplog.text) == is_vector


@pytest.mark.parametrize(("cells", "is_merged"), [(["AA", "Aa", "b"], True), (["A", "b"], False)])
def test_classes_that_are_merged_get_a_warning(caplog, cells, is_merged):
    assert len(load_column(cells * 10, label="value").class_names) == 2
    assert ("'Aa', 'AA' are one class" in caplog.text) == is_merged


@pytest.mark.parametrize("cell", ["{} kg", "${}.5M", "R$ {},50", "EUR {}", "'{}", "{} m²"])
@pytest.mark.parametrize("repeats", [1, 3])
def test_quantities_in_one_unit_are_numbers(cell, repeats):
    numbers = [*range(10, 90, 2)] * repeats
    found, bare = (load_column(own).x for own in (list(map(cell.format, numbers)), numbers))
    np.testing.assert_allclose(found, bare, atol=1e-6)


@pytest.mark.parametrize(
    "cells",
    [[cell.format(i) for i in range(10, 50)] for cell in ("user{}", "00{}", "{} Elm Street", "${}")]
    + [["36 months", "60 months"] * 20],
)
def test_names_codes_and_levels_are_not_refused_as_mixed_units(cells):
    assert load_column(cells).num_nodes == 40


@pytest.mark.parametrize(
    ("cells", "examples"),
    [
        (["$5", "7", "¥900", "$6"], "'$5', '¥900'"),
        (["27%", "0.64", "4%", "0"], "'27%', '0.64'"),
        (["$5", "7", "0.5", "0 €"], None),
        (["27%", "64", "4%", "0.00"], None),
    ],
)
def test_a_column_in_several_units_is_asked_about(cells, examples):
    with refused_if(examples, re.escape(f"{examples} differ in their unit")):
        load_column(cells)
    load_column(cells, numbers=["value"])


@pytest.mark.parametrize(
    ("cells", "is_marked"),
    [([1, 5, 7, -999], True), ([1, 5, 7, 9999], True), ([9, 99, 499, 999], False)],
)
def test_a_number_that_may_mark_gaps_is_asked_about(cells, is_marked):
    with refused_if(is_marked, f"unknown: '{cells[-1]}'"):
        load_column(cells)


@pytest.mark.parametrize(
    ("low", "high", "is_marked"), [(-1, 2, True), (-1, 1, True), (-2, 2, False)]
)
def test_a_label_that_may_mark_gaps_is_asked_about(low, high, is_marked):
    with refused_if(is_marked, "unknown: '-1'"):
        load_column([*range(low, high + 1)] * 9, label="value")


@pytest.mark.parametrize("names", [{}, {i: f"n{9 - i}" for i in range(8)}])
@pytest.mark.parametrize("directed", [False, True])
def test_a_dataframe_that_is_an_adjacency_gives_its_graph(names, directed):
    graph = nx.gnm_random_graph(8, 14, seed=0, directed=directed)
    nx.set_edge_attributes(graph, {(a, b): a + b + 1 for a, b in graph.edges}, "weight")
    graph = nx.relabel_nodes(graph, names)
    embedder = GraphEmbedder(epochs=1, weight=True, directed=directed)
    z = embedder.fit_transform(nx.to_pandas_adjacency(graph, nonedge=np.nan if names else 0))
    assert list(embedder.ids_) == list(graph)
    np.testing.assert_allclose(z, embedder.fit_transform(graph), atol=1e-5)


def test_a_square_dataframe_of_edges_stays_one_and_an_oblong_matrix_is_refused():
    edges = pd.DataFrame([[0, 7, 2], [7, 8, 1], [8, 9, 3]])
    assert list(GraphEmbedder(epochs=1).fit(edges).ids_) == [0, 7, 8, 9]
    with pytest.raises(AugMAEError, match="looks like a matrix"):
        GraphEmbedder(epochs=1).fit(pd.DataFrame(np.eye(9, 5)))


@pytest.mark.parametrize(
    "text",
    [
        "a: b c\nb: c\nc:",
        "a: b, c\nb: c",
        "a: ['b', 'c']\nb: ['c']\nc: []",
        "\n".join(nx.generate_multiline_adjlist(nx.Graph(["ab", "ac", "bc"]))),
    ],
)
def test_an_adjacency_list_s_punctuation_and_counts_are_no_nodes(text):
    graph = load(text, edge_file="edges.adjlist")
    assert (graph.num_nodes, edge_set(graph)) == (3, {"a>b", "a>c", "b>c"})


@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("columns", [8, 5])
def test_a_matrix_of_true_and_false_reads_as_one_of_1_and_0(header, index, columns):
    matrix = nx.to_pandas_adjacency(nx.cycle_graph(8), dtype=int).iloc[:, :columns]
    matrix.index = [f"n{i}" for i in matrix.index]
    matrix.columns = [f"{'n' if columns == 8 else 'm'}{i}" for i in matrix.columns]
    texts = (matrix.astype(kind).to_csv(header=header, index=index) for kind in (int, bool))
    numbers, words = map(load, texts)
    assert (words.num_nodes, edge_set(words)) == (numbers.num_nodes, edge_set(numbers))


def test_a_matrix_in_parquet_is_told_another_format():
    pd.DataFrame(np.eye(3), columns=list("abc")).to_parquet("edges.parquet")
    with pytest.raises(AugMAEError, match=r"Save edges\.parquet as CSV or \.npz"):
        load(None, edge_file="edges.parquet", shape="matrix")


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        ("from,to", "2001,2005"),
        ("valid_from,valid_to", "2001-05-01,"),
        ("start_time,end_time", "1,5"),
        ("start,end", "1700000000,1700000060"),
    ],
)
def test_the_start_and_end_of_a_period_are_no_ends_of_an_edge(names, cells):
    rows = f"a,b,{cells}\nb,c,{cells}"
    with pytest.raises(AugMAEError, match="Cannot tell which columns"):
        load(f"caller,callee,{names}\n{rows}", header=True)
    assert edge_set(load(f"origin,destination,{names}\n{rows}")) == {"a>b", "b>c"}


def test_ids_that_merely_include_years_stay_the_ends():
    assert edge_set(load("from,to,fee,note\n2001,7,1,x\n7,8,2,y")) == {"2001>7", "7>8"}
