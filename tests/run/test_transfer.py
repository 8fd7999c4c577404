"""A checkpoint on another dataset."""

import shutil
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import torch

from aug_mae import AugMAE, AugMAEError, GraphEmbedder
from support import EXAMPLES, QUICK, assert_identical, checkpoint, miniatures, results
from support.runs import GRAPHS

LAST = "first/checkpoints/last.ckpt"
SHORT = ["--trainer.max_epochs=1", "--run_dir=second"]


def write_collection(name, sizes):
    """Stars and paths with no features, so that the largest degree follows `sizes`."""
    graphs = [make(size) for size in sizes for make in (nx.star_graph, nx.path_graph)] * 10
    (folder := Path("data/TUDataset", name, "raw")).mkdir(parents=True)
    edges = np.array(nx.disjoint_union_all(graphs).to_directed().edges) + 1
    index = np.repeat(np.arange(len(graphs)), [len(graph) for graph in graphs]) + 1
    for part, values in {
        "A": edges,
        "graph_indicator": index,
        "graph_labels": np.arange(len(graphs)) % 2,
    }.items():
        np.savetxt(folder / f"{name}_{part}.txt", values, "%d", ", ")


@pytest.fixture
def pretrained(cli):
    write_collection("SMALL", (4, 5))
    write_collection("LARGE", (5, 8))
    miniatures.write(Path("data"), "MUTAG")
    cli("fit", *GRAPHS, "--data.name=SMALL", "--trainer.max_epochs=1", "--run_dir=first")


@pytest.mark.usefixtures("pretrained")
@pytest.mark.parametrize(
    ("name", "said", "width"),
    [("LARGE", "one-hot degrees up to 5", 6), ("MUTAG", "a new input layer", None)],
)
@pytest.mark.parametrize("command", ["test", "finetune", "warm start"])
def test_the_stored_encoding_serves_where_it_can_and_else_a_new_input_layer(
    cli, command, name, said, width
):
    words = {
        "test": ["test", f"--ckpt_path={LAST}"],
        "finetune": ["finetune", f"--ckpt_path={LAST}", *SHORT, "--finetune.lr=0"],
        "warm start": ["fit", f"--warm_start={LAST}", *SHORT, "--model.lr=1e-20"],
    }
    printed = cli(*words[command], f"--data.name={name}")
    assert said in printed
    assert "accuracy" in printed
    if command != "test":
        before, after = (checkpoint(run)["state_dict"] for run in ("first", "second"))
        assert_identical(*(own["encoder.layers.1.weight"] for own in (before, after)))
        assert torch.equal(*(own["encoder.layers.0.weight"] for own in (before, after))) == bool(
            width
        )
        assert "new input" not in cli("test", "--ckpt_path=second/checkpoints/last.ckpt")


@pytest.mark.usefixtures("pretrained")
def test_no_embeddings_are_written_through_an_untrained_input_layer(cli):
    cli("predict", f"--ckpt_path={LAST}", "--data.name=LARGE", "--out=z.csv")
    assert "one-hot degrees" in cli.error("predict", f"--ckpt_path={LAST}", "--data.name=MUTAG")


def test_a_lone_checkpoint_of_a_benchmark_set_is_fine_tuned_on_files(cli):
    cli("fit", *QUICK, "--run_dir=first")
    shutil.copy(LAST, "model.ckpt")
    files = [f"--data.{name}={EXAMPLES}/{name}.csv" for name in ("edges", "nodes")]
    options = ["--data=aug_mae.FileDataModule", *files, "--data.label=workshop", *SHORT]
    assert "a new input layer" in cli("finetune", "--ckpt_path=model.ckpt", *options)
    assert "test/scratch_accuracy" in results("second")


@pytest.mark.usefixtures("pretrained")
def test_in_python_only_the_input_layer_may_differ():
    options = checkpoint("first")["hyper_parameters"] | {"in_features": 11}
    weights = AugMAE(**options).warm_start(LAST).state_dict()
    assert_identical(
        weights["encoder.layers.1.weight"],
        checkpoint("first")["state_dict"]["encoder.layers.1.weight"],
    )
    with pytest.raises(AugMAEError, match="differs from this one"):
        AugMAE(**options | {"hidden_dim": 12}).warm_start(LAST)


def test_an_embedder_starts_warm_on_another_graph(caplog):
    GraphEmbedder(epochs=1).fit(nx.karate_club_graph()).save("model.ckpt")
    z = GraphEmbedder(epochs=1, warm_start="model.ckpt", verbose=True).fit_transform(
        nx.les_miserables_graph()
    )
    assert z.shape == (77, 256)
    assert "a new input layer" in caplog.text
