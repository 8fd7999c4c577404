"""What users stored with a release must open in every later one. Never regenerate the fixtures."""

import shutil
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from aug_mae import GraphEmbedder
from support import REPOSITORY, checkpoint, results

CHECKPOINT = "run/checkpoints/last.ckpt"


@pytest.fixture(autouse=True, params=["format-1"])
def stored(request, isolated):
    shutil.copytree(REPOSITORY / "tests/fixtures" / request.param, ".", dirs_exist_ok=True)


def test_a_checkpoint_gives_the_embeddings_that_it_gave(cli):
    cli("predict", f"--ckpt_path={CHECKPOINT}", "--out=first.csv")
    cli(
        "embed",
        f"--checkpoint={CHECKPOINT}",
        "--edges=edges.csv",
        "--nodes=nodes.csv",
        "--out=second.csv",
    )
    for name in ("first.csv", "second.csv"):
        pd.testing.assert_frame_equal(pd.read_csv(name), pd.read_csv("embeddings.csv"), atol=1e-5)


def test_a_run_trains_on_and_its_config_runs_again(cli):
    cli("fit", f"--ckpt_path={CHECKPOINT}", "--trainer.max_epochs=3", "--run_dir=longer")
    assert checkpoint("longer")["global_step"] == 6
    assert pd.read_csv("longer/metrics.csv")["epoch"].tolist() == [0, 1, 2]
    cli("fit", "--config=run/config.yaml", "--run_dir=again")
    assert set(results("again")) >= set(results("run"))


def test_a_run_folder_gives_a_report(cli):
    cli("report", "run")
    assert Path("run/report.html").read_text(encoding="utf-8").count("<img") == 6


def test_a_saved_embedder_gives_the_embeddings_that_it_gave():
    z = GraphEmbedder.load("embedder.ckpt").transform(nx.karate_club_graph())
    np.testing.assert_allclose(z, np.loadtxt("karate.txt"), atol=1e-4)
