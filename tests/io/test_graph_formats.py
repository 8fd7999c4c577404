"""Graphs in other shapes and formats are read rightly, or the message says what they are."""

import gzip
import io
import json
import re
import subprocess
import sys
import uuid
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse as sp

from aug_mae import AugMAEError, FileDataModule, GraphEmbedder
from support import EXAMPLES, REPOSITORY
from support.files import EDGES, NODES, assert_same, dense, edge_set, load

INPUTS = REPOSITORY / "tests/inputs"


def read(name, nodes=None, **options):
    return FileDataModule(INPUTS / name, nodes and INPUTS / nodes, **options)


def embed(cli, edges, *options, out="z.csv"):
    cli("embed", "--edges", INPUTS / edges, "--out", out, *options)
    return pd.read_csv(out, index_col=0)


@pytest.mark.parametrize(
    ("name", "options", "nodes", "edges"),
    [
        ("triples.txt", {"source": 0, "target": 2}, 5, 8),
        ("interactions.sif", {}, 8, 8),
        ("out.bipartite", {}, 7, 7),
        ("neo4j-id-spaces.csv", {}, 7, 7),
        ("user-item.tsv", {}, 7, 7),
        ("matrix-bare.csv", {}, 6, 7),
        ("matrix-header.csv", {}, 5, 6),
        ("matrix-two-mode.csv", {}, 7, 7),
        ("matrix-named.csv", {}, 5, 6),
        ("matrix-pandas.csv", {}, 5, 6),
        ("time-first.tsv", {"source": 1, "target": 2}, 5, 5),
        ("brackets-apart.gml", {}, 3, 2),
        ("brackets-inline.gml", {}, 3, 2),
        ("small.gexf", {}, 3, 2),
        ("commented.net", {}, 4, 3),
        ("one-percent.mtx", {}, 5, 5),
        ("neighbours.adjlist", {}, 5, 5),
        ("adjacency.npz", {}, 4, 4),
        ("adjacency.mat", {}, 4, 4),
        ("pandas-index.csv", {}, 4, 4),
    ],
)
def test_the_right_graph(name, options, nodes, edges):
    graph = read(name, **options).graph
    assert (graph.num_nodes, graph.num_edges) == (nodes, 2 * edges)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("triples.txt", {}, "looks like a relation. If so, add `source=0` `target=2`"),
        ("time-first.tsv", {}, "looks like times. If so, add `source=1` `target=2`"),
        ("quoted-lines.tsv", {}, "Each whole line .* is in double quotes"),
        ("neo4j-export.csv", {}, "nodes and edges in one table"),
        ("edge-index-rows.csv", {}, "run along its rows"),
        ("exponent-ids.csv", {}, "'1E\\+00', '1' may be one node"),
        ("names-in-attribute.graphml", {"id": "nosuch"}, "no column 'nosuch'"),
        ("path-edges.csv", {"sep": "ab"}, "`sep` must be one"),
        ("path-edges.csv", {"sep": r"\s+"}, "`sep` must be one"),
        ("path-edges.csv", {"encoding": "rot13"}, "`encoding` 'rot13' is unknown"),
    ],
)
def test_the_cause_is_named(name, options, message):
    with pytest.raises(AugMAEError, match=message):
        read(name, **options).load()


@pytest.mark.parametrize(
    ("name", "warning"),
    [
        ("header-edges.csv", "`header=True`"),
    ],
)
def test_a_doubt_gets_a_warning(name, warning, caplog):
    read(name).load()
    assert pd.Series(caplog.messages).str.contains(warning).any()


@pytest.mark.parametrize("gap", ["NA", "\\N", "NaN"])
def test_a_gap_among_numbered_ids_is_refused(gap):
    with pytest.raises(AugMAEError, match="looks like a missing value"):
        load(f"source,target\n1,2\n2,{gap}\n3,{gap}\n")


def test_networkx_s_default_edge_list_has_its_weights():
    graph = read("networkx-default.edgelist", weight=-1).graph
    weights = dense(graph.adjacency)[[0, 1, 2, 3], [1, 2, 3, 0]]
    np.testing.assert_allclose(weights / weights[1], [4, 1, 2, 5], rtol=1e-6)


def seeded_graph(seed):
    graph = nx.gnm_random_graph(12, 25, seed)
    return nx.relabel_nodes(graph, {i: f"n{i}" for i in graph})


def as_json(graph, path):
    Path(path).write_text(json.dumps(nx.node_link_data(graph, edges="links")))


def as_sheet(graph, path):
    nx.to_pandas_edgelist(graph).to_excel(path, index=False)


def as_r_matrix(graph, path):
    nx.to_pandas_adjacency(graph, dtype=int).to_csv(path, sep=" ", index_label=False)


def as_gaps(graph, path):
    nx.to_pandas_adjacency(graph).replace(0, np.nan).to_csv(path, sep=";", decimal=",")


def as_sif(graph, path):
    Path(path).write_text("".join(f"{n} pp {' '.join(graph[n])}\n" for n in graph))


WRITERS = {
    "g.gml": nx.write_gml,
    "g.gexf": nx.write_gexf,
    "g.net": nx.write_pajek,
    "g.graphml.gz": nx.write_graphml,
    "adjacency.txt": nx.write_adjlist,
    "g.edgelist": nx.write_edgelist,
    "g.json": as_json,
    "g.xlsx": as_sheet,
    "g.sif": as_sif,
    "matrix.csv": lambda graph, path: nx.to_pandas_adjacency(graph).to_csv(path),
    "matrix.xlsx": lambda graph, path: nx.to_pandas_adjacency(graph).to_excel(path),
    "r.txt": as_r_matrix,
    "gaps.csv": as_gaps,
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", WRITERS)
def test_a_format_gives_back_the_graph_that_was_written(name, seed):
    WRITERS[name](graph := seeded_graph(seed), name)
    assert edge_set(FileDataModule(name).graph) == {">".join(sorted(e)) for e in graph.edges}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["m.mtx", "m.npz", "m.mat", "m.txt"])
def test_a_matrix_keeps_its_direction_and_its_weights(name, seed):
    rng = np.random.default_rng(seed)
    matrix = rng.integers(1, 9, (9, 9)) * (rng.random((9, 9)) < 0.4) * (1 - np.eye(9))
    {
        "m.mtx": lambda: scipy.io.mmwrite(name, sp.coo_array(matrix)),
        "m.npz": lambda: sp.save_npz(name, sp.csr_array(matrix)),
        "m.mat": lambda: scipy.io.savemat(name, {"A": sp.csc_array(matrix), "y": np.eye(9, 4)}),
        "m.txt": lambda: np.savetxt(name, matrix),
    }[name]()
    graph = FileDataModule(name, directed=True, weight="weight").graph
    unit = np.median(matrix[matrix > 0])
    np.testing.assert_allclose(dense(graph.adjacency).T * unit, matrix, rtol=1e-6)
    assert graph.ids[0] == ("1" if name == "m.mtx" else "0")


def test_a_node_table_that_counts_from_another_start_than_its_matrix_is_refused():
    Path("nodes.csv").write_text("id,x\n" + "".join(f"{i},{i * i}\n" for i in range(5)))
    with pytest.raises(AugMAEError, match=r"no row for the nodes '5'.*from 0 or 1"):
        FileDataModule(INPUTS / "one-percent.mtx", "nodes.csv").load()


def test_a_doubtful_matrix_is_settled_by_its_shape():
    text = "0,3,0,1\n2,0,0,0\n0,0,5,4\n"
    with pytest.raises(AugMAEError, match="`shape='matrix'` or `shape='edges'`"):
        load(text)
    assert load(text, shape="matrix").num_nodes == 7
    assert edge_set(load(text, shape="edges")) == {"0>3", "0>2"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("graph [ node [ id 0 ] edge [ source 0 target 9 ] ]", "as GML"),
        ("<gexf><graph></gexf>", "as GEXF"),
        ('{"nodes": [{"id": "a"}], "links": [{"source": 0, "target": 1}]}', "as node-link JSON"),
        ('{"a": [1]}', "as node-link JSON"),
        ("*Vertices 2\n1 a\n2 b\n*Arcslist\n1 2\n", "Pajek's \\*arcslist"),
        ("*Vertices 2\n1 a\n2 a\n*Edges\n1 2\n", "declares 2 Pajek vertices"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 3\n1 2 1\n", "as Matrix Market"),
        (b"MATLAB 5.0 MAT-file" + bytes(200), "as a MATLAB file"),
        (b"PK\x03\x04 xl/workbook.xml", "as a workbook"),
        ("1 2 3\n2 3\n3 1 2\n", "`shape='adjlist'`"),
        ("from,to\n1.23457E+11,5\n5,6\n", "a spreadsheet has rounded"),
    ],
)
def test_a_rejected_file_is_named_by_its_format(text, message):
    with pytest.raises(AugMAEError, match=message):
        load(text, edge_file="graph.txt")


def test_a_workbook_gives_its_sheets_by_name():
    with pd.ExcelWriter("book.xlsx") as book:
        for name in ("nodes", "edges"):
            pd.read_csv(EXAMPLES / f"{name}.csv").to_excel(book, sheet_name=name, index=False)
    options = {"label": "workshop", "weight": "hours"}
    graph = FileDataModule("book.xlsx", "book.xlsx", **options).graph
    assert_same(graph, load(EDGES, NODES, **options))


def test_the_separator_and_the_encoding_can_be_told():
    text = "от:до\nЮля:Яков\n".encode("cp1251")
    assert edge_set(load(text, sep=":", encoding="cp1251", header=True)) == {"Юля>Яков"}


@pytest.mark.parametrize("sep", ["::", "||", "<SEP>", "~|~"])
def test_a_separator_may_have_several_signs(sep):
    text = f'source{sep}target\nann{sep}"b{sep}o"\nann{sep}S:E|P\n'
    assert edge_set(load(text, sep=sep)) == {f"ann>b{sep}o", "S:E|P>ann"}
    with pytest.raises(AugMAEError, match="a row of 3 cells.*line 4: 'a" + re.escape(sep)):
        load(text + sep.join("abc") + "\n", sep=sep)


def test_double_colons_are_found_between_numbered_rows_and_not_within_ids():
    ratings, films = "1::2::5::978300760\n2::3::3::978302109\n", "1::Heat (1995)::Crime|Action\n"
    films += "2::Net, The (1995)::Action\n3::Big (1988)::Comedy|Action|Crime\n"
    graph = load(ratings, films, "ratings.dat", weight=2)
    as_tabs = (text.replace("::", "\t") for text in (ratings, films))
    assert_same(graph, load(*as_tabs, weight=2))
    assert edge_set(graph) == {"1>2", "2>3"}
    for sep in ", \t":
        assert edge_set(load(f"2001::1{sep}2001::2\n", header=False)) == {"2001::1>2001::2"}


# GraphML


def graphml(body, keys=""):
    return f'<graphml>{keys}<graph edgedefault="undirected">{body}</graph></graphml>'


def test_graphml_takes_its_ids_from_an_attribute(cli):
    printed = cli("embed", "--edges", INPUTS / "names-in-attribute.graphml", "--id=name", *SHORT)
    assert "6 rows" in printed
    assert "merged" not in printed
    again = embed(cli, "names-in-attribute.graphml", CHECKPOINT, out="again.csv")
    assert again.index.tolist() == ["Ada", "Bo", "Cy", "Di", "Ed"]


def test_drawing_attributes_are_no_features(cli):
    assert len(embed(cli, "one-shape.graphml", "--epochs=1").round(5).drop_duplicates()) == 6
    graph = nx.path_graph(5)
    for node in graph:
        graph.nodes[node].update(x=node / 3, y=-node / 2, r=node, g=0, b=9, size=2.0, age=node**2)
    nx.write_graphml(graph, "gephi.graphml")
    (data := FileDataModule("gephi.graphml")).graph  # noqa: B018
    assert data.schema.columns.names == ["age"]


def test_nested_graphs_are_refused():
    inner = '<node id="a"><graph><node id="b"/><node id="c"/></graph></node><node id="d"/>'
    with pytest.raises(AugMAEError, match="graphs nested inside its nodes"):
        load(graphml(inner + '<edge source="a" target="d"/>'))


def test_a_default_for_all_reaches_nodes_and_edges():
    key = '<key id="w" for="all" attr.name="w" attr.type="double"><default>2</default></key>'
    own = '<data key="w">6</data>'
    nodes = f'<node id="a"/><node id="b"/><node id="c">{own}</node>'
    edges = f'<edge source="a" target="b"/><edge source="b" target="c">{own}</edge>'
    graph = load(graphml(nodes + edges, key), weight="w")
    clean = load("from,to,w\na,b,2\nb,c,6\n", "id,w\na,2\nb,2\nc,6\n", weight="w")
    assert_same(graph, clean)


# Parquet

RING = "from,to\n0,1\n1,2\n2,3\n3,0\n"
TABLE = pd.DataFrame({"id": range(4), "rank": [3, 1, 0, 2], "height": [1.5, 1.9, 1.1, 1.6]})


@pytest.mark.parametrize(
    "frame",
    [
        TABLE.set_index("id"),
        TABLE.iloc[[2, 0, 3, 1]].set_index("id"),
        TABLE.iloc[::-1].set_index("id"),
        TABLE.iloc[[2, 0, 3, 1]],
        TABLE.iloc[[2, 0, 3, 1]].reset_index(drop=True),
        TABLE.iloc[[2, 0, 3, 1]].set_index("id").rename_axis("paper"),
        TABLE.astype({"id": "category"}),
    ],
)
def test_pandas_index_names_the_nodes(frame):
    assert_same(load(RING, frame.to_parquet()), load(RING, TABLE.to_csv(index=False)))


def test_an_index_with_no_name_serves_where_no_column_can():
    frame = TABLE.iloc[[2, 0, 3, 1]][["height"]]
    assert_same(load(RING, frame.to_parquet()), load(RING, frame.to_csv(index_label="id")))


def test_uuids_string_views_and_folders_of_parts():
    ids = [uuid.UUID(int=i * 7**40) for i in range(3)]
    ends = {"src": ids[:2], "dst": ids[1:]}
    expected = {f"{ids[0]}>{ids[1]}", f"{ids[1]}>{ids[2]}"}
    for convert in (
        lambda column: pa.array([u.bytes for u in column], pa.uuid()),
        lambda column: pa.array(map(str, column), pa.string_view()),
    ):
        pq.write_table(pa.table({k: convert(v) for k, v in ends.items()}), file := io.BytesIO())
        assert edge_set(load(file.getvalue())) == expected

    Path("out").mkdir()
    for name in ("_SUCCESS", ".part-0.parquet.crc"):
        Path("out", name).touch()
    for row in range(2):
        part = pl.DataFrame({name: [str(column[row])] for name, column in ends.items()})
        part.write_parquet(f"out/part-{row}.snappy.parquet")
    assert edge_set(FileDataModule("out").graph) == expected


# Columns


def test_measurements_named_index_are_features():
    (data := read("path-edges.csv", "index-nodes.csv")).graph  # noqa: B018
    assert data.schema.columns.numbers == ["Body Mass Index", "h_index"]


@pytest.mark.parametrize(("odd", "plain"), [("05", "5"), ("unknown", ""), ("Missing", "")])
def test_one_odd_cell_leaves_ages_numbers(odd, plain):
    def nodes(cell):
        return "id,age\n" + "".join(f"{i},{20 + i % 7 if i else cell}\n" for i in range(40))

    assert_same(load(RING, nodes(odd)), load(RING, nodes(plain)))


# A stored model reads as it did

SHORT = ["--epochs=1", "--dim=4", "--run_dir=run", "--out=z.csv"]
CHECKPOINT = "--checkpoint=run/checkpoints/last.ckpt"


def test_a_checkpoint_remembers_the_decimal_mark(cli):
    nodes = ["--nodes", INPUTS / "decimal-nodes.tsv"]
    trained = embed(cli, "path-edges.csv", *nodes, "--decimal=,", *SHORT)
    pd.testing.assert_frame_equal(embed(cli, "path-edges.csv", *nodes, CHECKPOINT), trained)


def test_a_checkpoint_remembers_a_mark_that_was_inferred():
    old, new = (read("path-edges.csv", f"decimal-{n}.tsv") for n in ("inferred-old", "nodes"))
    expected = old.graph.features[:6]
    new.load_state_dict(old.state_dict())
    np.testing.assert_array_equal(new.graph.features, expected)


def test_a_checkpoint_remembers_the_header(cli):
    assert len(embed(cli, "header-edges.csv", "--header", *SHORT)) == 5
    assert len(embed(cli, "header-edges.csv", CHECKPOINT)) == 5
    assert len(embed(cli, "header-edges.csv", CHECKPOINT, "--no-header")) == 7


# Collapse


def test_identical_rows_are_never_silent(cli, caplog):
    z = embed(cli, "one-edge.csv", *SHORT)
    assert len(z.round(6).drop_duplicates()) == 2 or "collapsed" in caplog.text
    GraphEmbedder(epochs=1).fit_transform([nx.cycle_graph(4)] * 5)
    assert "have collapsed: 5 of them take only 1" in caplog.text


def test_constant_features_fall_back_to_structure(caplog):
    adjacency = nx.to_scipy_sparse_array(seeded_graph(0))
    z = GraphEmbedder(epochs=1).fit_transform(adjacency, features=np.ones((12, 3)))
    assert "built from the edges" in caplog.text
    np.testing.assert_allclose(z, GraphEmbedder(epochs=1).fit_transform(adjacency), atol=1e-6)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on addresses")
@pytest.mark.slow
def test_a_small_archive_of_short_rows_is_refused_under_a_memory_cap():
    Path("edges.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 2**20) * 80)
    program = """
import resource, psutil, aug_mae.cli.fit
cap = psutil.Process().memory_info().vms + 3 * 2**30
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
from aug_mae.cli.main import main
main(["embed", "--edges=edges.csv.gz", "--out=z.csv"])"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 1
    assert "edges.csv.gz needs about" in done.stderr


MATRIX = (INPUTS / "matrix-named.csv").read_text()


def test_a_matrix_may_stand_under_a_title():
    assert edge_set(load("Friends,,,,,\n,,,,,\n" + MATRIX)) == edge_set(load(MATRIX))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('"Ada"', '"ADA"', "'ADA', 'Ada' each head only"), ("0,1", "0,#REF!", "is not a number")],
)
def test_a_flaw_in_a_matrix_is_named(old, new, message):
    with pytest.raises(AugMAEError, match=message):
        load(MATRIX.replace(old, new, 1))
