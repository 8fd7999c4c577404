"""Files as people save them give the clean file's graph, or a message that names the cause."""

import csv
import gzip
import io
import json
import random
import re
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from aug_mae import AugMAEError, memory
from aug_mae.io import content
from aug_mae.splits import NO_SPLIT, TEST, TRAIN, VAL
from support import EXAMPLES
from support.files import EDGES, NODES, assert_same, dense, edge_set, load


def rewritten(text, change=lambda rows: rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(change(list(csv.reader(io.StringIO(text)))))
    return out.getvalue()


def in_german(text):
    return re.sub(r"(\d)\.(\d)", r"\1,\2", text.replace(",", ";"))


def parquet(text):
    return pd.read_csv(io.StringIO(text)).to_parquet()


VARIANTS = {
    "tabs": lambda t: t.replace(",", "\t"),
    "pipes": lambda t: t.replace(",", "|"),
    "semicolons and decimal commas": in_german,
    "sep line": lambda t: "sep=;\r\n" + in_german(t),
    "byte-order mark": lambda t: t.encode("utf-8-sig"),
    "UTF-16": lambda t: t.replace(",", "\t").encode("utf-16"),
    "UTF-16 with no mark": lambda t: t.encode("utf-16-be"),
    "Windows line ends": lambda t: t.replace("\n", "\r\n"),
    "old Mac line ends": lambda t: t.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "upper-case header": lambda t: t[: t.index("\n")].upper() + t[t.index("\n") :],
    "blank rows": lambda t: "\n" + t.replace("\n", "\n\n", 3) + "  \n\n",
    "rows of empty cells": lambda t: rewritten(t, lambda r: [*r[:3], [""] * len(r[0]), *r[3:]]),
    "title": lambda t: "Tools, as of May\n\n" + t,
    "padded titles": lambda t: rewritten(
        t, lambda r: [["Tools", *[""] * (len(r[0]) - 1)], [""] * len(r[0]), *r]
    ),
    "comments": lambda t: "# made up, for a test\n" + t.replace("\n", "\n# a note\n", 2),
    "all quoted": lambda t: rewritten(t, quoting=csv.QUOTE_ALL),
    "spaces around cells": lambda t: t.replace(",", " , "),
    "trailing separators": lambda t: t.replace("\n", ",\n"),
    "empty first column": lambda t: rewritten(t, lambda rows: [["", *row] for row in rows]),
    "pandas index": lambda t: pd.read_csv(io.StringIO(t)).to_csv(),
    "repeated header": lambda t: rewritten(t, lambda r: [*r[:9], r[0], *r[9:]]),
    "reversed rows": lambda t: rewritten(t, lambda rows: [rows[0], *rows[:0:-1]]),
    "moved column": lambda t: rewritten(t, lambda rows: [[*r[:-2], r[-1], r[-2]] for r in rows]),
    "NA for empty": lambda t: (
        t.replace(",,", ",NA,") if "tool" not in t else t.replace(",,no", ",NA,no")
    ),
    "gzip": lambda t: gzip.compress(t.encode()),
    "Parquet": parquet,
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_saved_variant_gives_the_clean_graph(variant):
    options, change = {"label": "workshop", "weight": "hours"}, VARIANTS[variant]
    assert_same(load(change(EDGES), change(NODES), **options), load(EDGES, NODES, **options))


@pytest.mark.parametrize("seed", range(20))
def test_random_ids_come_back_as_written(seed):
    rng = random.Random(seed)
    pieces = ["007", "7", "NA", "null", "é", "東京", "a b", "x,y", "q;r", 'say "hi"', "=1+1", "1e3"]
    ids = sorted({"".join(rng.choices(pieces, k=rng.randint(1, 2))) for _ in range(15)})
    pairs = [rng.sample(ids, 2) for _ in range(25)]
    text = rewritten("", lambda _: [["from", "to"], *pairs], delimiter=rng.choice(",;\t"))
    graph = load(text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"])), directed=True)
    targets, sources = graph.adjacency.nonzero()
    assert set(zip(graph.ids[sources], graph.ids[targets], strict=True)) == set(map(tuple, pairs))
    assert graph.ids[graph.output_order].tolist() == list(dict.fromkeys(np.ravel(pairs)))


@pytest.mark.parametrize(
    "text",
    [
        "1 2\n2 3\n",
        "1,2\n2,3\n",
        "  1   2\n2\t3  \n",
        "# Directed graph\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n",
        "% sym unweighted\n% 2 3 3\n1 2\n2 3\n",
        "#source target\n1 2 # the first\n#9 9\n2 3\n",
        "# target,source\n2,1\n3,2\n",
        "My edges\n1,2\n2,3\n",
        "1 2 0,5\n2 3 1,5\n",
        "1;2;0,5\n2;3;1,5\n",
        "paper,reference\n1,2\n2,3\n",
        "~id,~from,~to\n8,1,2\n9,2,3\n",
        "Weight,Target,Source\n5,2,1\n5,3,2\n",
        ":END_ID,:START_ID,:TYPE\n2,1,X\n3,2,X\n",
        "start,end,src_id,dst_id\n1990,1991,1,2\n1992,1993,2,3\n",
        "year,author1,author2\n1990,1,2\n1991,2,3\n",
        '"from","to"\n"r1",1,2\n"r2",2,3\n',
    ],
)
def test_edge_lists(text):
    assert edge_set(load(text, edge_file="edges.txt", directed=True)) == {"1>2", "2>3"}


@pytest.mark.parametrize(
    ("text", "options", "edges"),
    [
        ("007,7\n7,NA\n", {"missing": []}, {"007>7", "7>NA"}),
        ("a,b\nb,c\n", {}, {"a>b", "b>c"}),
        ("n1,n2\nn2,n3\n", {}, {"n1>n2", "n2>n3"}),
        ("Ann Lee,Bo Li\nBo Li,Cy Wu\n", {}, {"Ann Lee>Bo Li", "Bo Li>Cy Wu"}),
        ("Ann Lee\tBo Li\nBo Li\tCy Wu\n", {}, {"Ann Lee>Bo Li", "Bo Li>Cy Wu"}),
        ("from,to\n#py,#rs\n#rs,#zig\n", {}, {"#py>#rs", "#rs>#zig"}),
        ("cat,dog\nelk,fox\n", {"header": False}, {"cat>dog", "elk>fox"}),
        ("cat,dog\nelk,fox\n", {"header": True}, {"elk>fox"}),
        ("x,1,2\nx,2,3\n", {"source": 1, "target": -1}, {"1>2", "2>3"}),
        ("from,to\nZoë,Jo\n".encode("cp1252"), {}, {"Jo>Zoë"}),
        ("from,to\nZoe\u0308,Jo\nZoë,Al\n", {}, {"Jo>Zoë", "Al>Zoë"}),
        ("from,to\n1,2\n2,1\n1,2\n3,3\n", {}, {"1>2"}),
    ],
)
def test_ids_stay_as_written(text, options, edges):
    assert edge_set(load(text, **options)) == edges


LINE = "from,to\n1,2\n2,3\n"
WORDS = "from,to\ntree,leaf\nleaf,node\nnode,root\n"


@pytest.mark.parametrize("header", ["", "word,uses\n", "Exported,today\nid,uses\n"])
@pytest.mark.parametrize("place", range(4))
def test_a_node_named_like_a_header_is_a_node(header, place):
    rows = ["tree,1.5", "leaf,2.5", "root,4.5"]
    rows.insert(place, "node,3.5")
    clean = load(WORDS, "id,uses\n" + "\n".join(rows))
    assert_same(load(WORDS, header + "\n".join(rows)), clean)


@pytest.mark.parametrize(
    ("edges", "nodes", "options", "message"),
    [
        ("", None, {}, "edges.csv is empty"),
        ("\n \n", None, {}, "edges.csv has no rows"),
        ("from,to\n", None, {}, "header and no rows"),
        (b"PK\x03\x04 a workbook", None, {}, "Save or unpack it as CSV"),
        (gzip.compress(LINE.encode())[:-9], None, {}, "Cannot read edges.csv"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", None, {}, "not text"),
        (parquet(LINE)[:-20], None, {}, "as Parquet"),
        ("<?xml version='1.0'?><graphml><graph>", None, {}, "as GraphML"),
        ("1\n2\n", None, {}, "needs two columns"),
        ("cat,dog\nelk,fox\n", None, {}, "`header=True` if it is"),
        ("cat,dog\nfrom,to\ndog,elk\n", None, {}, "row 'from', 'to' of edges.csv is its header"),
        ("p,q,r\n1,2,3\n4,5,6\n", None, {}, "`source` and `target`"),
        ("0,5,6\n1,6,7\n2,7,5\n", None, {}, "`source=1` `target=2`"),
        (LINE, None, {"source": "from"}, "go together"),
        (LINE, None, {"weight": "form"}, "Did you mean from"),
        (LINE + "4\n", None, {}, "near line 4: '4'"),
        ("1,2\n2,3,1\n3,4,1\n", None, {}, "begins with a row of 2 cells"),
        (LINE + "4,\n", None, {}, "empty id in column 'to'"),
        (LINE + '4,"5\n6,7\n', None, {}, "quote that never closes"),
        (LINE + "#3,1\n", None, {}, "may be an id or a comment"),
        (LINE + "3.0,1\n", None, {}, "may be one node"),
        ("from,to,w\n1,2,-1\n", None, {"weight": "w"}, "not negative"),
        ("from,to,w\n1,2,heavy\n", None, {"weight": "w"}, "'heavy' in column 'w'"),
        (LINE, "id,x\n1,5\n2,6\n2,7\n3,8\n", {}, "'2' come more than once"),
        (LINE, "id,x\n1,5\n2,inf\n3,8\n", {}, "infinite value in column 'x'"),
        (LINE, "id,x\n1,5\n2,1e999\n3,8\n", {}, "infinite value in column 'x'"),
        (LINE, "id,x\n1,5\n2,6kg\n3,8\n", {}, "'6kg' in column 'x'"),
        (LINE, "id;x\n1;1.500\n2;950\n3;2.250\n", {}, "`decimal="),
        (LINE, 'id,x\n1,"1,500"\n2,950\n3,7\n', {}, "`decimal="),
        (LINE, "id,x,x\n1,5,1\n2,6,2\n3,8,2\n", {}, "several columns named 'x'"),
        (LINE, "id,x\n1,5\n2,6\n3,8\nTotal,19\n", {}, "looks like a total"),
        (LINE, "id,code\na,1\nb,2\nc,3\n", {}, "such as '1', '2', '3'.*add `id='code'`"),
        ("from,to\nann,bo\nbo,CY\n", "id\nann\nbo\ncy\n", {}, "another letter case"),
        (LINE, "id,y\n1,a\n2,b\n3,c\n", {"label": "y"}, "classes that repeat"),
        (LINE, None, {"label": "y"}, "Add `nodes`"),
        (EDGES, NODES, {"label": "workshop", "split": "material"}, "must be train, val, test"),
        (EDGES, NODES, {"ignore": ["prize"]}, "Did you mean price"),
        (LINE, "id,g\n1,a\n2,a\n3,b\n", {"graph_id": "g"}, "does not lie within one graph"),
    ],
)
def test_bad_or_ambiguous_input_is_named(edges, nodes, options, message):
    with pytest.raises(AugMAEError, match=message):
        load(edges, nodes, **options)


def test_limits_refuse_what_does_not_fit(monkeypatch):
    monkeypatch.setattr(content, "total_bytes", lambda: 80_000)
    with pytest.raises(AugMAEError, match="an eighth of this machine's memory"):
        load(gzip.compress(b"1,2\n" * 10_000))
    monkeypatch.setattr(memory, "total_bytes", lambda: 1000)
    with pytest.raises(AugMAEError, match=r"Reading 71 rows of edges.csv needs about .* of memory"):
        load(EDGES, NODES)


def test_weights_count_only_when_asked_for_and_repeats_add_up():
    text = "from,to,weight\na,b,1\na,b,2\nb,c,2\nc,d,\nd,a,0\n"
    assert not load(text).is_weighted
    weights = dense(load(text, weight="weight", directed=True).adjacency).T
    np.testing.assert_allclose(weights.diagonal(1) / weights[1, 2], [1.5, 1, 0.75])
    assert np.count_nonzero(weights) == 3


def test_nodes_with_no_edge_and_nodes_with_no_row_are_kept(caplog):
    graph = load("from,to\n1,2\n2,3\n3,4\n", "id,x\n9,1\n3,2\n2,4\n1,8\n")
    assert graph.ids[graph.output_order].tolist() == ["9", "3", "2", "1", "4"]
    assert "no row for the nodes '4'" in caplog.text


def test_a_node_table_with_no_header():
    nodes = "".join(NODES.splitlines(keepends=True)[1:])
    graph, clean = load(EDGES, nodes, label=1), load(EDGES, NODES, label="workshop")
    assert graph.labels.tolist() == clean.labels.tolist()
    similarities = [dense(g.features) @ dense(g.features).T for g in (graph, clean)]
    np.testing.assert_allclose(*similarities, atol=1e-6)


def test_labels_and_splits():
    rows = ["A,Train", "a,val", "b,TEST", "b,train", ",train", "B,"]
    nodes = "id,y,part\n" + "".join(f"{i},{row}\n" for i, row in enumerate(rows))
    graph = load(LINE, nodes, label="y", split="part")
    assert graph.labels.tolist() == [0, 0, 1, 1, -1, 1]
    assert graph.split.tolist() == [TRAIN, VAL, TEST, TRAIN, NO_SPLIT, NO_SPLIT]
    np.testing.assert_array_equal(graph.features, load(LINE, nodes, ignore=["y", "part"]).features)


def test_graphml_gives_what_the_tables_give():
    graph = nx.from_pandas_edgelist(pd.read_csv(EXAMPLES / "edges.csv"), edge_attr=True)
    for tool, row in pd.read_csv(EXAMPLES / "nodes.csv", index_col=0).iterrows():
        graph.add_node(tool, **row.dropna())
    text, options = "\n".join(nx.generate_graphml(graph)), {"label": "workshop", "weight": "hours"}
    assert_same(load(text, edge_file="g.graphml", **options), load(EDGES, NODES, **options))
    with pytest.raises(AugMAEError, match="repeats the node ids 'saw'"):
        load(text.replace('<node id="rake"', '<node id="saw"'), edge_file="g.graphml")


@pytest.mark.parametrize("kind", ["npy", "npz", "json", "json rows"])
@pytest.mark.parametrize("with_table", [False, True])
def test_feature_files_follow_the_rows_or_the_ids(kind, with_table):
    words = np.eye(12)[np.arange(12)] + np.eye(12)[np.arange(12) // 2] > 0
    order = np.arange(12)[::-1] if with_table else np.arange(12)
    lists = [np.flatnonzero(row).tolist() for row in words[order]]
    path = Path(f"features.{kind.split()[0]}")
    if kind == "npy":
        np.save(path, words[order])
    elif kind == "npz":
        sp.save_npz(path, sp.coo_array(words[order]))
    else:
        path.write_text(
            json.dumps(dict(zip(order.tolist(), lists, strict=True)) if kind == "json" else lists)
        )
    nodes = "id\n" + "\n".join(map(str, order)) if with_table else None
    graph = load("from,to\n0,1\n1,10\n", nodes, features=path)
    np.testing.assert_array_equal(dense(graph.features) > 0, words[graph.ids.astype(int)])


@pytest.mark.parametrize(
    ("stored", "nodes", "message"),
    [
        (np.ones((3, 2)), None, "start the ids at 0"),
        (np.ones((4, 2)), "id\n1\n2\n3\n", "has 4 rows and nodes.csv has 3"),
        (np.full((4, 2), np.inf), None, "infinite value"),
        (np.array([{}] * 4), None, "Cannot read features"),
        ('{"1": [0.5], "2": [1], "3": [1]}', None, "'0.5' in features.npy is not an index"),
        ('{"1": [0, 0, 1, 0], "2": [1, 0, 0, 1], "3": [1, 1, 0, 0]}', None, "like vectors"),
        ('{"1": [0], "1": [1]}', None, "repeats the ids '1'"),
        ('{"a": [0], "b": [1]}', "id\n1\n2\n3\n", "lacks the nodes"),
    ],
)
def test_bad_feature_files(stored, nodes, message):
    Path("features.npy").write_text(stored) if isinstance(stored, str) else np.save(
        "features", stored
    )
    with pytest.raises(AugMAEError, match=message):
        load(LINE, nodes, features="features.npy")


@pytest.mark.parametrize(
    ("edges", "nodes"),
    [
        ("g,from,to\nq,1,2\np,1,2\np,2,3\n", None),
        ("g,from,to\nq,1,2\np,1,2\np,2,3\n", "g,id\nq,1\nq,2\np,1\np,2\np,3\n"),
        ("g,from,to\nq,1,2\np,1,2\np,2,3\n", "id\n1\n2\n3\n4\n"),
        ("from,to\n7,8\n1,2\n2,3\n", "id,g\n7,q\n8,q\n1,p\n2,p\n3,p\n"),
    ],
)
def test_collections_with_ids_of_their_own_or_shared(edges, nodes):
    graph = load(edges, nodes, graph_id="g")
    assert graph.ids[graph.output_order].tolist() == ["q", "p"]
    assert graph.offsets.tolist() == [0, 3, 5]
    assert np.transpose(sp.triu(graph.adjacency).nonzero()).tolist() == [[0, 1], [1, 2], [3, 4]]


@pytest.mark.parametrize("case", [str, str.upper, str.title])
def test_files_joined_end_to_end_lose_their_later_headers(case):
    def joined(text):
        header, *rows = text.splitlines()
        return "\n".join([header, *rows[:5], case(header), *rows[5:]])

    assert_same(load(joined(EDGES), joined(NODES)), load(EDGES, NODES))


@pytest.mark.parametrize(
    "text",
    [
        "source,target\na,b\ntarget,source\nc,b",
        "source,target,cost\n1,2,3\nCost,Source,Target\n4,2,5",
    ],
)
def test_joined_files_whose_columns_differ_in_order_are_refused(text):
    with pytest.raises(AugMAEError, match=r"edges\.csv has a second header, in another order"):
        load(text)


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("0,1\n0,1\n1,2", {"0>1", "1>2"}),
        ("0,1,2\n0,1,2\n1,2,5", {"0>1", "1>2"}),
        ("source,target\nsource,target\nsource,well", {"source>target", "source>well"}),
        ("source,target\ntarget,source\ntarget,aim", {"source>target", "aim>target"}),
    ],
)
def test_an_edge_that_is_spelled_like_the_header_stays(text, edges):
    assert edge_set(load(text, header=True, source="0", target="1")) == edges


def test_an_unusual_header_that_comes_again_is_not_taken_for_an_edge():
    assert edge_set(load("ann,pal,cost\na,b,1\nann,pal,cost\nb,c,2", weight="cost")) == {
        "a>b",
        "b>c",
    }
    with pytest.raises(AugMAEError, match="Cannot tell whether the first row"):
        load("person,friend\na,b\nperson,friend\nb,c")
