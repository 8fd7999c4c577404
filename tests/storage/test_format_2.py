"""What format 2 stored: a run with every kind of column, and a model of a collection."""

import json
import shutil
from dataclasses import fields

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from aug_mae import GraphEmbedder
from aug_mae.features.blocks import SOURCES
from aug_mae.features.schema import Schema
from aug_mae.storage.checkpoint import KEY, read_checkpoint
from support import REPOSITORY

PARTS = REPOSITORY / "tests/stored/format-2-parts"


def test_it_embeds_reports_and_trains_on(cli):
    shutil.copytree(REPOSITORY / "tests/stored/format-2", ".", dirs_exist_ok=True)
    last = "run/checkpoints/last.ckpt"
    cli("embed", f"--checkpoint={last}", "--edges=edges.csv", "--nodes=nodes.csv", "--out=z.csv")
    pd.testing.assert_frame_equal(pd.read_csv("z.csv"), pd.read_csv("embeddings.csv"), atol=1e-4)
    cli("report", "run")
    cli("fit", f"--ckpt_path={last}", "--trainer.max_epochs=3", "--run_dir=longer")
    assert pd.read_csv("longer/metrics.csv")["epoch"].tolist() == [0, 1, 2]


@pytest.mark.parametrize("name", ["format-2-collection", "format-2-rings"])
def test_a_collection_s_model_with_fewer_inputs_gives_its_old_embeddings(name):
    folder = REPOSITORY / "tests/stored" / name
    graphs = [nx.lollipop_graph(head, tail) for head in (3, 4) for tail in (1, 2, 3)]
    graphs += [nx.cycle_graph(size) for size in (4, 5, 6)]
    z = GraphEmbedder.load(folder / "model.ckpt").transform(graphs)
    np.testing.assert_allclose(z, pd.read_csv(folder / "embeddings.csv"), atol=1e-4)


@pytest.mark.skipif(pd.__version__.startswith("2."), reason="pandas 2 has no year 9999")
def test_a_directed_model_of_a_mixed_table_builds_its_inputs_as_it_did():
    folder = REPOSITORY / "tests/stored/format-2-table"
    embedder, nodes = GraphEmbedder.load(folder / "model.ckpt"), pd.read_csv(folder / "nodes.csv")
    z = embedder.transform(nx.DiGraph([(i, i // 2) for i in range(30)]), features=nodes)
    np.testing.assert_allclose(z, pd.read_csv(folder / "embeddings.csv"), atol=1e-4)


@pytest.mark.parametrize("name", ["nodes", "graphs"])
def test_a_model_of_directed_edges_with_heavy_weights_and_relations_reads_them_as_it_did(name):
    folder = REPOSITORY / "tests/stored/format-2-edges"
    edges = pd.read_csv(folder / "edges.csv")
    parts = (own for _, own in edges.groupby("graph"))
    graphs = [
        nx.from_pandas_edgelist(own, edge_attr=True, create_using=nx.DiGraph) for own in parts
    ]
    z = GraphEmbedder.load(folder / f"{name}.ckpt").transform(edges if name == "nodes" else graphs)
    np.testing.assert_allclose(z, pd.read_csv(folder / f"{name}.csv"), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", ["nodes", "graphs"])
def test_a_model_of_events_or_of_their_days_reads_them_as_it_did(name):
    folder = REPOSITORY / "tests/stored/format-2-events"
    z = GraphEmbedder.load(folder / f"{name}.ckpt").transform(pd.read_csv(folder / "edges.csv"))
    np.testing.assert_allclose(z, pd.read_csv(folder / f"{name}.csv"), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(("name", "files"), json.loads((PARTS / "cases.json").read_text()).items())
def test_each_part_of_the_default_s_inputs_is_built_as_it_was(cli, name, files):
    shutil.copytree(PARTS, ".", dirs_exist_ok=True)
    cli("embed", f"--checkpoint={name}.ckpt", *files, "--out=z.csv")
    pd.testing.assert_frame_equal(pd.read_csv("z.csv"), pd.read_csv(f"{name}.csv"), atol=1e-3)


def test_every_stored_field_and_every_source_is_in_use_in_some_fixture():
    """A new one needs a model of its own here, or nothing would notice its meaning change."""
    unused = {field.name for field in fields(Schema)} | {f"source {name}" for name in SOURCES}
    for path in PARTS.parent.rglob("*.ckpt"):
        if state := read_checkpoint(path)[KEY].get("data", {}).get("schema"):
            schema = Schema.from_state(state)
            unused -= {name for name, value in vars(schema).items() if value}
            unused -= {f"source {own.source}" for own in getattr(schema.layout, "blocks", ())}
    assert not unused


def test_a_model_with_each_relation_s_means_reads_them_as_it_did():
    folder = REPOSITORY / "tests/stored/format-2-relations"
    edges, nodes = (pd.read_csv(folder / f"{name}.csv") for name in ("edges", "nodes"))
    embedder = GraphEmbedder.load(folder / "model.ckpt")
    assert "relations:means:4" in set(embedder.blocks_["name"])
    z = embedder.transform(edges, features=nodes)
    np.testing.assert_allclose(z, pd.read_csv(folder / "embeddings.csv"), atol=1e-4)
