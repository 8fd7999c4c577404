"""No command replaces an input or a user's file, and no run takes another's folder or weights."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
from lightning.pytorch.plugins.environments import SLURMEnvironment, TorchElasticEnvironment

from aug_mae import AugMAEError
from aug_mae.benchmark.records import write_record
from aug_mae.run import launchers
from support import EXAMPLES, QUICK, assert_identical, checkpoint
from support.runs import callback

EMBED = ["embed", "--edges=edges.csv", "--epochs=1", "--dim=4"]
LAST = "run/checkpoints/last.ckpt"
BATCH_SCRIPT = {"SLURM_JOB_ID": "7", "SLURM_JOB_NAME": "job", "SLURM_NTASKS": "8"}
BATCH_SCRIPT |= {"SLURM_PROCID": "0", "SLURM_LOCALID": "0", "SLURM_NODEID": "0"}


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_no_output_replaces_an_input_or_a_file_of_a_run(cli):
    shutil.copy(EXAMPLES / "edges.csv", ".")
    cli(*EMBED, "--run_dir=run", "--out=z.csv")
    Path("link.csv").symlink_to("edges.csv")
    os.link("edges.csv", "hard.csv")
    shutil.copy("edges.csv", "other.csv")
    Path("run/embeddings.csv").write_text("mine")
    Path("run/report.html").write_text("mine")
    Path("map.png").write_text("mine")
    Path("table.md").write_text("mine")
    before = everything()
    inputs = ["edges.csv", "nodir/../edges.csv", "link.csv", "hard.csv"]
    for out in [*inputs, "run/metrics.csv", "run/snapshot.npz", "run/checkpoints/../metrics.csv"]:
        for command in (
            EMBED,
            ["predict", f"--ckpt_path={LAST}"],
            ["embed", f"--checkpoint={LAST}", "--edges=other.csv"],
        ):
            assert "would replace" in cli.error(*command, f"--out={out}")
    assert "would replace" in cli.error(*EMBED, "--run_dir=new", "--out=new/snapshot.npz")
    for command in (
        ["predict", f"--ckpt_path={LAST}"],
        ["report", "run"],
        ["report", "run", "--out=page.html", "--figures=."],
        ["benchmark", "digits", "--out=."],
    ):
        assert "not written by aug-mae" in cli.error(*command)
    assert "longer than 255" in cli.error(*EMBED, f"--out={'z' * 260}.csv")
    assert everything() == before

    for _ in range(2):  # What is ours, or named, is replaced.
        cli("report", "run", "--out=page.html", "--figures=figures")
        cli("predict", f"--ckpt_path={LAST}", f"--out={'z' * 245}.csv")


@pytest.mark.parametrize("name", ["metrics.csv", "snapshot.npz", "config.yaml", "results.json"])
def test_a_run_does_not_move_into_a_folder_where_it_would_replace_a_users_file(cli, name):
    Path(name).write_text("mine")
    assert f"{name} was not written by aug-mae" in cli.error("fit", *QUICK, "--run_dir=.")
    assert everything() == {Path(name): b"mine"}


def test_a_run_does_not_replace_the_config_that_it_was_given(cli):
    Path("config.yaml").write_text("format_version: 1  # My notes\n")
    assert "its --config file" in cli.error("fit", *QUICK, "-c", "config.yaml", "--run_dir=.")


def test_a_live_run_holds_its_folder_and_a_killed_one_frees_it(cli):
    Path("run").mkdir()
    script = (
        "import filelock; lock = filelock.FileLock('run/.lock'); lock.acquire(); print(); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", script], **pipes) as other:
        other.stdout.readline()
        assert "Another run is using run" in cli.error("fit", *QUICK, "--run_dir=run")
        assert not Path("run/config.yaml").exists()
        other.kill()
    cli("fit", *QUICK, callback("RequireLock"), "--run_dir=run")


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS])
def test_a_file_system_with_no_locks_gets_a_warning(cli, monkeypatch, caplog, code):
    monkeypatch.setattr("fcntl.flock", Mock(side_effect=OSError(code, "No locks")))
    cli("fit", *QUICK, "--run_dir=run")
    assert Path("run/results.json").exists()
    assert caplog.text.count("run cannot be locked") == 1
    write_record(Path("study.jsonl"), {"seed": 0})
    assert Path("study.jsonl").read_text() == '{"seed": 0}\n'


def test_if_no_folder_can_be_made_under_runs_the_message_names_the_option(cli):
    Path("runs").touch()
    assert "Give a --run_dir" in cli.error("fit", *QUICK)


def test_a_slurm_job_resumes_its_own_run_and_no_other(cli, monkeypatch):
    cli("fit", *QUICK, "--run_dir=whole")
    cli("fit", *QUICK, "--seed_everything=5", "--run_dir=other")
    shutil.copy("other/checkpoints/last.ckpt", "hpc_ckpt_1.ckpt")
    requeued = []
    monkeypatch.setattr(launchers, "requeue", lambda: requeued.append(True))
    os.environ.update(BATCH_SCRIPT)
    command = ["fit", *QUICK, callback("SignalAt", epoch=1, name="SIGUSR1")]
    with pytest.raises(SystemExit) as stop:
        cli(*command)
    assert (stop.value.code, requeued) == (128 + signal.SIGUSR1, [True])
    (folder,) = Path("runs").iterdir()

    os.environ.update(SLURM_RESTART_COUNT="1", RESUMING="1", SLURM_JOB_ID="8")
    assert "unfinished run" in cli.error(*command, f"--run_dir={folder}")
    os.environ["SLURM_JOB_ID"] = "7"
    cli(*command)
    assert list(Path("runs").iterdir()) == [folder]
    assert_identical(checkpoint(folder)["state_dict"], checkpoint("whole")["state_dict"])


def test_a_launchers_processes_make_one_run():
    os.environ.update(BATCH_SCRIPT, SLURM_STEP_ID="0", SLURM_STEP_NUM_TASKS="8")
    os.environ["SLURM_STEP_NUM_NODES"] = "2"
    found = launchers.process_settings(1, 1)
    assert (found["devices"], found["num_nodes"]) == (4, 2)
    assert isinstance(found["plugins"][0], SLURMEnvironment)

    os.environ.update(TORCHELASTIC_RUN_ID="x", WORLD_SIZE="2", LOCAL_WORLD_SIZE="2")
    found = launchers.process_settings(1, 1)
    assert (found["devices"], found["num_nodes"]) == (2, 1)
    assert isinstance(found["plugins"][0], TorchElasticEnvironment)
    with pytest.raises(AugMAEError, match="started 2 processes"):
        launchers.process_settings(3, 1)


def test_a_second_ctrl_c_stops_at_once_with_the_usual_status(cli):
    with pytest.raises(SystemExit) as stop:
        cli("fit", *QUICK, callback("SignalAt", epoch=1, name="SIGINT", times=2), "--run_dir=run")
    assert stop.value.code == 130
    assert not Path(LAST).exists()
