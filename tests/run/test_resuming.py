"""Interrupted runs, damaged files and full disks."""

import os
import shlex
import shutil
import signal
from pathlib import Path

import pandas as pd
import pytest
import torch

from aug_mae import AugMAE, GraphEmbedder
from support import QUICK, REPOSITORY, assert_identical, checkpoint, miniatures, pyg_graph
from support.processes import Forked, finish
from support.runs import CLUSTERS, GRAPHS, RESUME, SAMPLED, assert_same_run, callback, interrupt

ONE_OPTIMISER = [*SAMPLED, "--model.adversarial=false"]
NARROW = ["--model.encoder=hops", "--model.embedding_dim=4", "--model.narrowing=principal"]
BGRL = ["--model=BGRL", "--model.hidden_dim=8", "--trainer.max_epochs=2", "--probe.epochs=3"]
BGRL += ["--data.mode=clusters"]
PLATEAU = ["--lr_scheduler=ReduceLROnPlateau", "--lr_scheduler.patience=0"]
PLATEAU += ["--lr_scheduler.threshold=0.9", "--trainer.max_epochs=4"]
EARLY_STOP = ["--trainer.callbacks+=EarlyStopping", "--trainer.callbacks.monitor=train/loss"]
EARLY_STOP += ["--trainer.callbacks.patience=1", "--trainer.callbacks.min_delta=9"]


@pytest.mark.parametrize(
    ("recipe", "position"),
    [
        (QUICK, {"epoch": 1}),
        (QUICK, {"epoch": 2, "name": "SIGINT"}),
        (GRAPHS, {"epoch": 1, "batch": 1, "name": "SIGINT"}),
        (GRAPHS, {"epoch": 0, "batch": 2}),
        ([*QUICK, "--probe.every_n_epochs=1"], {"epoch": 1}),
        ([*ONE_OPTIMISER, "--probe.every_n_epochs=2"], {"epoch": 1}),
        ([*ONE_OPTIMISER, "--trainer.accumulate_grad_batches=2"], {"epoch": 1, "batch": 1}),
        ([*ONE_OPTIMISER, "--trainer.accumulate_grad_batches=2"], {"epoch": 1, "batch": 2}),
        (
            [*QUICK, "--optimizer=SGD", "--lr_scheduler=StepLR", "--lr_scheduler.step_size=1"],
            {"epoch": 1},
        ),
        (SAMPLED, {"epoch": 2, "batch": 0}),
        ([*CLUSTERS, "--model.joint_update=true"], {"epoch": 1, "batch": 1}),
        (BGRL, {"epoch": 0, "batch": 1}),
        ([*CLUSTERS, *NARROW], {"epoch": 1, "batch": 1}),
        ([*QUICK, "--trainer.max_steps=3", "--probe.every_n_epochs=1"], {"epoch": 0}),
        ([*SAMPLED, "--trainer.max_steps=5"], {"epoch": 1, "batch": 1}),
        ([*ONE_OPTIMISER, *PLATEAU, "--lr_scheduler.monitor=train/loss"], {"epoch": 1}),
        (
            [*QUICK, *PLATEAU, "--lr_scheduler.monitor=val/accuracy", "--probe.every_n_epochs=2"],
            {"epoch": 1},
        ),
        ([*QUICK, *EARLY_STOP], {"epoch": 1}),
        ([*SAMPLED, "--trainer.callbacks+=LearningRateMonitor"], {"epoch": 1}),
    ],
)
def test_a_resumed_run_ends_bit_identical(cli, capsys, monkeypatch, recipe, position):
    monkeypatch.setattr("aug_mae.inference.snapshot.MAX_ROWS", 64)  # Slow in such small batches.
    miniatures.write(Path("data"), "MUTAG")
    cli("fit", *recipe, "--run_dir=whole")
    assert (
        interrupt(cli, *recipe, **position) == 128 + signal.Signals[position.get("name", "SIGTERM")]
    )
    assert not Path("run/results.json").exists()
    program, *args = shlex.split(capsys.readouterr().err.splitlines()[-1])
    assert (program, args) == ("aug-mae", RESUME)
    cli(*args)
    assert_same_run("run", "whole")


def test_a_run_that_stopped_early_trains_further_in_another_folder(cli):
    cli("fit", *QUICK, *EARLY_STOP, "--run_dir=run")
    cli("fit", *RESUME[3:], "--trainer.callbacks=[]", "--run_dir=further")
    assert [checkpoint(run)["global_step"] for run in ("run", "further")] == [2, 3]


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_a_run_that_saves_nothing_still_exits_with_the_signals_status(cli, name):
    options = [*QUICK, "--trainer.enable_checkpointing=false"]
    assert interrupt(cli, *options, epoch=1, name=name) == 128 + signal.Signals[name]


def test_ctrl_c_reaches_the_estimators_caller(monkeypatch):
    monkeypatch.setattr(AugMAE, "draw_mask", lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        GraphEmbedder(epochs=1).fit(pyg_graph())


def test_a_conflicting_flag_is_reported(cli):
    interrupt(cli, *QUICK, epoch=0)
    assert "model.lr is 0.5 here" in cli.error(*RESUME, "--model.lr=0.5")
    assert "seed_everything is 3 here and 0 there" in cli.error(*RESUME, "--seed_everything=3")
    assert "continue it with" in cli.error("fit", *QUICK, "--run_dir=run")
    assert "trained on all edges" in cli.error("test", *RESUME[3:], "--data.holdout_edges=0.1")
    cli(*RESUME, "--trainer.max_epochs=5")
    assert pd.read_csv("run/metrics.csv")["epoch"].tolist() == list(range(5))


def test_kill_during_a_save_leaves_the_previous_checkpoint(cli):
    options = ["--checkpoint.every_seconds=0", callback("KillDuringSave"), "--run_dir=run"]
    finish(Forked("fit", *QUICK, *options), status=-signal.SIGKILL)
    assert len(list(Path("run/checkpoints").iterdir())) == 2
    assert checkpoint("run")["epoch"] == 1

    os.environ["RESUMING"] = "1"
    cli(*RESUME)
    cli("fit", *QUICK, "--run_dir=whole")
    assert_same_run("run", "whole")
    assert [path.name for path in Path("run/checkpoints").iterdir()] == ["last.ckpt"]


def test_a_full_disk_gives_a_message_and_keeps_the_last_checkpoint(cli, monkeypatch):
    def full_for_large_files(descriptor):
        if os.fstat(descriptor).st_size > 10_000:
            raise OSError(28, "No space left on device")

    interrupt(cli, *QUICK, epoch=0)
    monkeypatch.setattr(os, "fsync", full_for_large_files)
    assert "last.ckpt: No space left on device" in cli.error(*RESUME)
    assert checkpoint("run")["epoch"] == 0
    assert len(list(Path("run/checkpoints").iterdir())) == 1


def test_a_damaged_or_foreign_checkpoint_is_refused_and_runs_no_code(cli):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, ("made",)

    cli("fit", *QUICK, "--run_dir=run")
    whole, saved = Path("run/checkpoints/last.ckpt").read_bytes(), checkpoint("run")
    weight = whole.index(saved["state_dict"]["token"].numpy().tobytes())
    for damaged in (b"", whole[:-100], whole[:weight] + b"\xff\xff" + whole[weight + 2 :]):
        Path("bad.ckpt").write_bytes(damaged)
        assert "damaged" in cli.error("test", "--ckpt_path=bad.ckpt")
    for content, message in (
        (saved | {"extra": MakesAFolder()}, "more than plain values"),
        ({"state_dict": {}}, "not written by aug-mae"),
        (saved | {"aug_mae": {"format_version": 99}}, "Upgrade aug-mae"),
    ):
        torch.save(content, "bad.ckpt")
        assert message in cli.error("test", "--ckpt_path=bad.ckpt")
    assert not Path("made").exists()


def test_a_checkpoint_needs_nothing_beside_it(cli):
    printed = cli("fit", *QUICK, "--run_dir=run")
    shutil.move("run/checkpoints/last.ckpt", "alone.ckpt")
    assert cli("test", "--ckpt_path=alone.ckpt").splitlines()[-1] in printed
    model = AugMAE.load_from_checkpoint("alone.ckpt", map_location="cpu")
    assert_identical(dict(model.state_dict()), dict(torch.load("alone.ckpt", "cpu")["state_dict"]))


def test_a_lone_checkpoint_finds_data_under_any_name(cli):
    files = Path(shutil.copytree(REPOSITORY / "examples", "tools 🔨"))
    data = [f"--data.{name}={files / name}.csv" for name in ("edges", "nodes")]
    cli("fit", "--config=embed/node", *data, "--trainer.max_epochs=1", "--run_dir=run")
    shutil.move("run/checkpoints/last.ckpt", "alone.ckpt")
    cli("predict", "--ckpt_path=alone.ckpt", "--out=z.csv")
    assert len(pd.read_csv("z.csv")) == len(pd.read_csv(files / "nodes.csv"))
