"""However a command is stopped, its work is kept, and what it prints finishes the job."""

import os
import shlex
import subprocess
import sys
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from aug_mae import memory
from aug_mae.answers.link_evidence import Evidence
from aug_mae.answers.link_graph import LinkGraph
from aug_mae.storage import outputs
from support import EXAMPLES, QUICK, REPOSITORY, checkpoint

FILES = [f"--{name}={EXAMPLES / name}.csv" for name in ("edges", "nodes")]
OUTPUTS = ["--out=z.csv", "--predictions=p.csv", "--links=l.csv", "--similar=s.csv"]
EMBED = ["embed", *FILES, "--label=workshop", "--errors", "--top=2", "--missing", *OUTPUTS]


def written():
    return {name: Path(name).read_text() for name in ("z.csv", "p.csv", "l.csv", "s.csv")}


@pytest.mark.parametrize("extra", ["--data.num_workers=1", "--wandb.enabled=true"])
@pytest.mark.slow
def test_a_signal_to_every_process_saves_and_says_how_to_go_on(extra):
    batches = [
        "--data.mode=sampled",
        "--data.batch_size=300",
        "--trainer.callbacks+=interrupting.SignalGroupAt",
    ]
    command = [
        sys.executable,
        "-m",
        "aug_mae",
        "fit",
        *QUICK,
        *batches,
        "--trainer.callbacks.epoch=1",
    ]
    done = subprocess.run(
        [*command, extra, "--run_dir=run"],
        env=os.environ | {"PYTHONPATH": str(REPOSITORY / "tests/stored")},
        start_new_session=True,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert "Traceback" not in done.stderr
    assert "Resume with" in done.stderr
    assert done.returncode == 143
    assert checkpoint("run")["epoch"] == 1


@pytest.mark.parametrize("stopper", ["SignalInScoring", "SignalAt, init_args: {epoch: 1}"])
def test_the_printed_commands_write_every_answer(cli, capsys, stopper):
    cli(*EMBED, "--epochs=3")
    expected = written()
    for name in expected:
        Path(name).unlink()
    Path("stop.yaml").write_text(
        f"trainer: {{callbacks: [{{class_path: interrupting.{stopper}}}]}}"
    )
    with pytest.raises(SystemExit, match="143"):
        cli(*EMBED, "--epochs=3", "--config=stop.yaml", "--run_dir=run")
    assert not Path("run/results.json").exists()
    os.environ["RESUMING"] = "1"
    lines = capsys.readouterr().err.splitlines()
    for command in (line for line in lines if line.startswith("aug-mae ")):
        cli(*shlex.split(command)[1:])
    for name, text in expected.items():
        pd.testing.assert_frame_equal(pd.read_csv(name), pd.read_csv(StringIO(text)), atol=1e-4)


def test_if_one_output_fails_the_old_ones_all_stay_and_the_model_is_kept(cli, capsys, monkeypatch):
    cli(*EMBED, "--epochs=1")
    before, write = written(), outputs._write_tables

    def fail(file, tables, path, *options):
        if path.name == "l.csv":
            raise OSError(28, "No space left on device")
        write(file, tables, path, *options)

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="1"):  # noqa: PT012
        patch.setattr(outputs, "_write_tables", fail)
        cli(*EMBED, "--epochs=2")
    printed = capsys.readouterr()
    assert "Wrote" not in printed.out
    assert written() == before
    assert not list(Path().glob(".*partial"))
    (command,) = (line for line in printed.err.splitlines() if line.startswith("aug-mae embed"))
    cli(*shlex.split(command)[1:])
    assert written()["z.csv"] != before["z.csv"]


def test_a_link_to_a_missing_folder_is_named(cli):
    Path("runs").symlink_to("scratch/runs")
    assert "runs is a link to scratch/runs, which does not exist" in cli.error("fit", *QUICK)


def test_too_many_pairs_are_refused_before_training(cli, monkeypatch):
    pd.DataFrame({"source": range(4000), "target": range(1, 4001)}).to_csv("e.csv", index=False)
    monkeypatch.setattr(memory, "total_bytes", lambda device=None: 2**30)
    words = ["embed", "--edges=e.csv", "--out=z.csv", "--links=l.csv", "--top=4000"]
    assert "Lower --top" in cli.error(*words)
    assert not Path("runs").exists()


def test_longer_lists_of_links_are_made_in_smaller_blocks():
    ring, nodes = sp.csr_array(np.roll(np.eye(50, dtype="f4"), 1, 0)), np.arange(50)
    evidence = Evidence(LinkGraph.of(ring, 0 * nodes), None, nodes, is_exact=True)
    sizes = [evidence.block_size(top) * top for top in (40, 400, 4000)]
    assert max(sizes) == sizes[0]
