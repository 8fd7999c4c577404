"""Labels that are rare, few, or badly split."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.datasets import KarateClub

from aug_mae import AugMAE, AugMAEError, LinearProbe, NodeDataModule
from aug_mae.inference import fair_scoring
from aug_mae.splits import TEST, TRAIN, VAL, completed
from support import community_edges, pyg_graph, results, trainer

EMBED = ["embed", "--edges=edges.csv", "--nodes=nodes.csv", "--label=y", "--epochs=1", "--dim=8"]
EMBED += ["--run_dir=run", "--out=z.csv"]


def write(y, **columns):
    edges = pd.DataFrame(np.transpose(community_edges(len(y), 2)), columns=["source", "target"])
    edges.to_csv("edges.csv", index=False)
    pd.DataFrame({"y": y, **columns}).to_csv("nodes.csv", index_label="id")


@pytest.mark.parametrize(
    ("y", "sizes", "words"),
    [
        (np.arange(40) // 20, (20, 10, 10), "train part has only one class"),
        (np.arange(40) % 2, (30, 10, 0), "test part has too few labels for the probe (0"),
        (np.arange(40) / 7, (30, 1, 9), "val part has too few labels for the probe (1"),
    ],
)
def test_a_split_that_cannot_be_scored_is_refused_before_training(cli, y, sizes, words):
    write(y, part=np.repeat(["train", "val", "test"], sizes))
    assert words in cli.error(*EMBED, "--split=part")
    assert not list(Path().rglob("*.ckpt"))


def test_masks_that_leave_nothing_to_train_on_are_refused():
    graph = pyg_graph()
    graph.train_mask = graph.val_mask = graph.test_mask = torch.arange(graph.num_nodes) < 60
    with pytest.raises(AugMAEError, match="train part has too few labels"):
        trainer(1, LinearProbe()).fit(AugMAE(16, hidden_dim=8), NodeDataModule(dataset=graph))


def test_a_val_part_never_takes_a_whole_class_from_the_train_part():
    labels, given = np.r_[1, 2, [0] * 18], np.repeat([TRAIN, TEST], [15, 5])
    splits = np.array([completed(given, labels, seed) for seed in range(30)])
    assert (splits[:, :2] == TRAIN).all()
    assert set((splits == VAL).sum(1)) == {1, 2, 3}


def test_a_train_mask_alone_is_kept_whole_and_the_rest_is_divided():
    split = NodeDataModule(dataset=KarateClub()).graph.split
    assert np.array_equal(split == TRAIN, KarateClub()[0].train_mask)
    assert np.bincount(split).tolist() == [4, 6, 24]


def test_the_sample_of_a_large_graph_keeps_a_rare_class(cli, monkeypatch):
    monkeypatch.setattr(fair_scoring, "MAX_ROWS", dict.fromkeys((TRAIN, VAL, TEST), 6))
    write(np.arange(300) < 3)
    cli(*EMBED)
    assert {"val/roc_auc", "test/roc_auc"} <= set(results("run"))


def test_fine_tuning_gives_no_roc_auc_for_a_part_with_one_class(cli):
    write(np.arange(60) < 2)
    cli(*EMBED)
    cli(
        "finetune", "--ckpt_path=run/checkpoints/last.ckpt", "--trainer.max_epochs=1", "--run_dir=t"
    )
    found = {name for name in results("t") if name.endswith("roc_auc")}
    assert found == {"val/roc_auc", "val/probe_roc_auc", "val/scratch_roc_auc"}


@pytest.mark.parametrize(
    ("values", "classes"),
    [([-1, 1], [0, 1]), ([-1.0, 1.0, np.nan], [0, 1, -1]), ([-1, 0, 1], [-1, 0, 1])],
)
def test_a_y_of_signs_is_two_classes(values, classes):
    graph = pyg_graph()
    graph.y = torch.tensor(values).repeat(graph.num_nodes // len(values))
    assert NodeDataModule(dataset=graph).graph.labels[: len(values)].tolist() == classes


@pytest.mark.parametrize(("step", "words"), [(0, "fewer than two"), (10**7, "goes up to")])
def test_a_y_that_cannot_be_classes_gets_a_warning_and_no_score(caplog, step, words):
    graph, probe = pyg_graph(), LinearProbe()
    graph.y = step * torch.arange(graph.num_nodes)
    trainer(1, probe).fit(AugMAE(16, hidden_dim=8), NodeDataModule(dataset=graph))
    assert probe.scores == {}
    assert words in caplog.text
