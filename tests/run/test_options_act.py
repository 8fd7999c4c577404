"""An option does what it says, or is refused."""

import shutil
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import torch
import yaml
from lightning.pytorch import Callback

from aug_mae import AugMAE, AugMAEError, GraphEmbedder, NodeDataModule
from support import EXAMPLES, QUICK, REPOSITORY, pyg_graph, trainer


def test_a_warm_start_takes_no_other_width(cli):
    GraphEmbedder(8, epochs=1).fit(graph := nx.karate_club_graph()).save("model.ckpt")
    with pytest.raises(AugMAEError, match="width of 8, and `dim` is 16"):
        GraphEmbedder(16, warm_start="model.ckpt").fit(graph)
    words = ["embed", f"--edges={EXAMPLES}/edges.csv", "--warm_start=model.ckpt", "--out=z.csv"]
    assert "--dim is 16" in cli.error(*words, "--dim=16")
    assert GraphEmbedder(8, epochs=1, warm_start="model.ckpt").fit_transform(graph).shape[1] == 8


@pytest.mark.parametrize("adversarial", [False, True])
def test_a_subclass_s_loss_is_the_one_that_is_lowered(adversarial):
    class Pulls(AugMAE):
        def loss(self, batch):
            return 0 * super().loss(batch) + (self.token - 1).square().sum()

    model, runner = Pulls(16, hidden_dim=8, lr=0.1, adversarial=adversarial), trainer(1)
    runner.fit(model, datamodule=NodeDataModule(dataset=pyg_graph()))
    assert runner.callback_metrics["train/loss"] == 16
    assert "train/reconstruction" in runner.callback_metrics
    torch.testing.assert_close(model.token.detach(), torch.full((1, 16), 0.1))


def test_a_random_seed_is_one(cli):
    for run in "ab":
        cli("fit", *QUICK, "--probe.baselines=false", "--seed_everything=true", f"--run_dir={run}")
    first, second = (yaml.safe_load(Path(run, "config.yaml").read_text()) for run in "ab")
    assert first["seed_everything"] != second["seed_everything"]


def test_a_bypass_with_no_room_is_refused():
    with pytest.raises(AugMAEError, match="room for 6"):
        AugMAE(16, encoder="hops", hidden_dim=8, bypass_features=7)


def test_format_2_s_unused_bypass_still_loads_and_repeats(cli):
    shutil.copytree(REPOSITORY / "tests/stored/format-2-release", ".", dirs_exist_ok=True)
    assert AugMAE.load_from_checkpoint("no-room-to-bypass/checkpoints/last.ckpt").out_features == 8
    cli("fit", "--config=no-room-to-bypass/config.yaml", "--run_dir=again")


def test_a_user_s_class_never_loads_as_ours_of_the_same_name(cli, monkeypatch):
    shutil.copytree(REPOSITORY / "tests/stored/format-2-release", ".", dirs_exist_ok=True)
    shutil.copy("namesake/checkpoints/last.ckpt", "lone.ckpt")
    assert "--model researcher.GraphMAE" in cli.error("predict", "--ckpt_path=lone.ckpt")
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    import researcher

    assert type(GraphEmbedder.load("lone.ckpt").model_) is researcher.GraphMAE
    cli("predict", "--ckpt_path=lone.ckpt", "--model=researcher.GraphMAE", "--out=z.npz")
    np.testing.assert_allclose(
        np.load("z.npz")["embeddings"], np.load("namesake.npz")["stopped"], atol=1e-3
    )


@pytest.mark.parametrize("in_place", [False, True])
def test_a_batch_that_a_callback_changes_is_seen_again(in_place):
    class Rewires(Callback):
        def on_train_batch_start(self, trainer, model, batch, batch_idx):
            if in_place:
                batch.edge_index[0] = trainer.current_epoch
            else:
                batch.edge_index = batch.edge_index.clone().index_fill(
                    0, torch.tensor(0), trainer.current_epoch
                )

    class Watches(AugMAE):
        def loss(self, batch):
            seen.append(int(batch.adjacency.pyg_edges["edge_index"][0].max()))
            prepared.append(batch)
            return super().loss(batch)

    seen, prepared = [], []
    trainer(3, Rewires()).fit(
        Watches(16, hidden_dim=8), datamodule=NodeDataModule(dataset=pyg_graph())
    )
    assert seen == [0, 1, 2]
    assert len(set(map(id, prepared))) == 3
