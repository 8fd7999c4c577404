"""`aug-mae embed`, end to end."""

import csv
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aug_mae import GraphEmbedder
from aug_mae.storage import outputs
from support import EXAMPLES, results

FILES = ["--edges", EXAMPLES / "edges.csv", "--nodes", EXAMPLES / "nodes.csv"]
SHORT = ["--epochs", 2, "--dim", 6]
CHECKPOINT = ["--checkpoint", "run/checkpoints/last.ckpt"]


def read(path):
    return pd.read_csv(path, index_col=0, keep_default_na=False, dtype={"id": str})


@pytest.fixture
def trained(cli):
    options = ["--label", "workshop", "--weight", "hours", "--run_dir", "run", "--out", "z.csv"]
    return cli("embed", *FILES, *SHORT, *options)


def test_it_says_what_it_understood_scores_and_writes_each_node_in_order(trained):
    for phrase in (
        "30 nodes",
        "70 weighted",
        "'material' (4)",
        "untrained encoder",
        "raw features",
    ):
        assert phrase in trained
    z = read("z.csv")
    assert z.index.tolist() == pd.read_csv(EXAMPLES / "nodes.csv")["tool"].tolist()
    assert z.columns.tolist() == [f"z{i}" for i in range(6)]
    assert {"test/accuracy", "test/raw_accuracy", "test/untrained_accuracy"} <= set(results("run"))


def test_a_saved_model_gives_each_id_the_same_row_by_every_route(trained, cli):
    for name in ("edges.csv", "nodes.csv"):
        pd.read_csv(EXAMPLES / name).sample(frac=1, random_state=0).to_csv(name, index=False)
    shuffled = ["--edges", "edges.csv", "--nodes", "nodes.csv"]
    scores = cli(
        "embed", *CHECKPOINT, *shuffled, "--label=workshop", "--out", "z.parquet", "--errors"
    )
    assert trained[trained.index("Scores") : trained.index("The run")] in scores
    cli("embed", *CHECKPOINT, *shuffled, "--out", "z.npz")
    pd.read_csv("nodes.csv").drop(columns="workshop").to_csv("nodes.csv", index=False)
    cli("predict", "--ckpt_path", CHECKPOINT[1], "--data.nodes=nodes.csv", "--out=predicted.csv")

    z, table, arrays = read("z.csv"), pd.read_parquet("z.parquet").set_index("id"), np.load("z.npz")
    assert table.pop("reconstruction_error").between(0, 2).all()
    assert table.pop("worst_columns").str.contains("price").any()
    assert table.index.tolist() != z.index.tolist()
    for other in (table, pd.DataFrame(arrays["embeddings"], arrays["ids"]), read("predicted.csv")):
        np.testing.assert_allclose(other.loc[z.index], z, atol=1e-6)
    assert GraphEmbedder.load(CHECKPOINT[1]).dim == 6


def test_a_checkpoint_embeds_a_grown_graph_and_refuses_other_columns(trained, cli):
    Path("edges.csv").write_text((EXAMPLES / "edges.csv").read_text() + "axe,saw,2\n")
    Path("nodes.csv").write_text((EXAMPLES / "nodes.csv").read_text() + "axe,,flint,2,1,no\n")
    command = ["embed", *CHECKPOINT, "--edges=edges.csv", "--out=grown.csv"]
    cli(*command, "--nodes=nodes.csv")
    old, new = read("z.csv"), read("grown.csv")
    assert new.index[-1] == "axe"
    np.testing.assert_allclose(new.loc["kettle"], old.loc["kettle"], atol=1e-3)
    assert not np.allclose(new.loc["saw"], old.loc["saw"], atol=1e-3)

    pd.read_csv("nodes.csv").drop(columns="price").to_csv("nodes.csv", index=False)
    assert "lacks the columns 'price'" in cli.error(*command, "--nodes=nodes.csv")
    assert "--nodes" in cli.error(*command)
    assert "--epochs is for training" in cli.error(*command, "--epochs=3")


@pytest.mark.parametrize(
    ("flag", "plain"), [("--directed", []), ("--structure", ["--no-structure"])]
)
def test_a_stored_model_takes_the_flags_it_was_trained_with_and_no_others(cli, flag, plain):
    command = ["embed", *(f"--{name}={EXAMPLES / name}.csv" for name in ("edges", "nodes"))]
    cli(*command, *SHORT, flag, "--run_dir=run", "--out=z.csv")
    cli(*command, *CHECKPOINT, flag, "--out=again.csv")
    assert Path("again.csv").read_text() == Path("z.csv").read_text()

    cli(*command, *SHORT, *plain, "--run_dir=plain", "--out=z.csv")
    command += [flag, "--out=z.csv"]
    refusal = cli.error(*command, "--checkpoint=plain/checkpoints/last.ckpt")
    assert f"trained without {flag}." in refusal
    assert cli.error(*command, "--warm_start=plain/checkpoints/last.ckpt") == refusal


def test_paths_and_column_names_are_taken_as_typed(cli):
    Path("my 🌍: ${x}.csv").write_text("on,1e3,yes\na,b,1\nb,c,2\n")
    options = ["--source=on", "--target=1e3", "--weight=yes", "--run_dir=007", "--out=z.csv"]
    cli("embed", "--edges=my 🌍: ${x}.csv", *SHORT, *options)
    cli("predict", "--ckpt_path=007/checkpoints/last.ckpt")
    assert Path("007/embeddings.csv").read_text() == Path("z.csv").read_text()


def test_a_collection_gives_a_row_for_each_graph(cli):
    rows = [(f"g{g}", g % 2, 0 if g % 2 else i, i + 1) for g in range(24) for i in range(3 + g % 5)]
    pd.DataFrame(rows, columns=["graph", "is_star", "u", "v"]).to_csv("edges.csv", index=False)
    options = ["--graph_id=graph", "--label=is_star", "--run_dir=run", "--errors", "--out=z.csv"]
    cli("embed", "--edges=edges.csv", *SHORT, *options)
    assert read("z.csv").index.tolist() == [f"g{g}" for g in range(24)]
    assert results("run")["test/accuracy"] > 0.8


def test_ids_that_look_like_formulas_stay_text(cli):
    ids = ["=1+1", "@x", "-5", "+a", "'q", "007", "NA", 'a,"b"']
    with Path("edges.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("from", "to"), *pairwise(ids)])
    cli("embed", "--edges=edges.csv", *SHORT, "--run_dir=run", "--out=z.csv")
    cli("embed", "--edges=edges.csv", *CHECKPOINT, "--out=z.parquet")
    assert read("z.csv").index.tolist() == ["'=1+1", "'@x", "-5", "'+a", *ids[4:]]
    assert pd.read_parquet("z.parquet")["id"].tolist() == ids


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "z.xlsx"], "must end in .csv"),
        (["--out", "edges.csv/z.csv"], "Cannot write"),
        (["--out", "edges.csv"], "would replace the --edges file"),
        (["--nodes", "absent.csv"], "There is no file absent.csv"),
        (["--dim", "0"], "--dim must be"),
        (["--lable", "x"], "Did you mean --label?"),
        (["--weight", "km"], "has no column 'km'"),
        (["--dim", str(10**12)], "of memory"),
        (["--checkpoint", "edges.csv"], "damaged"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(cli, options, message):
    shutil.copy(EXAMPLES / "edges.csv", ".")
    assert message in cli.error("embed", "--edges", "edges.csv", "--out", "z.csv", *options)
    assert [path.name for path in Path().iterdir()] == ["edges.csv"]


def test_a_failed_write_keeps_the_old_output(trained, cli, monkeypatch):
    def fill_the_disk(file, *args, **kwargs):
        file.write(b"id,z0")
        raise OSError(28, "No space left on device")

    old = Path("z.csv").read_bytes()
    monkeypatch.setattr(outputs, "_write_tables", fill_the_disk)
    assert "No space left" in cli.error("embed", *CHECKPOINT, *FILES, "--out", "z.csv")
    assert Path("z.csv").read_bytes() == old
    assert not list(Path().glob(".*partial"))
