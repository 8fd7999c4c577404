"""A stored run with kinds, text, tags, dates, positions and edge attributes."""

import shutil

import pandas as pd

from support import REPOSITORY


def test_it_embeds_reports_and_trains_on(cli):
    shutil.copytree(REPOSITORY / "tests/fixtures/format-2", ".", dirs_exist_ok=True)
    last = "run/checkpoints/last.ckpt"
    cli("embed", f"--checkpoint={last}", "--edges=edges.csv", "--nodes=nodes.csv", "--out=z.csv")
    pd.testing.assert_frame_equal(pd.read_csv("z.csv"), pd.read_csv("embeddings.csv"), atol=1e-4)
    cli("report", "run")
    cli("fit", f"--ckpt_path={last}", "--trainer.max_epochs=3", "--run_dir=longer")
    assert pd.read_csv("longer/metrics.csv")["epoch"].tolist() == [0, 1, 2]
