"""A file gives the right graph, or a message whose advice leads to it."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from aug_mae import AugMAEError, FileDataModule, GraphEmbedder
from support import INPUTS


@pytest.fixture(autouse=True)
def inputs(isolated):
    shutil.copytree(INPUTS, ".", dirs_exist_ok=True)


def embed(words):
    return ["embed", "--edges", *shlex.split(words), "--epochs=1", "--out=out.csv"]


def size(cli, words):
    line = next(line for line in cli(*embed(words)).splitlines() if " nodes with " in line)
    edges = line.partition(", and ")[2].split()[0]
    return len(pd.read_csv("out.csv")), int(edges)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("matrix-id-header.csv", (6, 7)),
        ("friends-gaps.csv --shape adjlist --header", (6, 10)),
        ("two-header-rows.xlsx", (5, 6)),
        ("two-header-rows.xlsx --header --source 0 --target 1", (5, 6)),
        ("two-header-rows.xlsx --nodes two-header-rows.xlsx", (5, 6)),
        ("lookup-sheets.xlsx --nodes lookup-sheets.xlsx", (5, 6)),
        ("author-paper.csv", (7, 6)),
        ("author-paper.csv --no-bipartite", (4, 4)),
        ("user-movie.csv --nodes movies.csv", (7, 6)),
        ("pivot-named.csv", (10, 12)),
        ("igraph.gml", (3, 2)),
    ],
)
def test_the_data_settles_the_graph(cli, words, expected):
    assert size(cli, words) == expected


@pytest.mark.parametrize(
    ("words", "advice", "values", "expected"),
    [
        (
            "start-end-times.csv --nodes start-end-accounts.csv",
            "--source and --target",
            "--source payer_account --target payee_account_no",
            (6, 8),
        ),
        (
            "from-to-flags.csv",
            "--source and --target",
            "--source speaker --target listener",
            (6, 8),
        ),
        ("friends-full.csv", "--shape adjlist", None, (6, 10)),
        ("friends-gaps.csv", "--shape adjlist", None, (6, 10)),
        ("indexed-triples.tsv", "--source 1 --target 3", None, (6, 8)),
        ("all-pairs-small.csv --nodes all-pairs-nodes.csv", "--weight tie", None, (6, 6)),
        ("all-pairs-small.csv --nodes all-pairs-nodes.csv", "--ignore tie", None, (6, 15)),
    ],
)
def test_following_the_advice_gives_the_graph(cli, words, advice, values, expected):
    assert advice in cli.error(*embed(words))
    assert not Path("out.csv").exists()
    assert size(cli, f"{words} {values or advice}") == expected


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("lists-in-cells.tsv --header", "look like lists"),
        ("literals.nt --source 0 --target 2", "N-Triples, which is not read"),
        ("tight-dot.nt", "N-Triples, which is not read"),
        ("ogb-raw/edge.csv.gz", "3 graphs that each number their nodes from 0"),
        ("ogb-raw", "a folder of CSV files"),
        ("proper.cyjs", "Cytoscape JSON, which is not read"),
        ("elements-connections.xlsx --nodes elements-connections.xlsx", "Name the one to read"),
        ("no-edges.csv", "no edge between two nodes"),
        ("no-edges.csv --source 0 --target 1 --links l.csv", "there are none"),
        ("hours-error.csv --edge_features hours", "'#DIV/0!' in column 'hours'"),
        ("dynamic.gexf", "as GraphML"),
        ("two-mode.net", "as GraphML"),
        ("no-vertex-lines.net", "as GraphML"),
        ("apostrophe.net", "as GraphML"),
        ("matrix-id-header.csv --source id1 --target id2", "Leave out --source and --target"),
        ("matrix-bare.csv --source 0 --target 1", "hold only flags"),
        ("adjacency.npz --source 0 --target 1", "Leave out --source and --target"),
        ("small.gexf --header", "Leave out --header"),
        ("ring-edges.csv --edges ratings.csv", "Give them the same columns"),
        ("ring-edges.csv --edges small.gexf", "Only tables of edges are joined"),
        ("ring-edges.csv --features a.npy --features b.npy", "takes one file"),
    ],
)
def test_what_cannot_be_read_rightly_is_refused_before_training(cli, words, cause):
    assert cause in cli.error(*embed(words))
    assert not Path("runs").exists()
    assert not Path("out.csv").exists()


def test_baskets_are_not_sent_to_the_adjacency_list_s_reader(cli):
    message = cli.error(*embed("baskets.csv"))
    assert "adjlist" not in message
    assert "basket and item, with a row for each item, and add --bipartite" in message
    baskets = enumerate(Path("baskets.csv").read_text().split())
    rows = [(number, item) for number, line in baskets for item in line.split(",")]
    pd.DataFrame(rows, columns=["basket", "item"]).to_csv("long.csv", index=False)
    assert size(cli, "long.csv --bipartite") == (14, 15)


def test_a_title_above_the_node_table_changes_nothing(cli):
    found = [
        size(cli, f"ratings.csv --nodes {name}-movies.csv --bipartite")
        for name in ("titled", "untitled")
    ]
    assert found[0] == found[1]
    assert found[0][0] == 20


@pytest.mark.parametrize("name", ["IL-1β", "é", "Ωß→", "µ°C", "Ã", "™", "𝛼𝛽"])
def test_valid_utf8_is_read_as_utf8(name):
    text = Path("greek-id.csv").read_text("utf-8").replace("IL-1β", name)
    Path("edges.csv").write_text(text, "utf-8")
    assert name in FileDataModule("edges.csv").graph.ids


@pytest.mark.parametrize(
    ("name", "weights"),
    [
        ("small-weight.gml", [1e-5, 0.25, 0.5]),
        ("gephi-default-weight.gexf", [1, 1, 1, 9]),
        ("one-blank-weight.net", [1, 2, 5]),
    ],
)
def test_a_format_s_weights_are_those_that_it_means(name, weights):
    data = FileDataModule(name, weight="weight")
    found = np.sort(data.graph.edge_weight)[::2] * data.schema.weight_unit
    np.testing.assert_allclose(found, weights, rtol=1e-5)


def test_gephi_s_later_namespace_and_pajek_s_mixed_links_are_read():
    text = Path("gephi-default-weight.gexf").read_text().replace("1.2draft", "1.3")
    Path("new.gexf").write_text(text.replace('version="1.2"', 'version="1.3"'))
    assert FileDataModule("new.gexf").graph.num_edges == 8
    Path("mixed.net").write_text("*Vertices 3\n1 a\n2 b\n3 c\n*Arcs\n1 2\n*Edges\n2 3\n")
    edges = FileDataModule("mixed.net", directed=True).graph.edge_index
    assert sorted(edges.T.tolist()) == [[0, 1], [1, 2], [2, 1]]


def test_escaped_ids_join_again_and_exact_ids_leaves_them_alone(cli):
    ids = {"@ann", "@bob", "-dQw4w9WgXc", "+44 20 7946", "cy"}
    cli(*embed("handles.csv --exact_ids"))
    assert set(pd.read_csv("out.csv")["id"]) == ids
    cli(*embed("handles.csv"))
    assert "'@ann" in set(pd.read_csv("out.csv")["id"])
    assert set(FileDataModule("handles.csv", "out.csv").graph.ids) == ids


def test_a_pair_that_was_rated_zero_is_never_suggested(cli):
    cli(*embed("zero-rating.csv --bipartite --weight rating --links l.csv"))
    found = pd.read_csv("l.csv")[["source", "target"]].to_numpy().tolist()
    assert found == [["u1", "c"], ["u3", "b"]]


def numbered_edges(first, second, sizes, loops):
    rng = np.random.default_rng(0)
    edges = pd.DataFrame({first: rng.integers(sizes[0], size=900)})
    edges[second] = rng.integers(sizes[1], size=900)
    return edges if loops else edges[edges[first] != edges[second]]


@pytest.mark.parametrize(
    ("names", "sizes", "loops", "nodes"),
    [
        (("payer", "payee"), (50, 80), True, 80),
        (("employee", "manager"), (80, 9), True, 80),
        (("speaker", "listener"), (80, 80), True, 80),
        (("winner", "loser"), (40, 80), False, 80),
        (("user_id", "friend_id"), (50, 80), True, 80),
        (("customer_id", "product_id"), (80, 80), True, 160),
    ],
)
def test_ordinary_names_of_one_kind_or_of_two_need_no_flag(names, sizes, loops, nodes):
    numbered_edges(*names, sizes, loops).to_csv("edges.csv", index=False)
    assert FileDataModule("edges.csv").graph.num_nodes == nodes


def test_unknown_names_whose_numbers_run_differently_are_asked_about(cli):
    numbered_edges("plant", "insect", (30, 80), loops=True).to_csv("edges.csv", index=False)
    assert "--bipartite if" in cli.error(*embed("edges.csv"))
    assert size(cli, "edges.csv --bipartite")[0] == 110


@pytest.mark.parametrize("other", ["period", "zones"])
def test_named_columns_that_make_a_poorer_graph_than_others_are_asked_about(other):
    edges, rng = numbered_edges("speaker", "listener", (80, 80), True), np.random.default_rng(1)
    first, second = rng.integers(6, size=(2, len(edges)))
    added = {"start": first, "end": first + second, "from_zone": first, "to_zone": second}
    names = ["start", "end"] if other == "period" else ["from_zone", "to_zone"]
    edges.assign(**{name: added[name] for name in names}).to_csv("edges.csv", index=False)
    with pytest.raises(AugMAEError, match="'speaker', 'listener' fit as well"):
        FileDataModule("edges.csv").load()


@pytest.mark.parametrize("name", ["pivot.csv", "pivot-named.csv"])
def test_a_pivot_table_in_python_is_two_kinds_of_node(name):
    pivot = pd.read_csv(name, index_col=0)
    with pytest.raises(AugMAEError, match="Add `bipartite=True`"):
        GraphEmbedder(epochs=1).fit(pivot)
    embedder = GraphEmbedder(epochs=1, bipartite=True)
    z = embedder.fit_transform(pivot)
    assert list(map(str, embedder.ids_)) == [*map(str, pivot.index), *pivot.columns]
    np.testing.assert_allclose(embedder.transform(pivot), z, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "shape", "nodes"),
    [
        ("friends-gaps.csv", "adjlist", 6),
        ("pivot-named.csv", "matrix", 10),
        ("pivot.csv", "matrix", 10),
    ],
)
def test_advice_on_a_shape_can_be_followed_in_python(name, shape, nodes):
    frame = pd.read_csv(name)
    with pytest.raises(AugMAEError, match=f"`shape='{shape}'`"):
        GraphEmbedder(epochs=1).fit(frame)
    assert len(GraphEmbedder(epochs=1, shape=shape).fit_transform(frame)) == nodes


def test_several_edge_files_read_as_one_and_none_is_overwritten(cli):
    edges = pd.read_csv("random-edges.csv")
    edges[:100].to_csv("a.csv", index=False)
    edges[100:200][["target", "source"]].to_parquet("b.parquet", index=False)
    edges[200:].to_csv("c.csv", index=False, header=False)
    whole = FileDataModule("random-edges.csv", directed=True).graph
    parts = FileDataModule(["a.csv", "b.parquet", "c.csv"], directed=True).graph
    assert parts.edge_index.equal(whole.edge_index)
    both = ["embed", "--edges=a.csv", "--edges=c.csv", "--epochs=1"]
    assert "would replace" in cli.error(*both, "--out=a.csv")
    cli(*both, "--out=z.csv", "--run_dir=run")
    cli("predict", "--ckpt_path=run/checkpoints/last.ckpt", "--out=again.csv")
    assert Path("again.csv").read_text() == Path("z.csv").read_text()


def test_tables_of_ids_for_each_kind_stay_kinds():
    for kind in ("actor", "director", "film"):
        Path(f"nodes_{kind}.csv").write_text(f"id\n{kind}1\n{kind}2\n")
    rows = [f"film{i},{kind}{i}" for kind in ("actor", "director") for i in (1, 2)]
    Path("edges.csv").write_text("\n".join(["source,target", *rows]))
    assert len(FileDataModule("edges.csv", sorted(Path().glob("nodes_*"))).graph.kind_names) == 3


def test_a_parquet_folder_reads_as_its_parts_would():
    Path("edges.csv").write_text("source,target\n10,11\n11,12\n12,14\n14,17\n17,10\n")
    parts = {
        "007": pd.DataFrame({"age": [30, 41]}, pd.RangeIndex(10, 12, name="id")),
        "7": pd.DataFrame(
            {"age": [52.5, 8, 9], "pets": [1, 0, 3]}, pd.Index([12, 14, 17], name="id")
        ),
    }
    for key, part in parts.items():
        Path(f"nodes/area={key}").mkdir(parents=True)
        part.to_parquet(f"nodes/area={key}/part-0.parquet")
    data = FileDataModule("edges.csv", "nodes")
    assert data.graph.ids.tolist() == ["10", "11", "12", "14", "17"]
    assert data.schema.columns.categories == {"area": ["007", "7"]}
    assert data.schema.columns.numbers == ["age", "pets"]
    Path("nodes/_delta_log").mkdir()
    with pytest.raises(AugMAEError, match="Delta table"):
        FileDataModule("edges.csv", "nodes").load()


def test_decimal_ids_are_whole_numbers():
    ends = [pa.array(own, pa.int32()).cast(pa.decimal128(38, 10)) for own in ([0, 1], [1, 2])]
    pq.write_table(pa.table(ends, ["source", "target"]), "edges.parquet")
    assert FileDataModule("edges.parquet").graph.ids.tolist() == ["0", "1", "2"]


def test_whole_number_graph_ids_in_the_node_table_come_back_as_numbers():
    edges = pd.DataFrame({"source": list("abde"), "target": list("bcef")})
    nodes = pd.DataFrame({"id": list("abcdef"), "graph": [7, 7, 7, 3, 3, 3]})
    assert GraphEmbedder(epochs=1, graph_id="graph").fit(edges, features=nodes).ids_.tolist() == [
        7,
        3,
    ]
