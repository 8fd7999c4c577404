"""Programs and stored runs of release 6a6f9ff, which every later one must keep working.

This module uses that release's public interface alone. Never regenerate its fixtures.
"""

import inspect
import json
import os
import re
import shutil
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from lightning.pytorch import Trainer
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader

import aug_mae
from aug_mae import GraphEmbedder, losses, methods
from aug_mae.report import figures
from support import REPOSITORY

FIXTURES = REPOSITORY / "tests/stored/format-1"
INTERFACE = json.loads((FIXTURES / "interface.json").read_text())
KINDS = ["nodes", "sampled", "graphs", "graphmae", "bgrl"]
LAST = "checkpoints/last.ckpt"
QUIET = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}


@pytest.fixture(autouse=True)
def stored(isolated):
    shutil.copytree(FIXTURES, ".", dirs_exist_ok=True)
    os.environ.update(AUG_MAE_DATA="kinds/data", RESUMING="1")


# Before a BatchNorm, a bias has only rounding for its gradient, and Adam takes full steps on that.
# So such a model, trained again, differs a little with the CPU and the version of torch.
ROUNDING = {"graphs": 0.05, "bgrl": 0.02, "files": 0.002}


def assert_same_table(found, expected, retrained=None):
    # The untrained control of a BatchNorm is now stronger than it was.
    expected = pd.read_csv(expected).filter(regex="^(?!.*untrained)" if retrained else ".")
    pd.testing.assert_frame_equal(
        pd.read_csv(found)[expected.columns], expected, atol=ROUNDING.get(retrained, 1e-4)
    )


def results(folder):
    return json.loads(Path(folder, "results.json").read_text())


def is_documented(name):
    pages = [REPOSITORY / "README.md", *(REPOSITORY / "docs").glob("*.md")]
    word = rf"[`.]{name.rpartition('.')[2]}[`(]"
    return any(re.search(word, page.read_text("utf-8")) for page in pages)


@pytest.mark.parametrize("name", list(filter(is_documented, INTERFACE["signatures"])))
def test_a_released_callable_keeps_its_arguments_their_order_and_their_defaults(name):
    found = {"aug_mae": aug_mae, "methods": methods, "figures": figures}[name.split(".")[0]]
    for part in name.split(".")[1:]:
        found = getattr(found, part)
    now = list(inspect.signature(found).parameters.values())
    for place, (argument, kind, default) in enumerate(INTERFACE["signatures"][name]):
        (parameter,) = (p for p in now if p.name == argument)
        assert kind != "POSITIONAL_OR_KEYWORD" or now[place] is parameter
        assert default is None or repr(parameter.default) == default


@pytest.mark.parametrize("command", INTERFACE["flags"])
def test_a_command_keeps_its_flags(command, cli, capsys):
    with pytest.raises(SystemExit):
        cli(command, "--help")
    assert set(INTERFACE["flags"][command]) <= set(
        re.findall(r"--[\w.-]+", capsys.readouterr().out)
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_finished_run_embeds_scores_and_repeats_as_it_did(kind, cli):
    run = f"kinds/{kind}/finished"
    cli("predict", f"--ckpt_path={run}/{LAST}", "--out=z.csv")
    assert_same_table("z.csv", f"kinds/{kind}/embeddings.csv")
    printed = cli("validate", f"--ckpt_path={run}/{LAST}", "--probe.baselines=false")
    assert f"{100 * results(run)['val/accuracy']:.1f}" in printed

    cli("fit", f"--config={run}/config.yaml", "--probe.score_test=false", "--run_dir=again")
    cli("predict", f"--ckpt_path=again/{LAST}")
    assert_same_table("again/embeddings.csv", f"kinds/{kind}/embeddings.csv", kind)


@pytest.mark.parametrize("kind", KINDS)
def test_a_stopped_run_resumes_to_the_end_that_it_would_have_had(kind, cli):
    run, finished = f"kinds/{kind}/stopped", f"kinds/{kind}/finished"
    cli("fit", f"--run_dir={run}", f"--ckpt_path={run}/{LAST}")
    cli("predict", f"--ckpt_path={run}/{LAST}")
    assert_same_table(f"{run}/embeddings.csv", f"kinds/{kind}/embeddings.csv", kind)
    assert_same_table(f"{run}/metrics.csv", f"{finished}/metrics.csv", kind)
    assert set(results(run)) >= set(results(finished))


@pytest.mark.parametrize("option", ["data.rescale", "model.fixed_biases", "model.joint_update"])
def test_a_stopped_run_is_not_changed_by_an_option_that_is_newer_than_it(option, cli):
    run = "kinds/nodes/stopped"
    message = cli.error("fit", f"--run_dir={run}", f"--ckpt_path={run}/{LAST}", f"--{option}=true")
    assert f"{option} is True here and False there" in message


def test_a_run_on_files_gives_the_embeddings_that_it_gave(cli):
    cli("predict", f"--ckpt_path=run/{LAST}", "--out=first.csv")
    files = ["--edges=edges.csv", "--nodes=nodes.csv"]
    cli("embed", f"--checkpoint=run/{LAST}", *files, "--out=second.csv")
    for name in ("first.csv", "second.csv"):
        assert_same_table(name, "embeddings.csv")


def test_a_run_on_files_trains_on_and_its_config_runs_again(cli):
    cli("fit", f"--ckpt_path=run/{LAST}", "--trainer.max_epochs=3", "--run_dir=longer")
    assert pd.read_csv("longer/metrics.csv")["epoch"].tolist() == [0, 1, 2]
    cli("fit", "--config=run/config.yaml", "--run_dir=again")
    assert set(results("again")) >= set(results("run"))
    cli("predict", f"--ckpt_path=again/{LAST}")
    assert_same_table("again/embeddings.csv", "embeddings.csv", "files")
    before, now = (yaml.safe_load(Path(f, "config.yaml").read_text()) for f in ("run", "again"))
    assert before["model"]["init_args"].items() <= now["model"]["init_args"].items()


def test_run_folders_give_a_report_and_records_a_table(cli):
    cli("report", "run")
    assert Path("run/report.html").read_text(encoding="utf-8").count("<img") >= 6
    (record,) = Path("kinds/records").glob("*/seed-0.json")
    score = json.loads(record.read_text())["scores"]["test/accuracy"]
    assert f"| {100 * score:.1f} |" in cli("benchmark", "--out=kinds/records")


def test_saved_embedders_give_the_embeddings_that_they_gave():
    z = GraphEmbedder.load("embedder.ckpt").transform(nx.karate_club_graph())
    np.testing.assert_allclose(z, np.loadtxt("karate.txt"), atol=1e-4)
    z = GraphEmbedder.load("kinds/stars.ckpt").transform([nx.star_graph(n) for n in range(2, 8)])
    np.testing.assert_allclose(z, np.loadtxt("kinds/stars.txt"), atol=1e-4)


def test_a_checkpoint_loads_in_python_and_embeds_a_datamodules_graph():
    model = aug_mae.AugMAE.load_from_checkpoint(f"kinds/nodes/finished/{LAST}", map_location="cpu")
    data = aug_mae.NodeDataModule("Photo")
    z = model.embed(data.graph.to_data())
    expected = pd.read_csv("kinds/nodes/embeddings.csv", index_col=0)
    np.testing.assert_allclose(z, expected, atol=1e-4)
    assert (len(data.graph.labels), data.graph.features.shape[1]) == (len(z), data.num_features)


class Smooth(methods.Method):
    """The example of that release's docs."""

    def loss(self, batch):
        first, second = (
            self.readout(self.encoder(batch.features, batch.adjacency), batch) for _ in range(2)
        )
        return losses.cosine_distance(first, second) + losses.uniformity(first)


class OwnStep(Smooth):
    def training_step(self, batch, batch_idx):
        loss = self.loss(self.prepare(batch))
        self.descend(self.optimizers(), loss)
        self.record({"train/loss": loss})


class OwnParts(aug_mae.AugMAE):
    def draw_mask(self, graph):
        return super().draw_mask(graph)

    def encode_masked(self, graph, mask):
        return 2 * super().encode_masked(graph, mask)

    def reconstruction_loss(self, graph, mask, z):
        return 2 * super().reconstruction_loss(graph, mask, z)

    def uniformity_loss(self, graph, mask, z):
        return losses.uniformity(z[: graph.num_seeds])


@pytest.mark.parametrize("method", [Smooth, OwnStep, OwnParts])
def test_a_users_method_trains_with_a_plain_trainer(method):
    data = aug_mae.NodeDataModule("Photo")
    probe, monitor = aug_mae.LinearProbe(0.01, 1e-4, 3), aug_mae.GeometryMonitor(1)
    model = method(data.num_features, hidden_dim=8)
    before = model.embed(data.graph.to_data())
    callbacks = [aug_mae.AlphaSchedule(), probe, monitor]
    trainer = Trainer(max_epochs=2, accelerator="cpu", callbacks=callbacks, **QUIET)
    trainer.fit(model, datamodule=data)
    assert not torch.equal(model.embed(data.graph.to_data()), before)
    assert {"test/accuracy", "test/raw_accuracy", "val/untrained_accuracy"} <= set(probe.scores)
    assert monitor.values["embed/uniformity"] < 0
    assert {"train/loss", "train/lr", "test/accuracy"} <= set(trainer.callback_metrics)


def test_a_pyg_loader_of_graphs_gives_a_row_for_each_graph_even_in_a_last_batch_of_one():
    graphs = [Data(torch.randn(4, 3), torch.tensor([[0, 1], [1, 2]])) for _ in range(5)]
    model, loader = aug_mae.AugMAE(3, hidden_dim=8), DataLoader(graphs, batch_size=2)
    trainer = Trainer(max_epochs=1, accelerator="cpu", **QUIET)
    trainer.fit(model, loader)
    assert [len(z) for z in trainer.predict(model, loader)] == [2, 2, 1]
    assert [len(model.embed(batch)) for batch in loader] == [2, 2, 1]
