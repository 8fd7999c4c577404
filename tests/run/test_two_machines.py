"""Two launches on loopback, each with folders of its own."""

import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import torch

from aug_mae import AugMAE, GeometryMonitor, LinearProbe, memory
from aug_mae.run import launchers
from support import assert_identical, checkpoint, miniatures
from support.processes import Forked, finish, free_port
from support.runs import GRAPHS, RESUME, callback

FIT = ["fit", *GRAPHS, "--trainer.accelerator=cpu", "--trainer.strategy=ddp", "--run_dir=run"]


@pytest.fixture
def machines(tmp_path):
    """Returns a function that starts one command on both, as a SLURM job would."""
    miniatures.write(Path("data"), "MUTAG")

    def start(*arguments, **variables):
        job = {"SLURM_JOB_ID": "7", "SLURM_STEP_NUM_TASKS": "2", "SLURM_STEP_NUM_NODES": "2"}
        job |= {"SLURM_NTASKS": "2", "SLURM_LOCALID": "0", "SLURM_JOB_NAME": "fit"}
        job |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), **variables}
        ranks = []
        for rank in "01":
            (folder := tmp_path / rank).mkdir(exist_ok=True)
            os.chdir(folder)
            own = {"SLURM_PROCID": rank, "SLURM_NODEID": rank, "TMPDIR": str(folder)}
            ranks.append(Forked(*arguments, **job, **own))
        os.chdir(tmp_path)
        return ranks

    return start


@pytest.mark.slow
def test_they_stop_refuse_unlike_checkpoints_and_resume_when_requeued(machines):
    command = [*FIT, "--model.static_shapes=true", callback("SignalAt", epoch=1, rank=1)]
    for rank, status in zip(machines(*command), (143, 0), strict=True):
        finish(rank, status)
    assert_identical(*(checkpoint(f"{rank}/run")["state_dict"] for rank in "01"))

    requeued = {"SLURM_RESTART_COUNT": "1", "RESUMING": "1"}
    shutil.move("1/run", "aside")
    for rank in machines(*command, **requeued):
        assert "do not all have the same checkpoint" in finish(rank, status=1)

    shutil.move("aside", "1/run")
    assert ["val accuracy" in finish(r) for r in machines(*command, **requeued)] == [True, False]
    assert pd.read_csv("0/run/metrics.csv")["epoch"].tolist() == [0, 1, 2]
    assert checkpoint("0/run")["global_step"] == 6


@pytest.mark.slow
def test_an_error_before_they_meet_ends_both(machines, cli):
    with pytest.raises(SystemExit):
        cli(*FIT[:-2], callback("SignalAt", epoch=1), "--run_dir=0/run")
    first, second = (finish(rank, status=1) for rank in machines(*RESUME, RESUMING="1"))
    assert "A rank on" in first
    assert all("last.ckpt" in text and "Traceback" not in text for text in (first, second))


@pytest.mark.slow
def test_an_error_in_training_ends_both(machines):
    for rank in machines(*FIT, callback("FailOnSecondRank")):
        assert "a fault of this rank" in finish(rank, status=1)


@pytest.mark.parametrize("watcher", [LinearProbe(), GeometryMonitor()])
def test_a_run_resumed_into_its_scoring_scores_on_the_run_s_device(watcher, monkeypatch):
    model, found = AugMAE(4, hidden_dim=8), []
    monkeypatch.setattr(model, "to", found.append)
    monkeypatch.setattr(watcher, "on_train_end", lambda *_: found.append("scoring"))
    strategy = SimpleNamespace(root_device=torch.device("cuda", 1))
    watcher.on_fit_end(SimpleNamespace(lightning_module=model, strategy=strategy), model)
    assert found == [strategy.root_device, "scoring", torch.device("cpu")]


def test_a_launch_s_name_is_shared_by_its_ranks_alone_whatever_their_parents():
    def name(step, local):
        os.environ.update(SLURM_STEP_NUM_TASKS="2", SLURM_STEP_ID=step, SLURM_LOCALID=local)
        return launchers.launch_name()

    assert name("0", "0") == name("0", "1") != name("1", "0")


@pytest.mark.parametrize(
    ("entry", "file"),
    [
        ("0::/slurm/job_7/step_0", "slurm/job_7/memory.max"),
        ("4:memory:/slurm/job_7", "memory/slurm/job_7/memory.limit_in_bytes"),
    ],
)
def test_the_memory_is_that_of_the_job_s_cgroup(entry, file, monkeypatch):
    Path("own").write_text(f"3:cpu:/other\n{entry}\n")
    Path(file).parent.mkdir(parents=True)
    Path(file).write_text("1000000\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", Path("own"))
    monkeypatch.setattr(memory, "_GROUP_ROOT", Path())
    assert memory.total_bytes() == 10**6
