"""Real W&B runs, all offline."""

import json
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest
import wandb
import yaml

from aug_mae import recipes
from aug_mae.report import wandb_run
from aug_mae.report.dashboard import build_workspace
from support import EXAMPLES, checkpoint, miniatures, results
from support.runs import RESUME, SAMPLED, interrupt

TOOLS = ["--config=embed/node", *(f"--data.{p}={EXAMPLES / p}.csv" for p in ("edges", "nodes"))]
TOOLS += ["--data.label=workshop", "--trainer.max_epochs=4", "--geometry.every_n_epochs=1"]
SWEEP = yaml.safe_load((recipes.ROOT / "sweeps/cora.yaml").read_text())
ADVERSARIAL = ["--model.adversarial=true", "--model.uniformity_weight=0.01"]


@pytest.fixture(autouse=True)
def fresh_session():
    yield
    wandb.teardown()


def records(folder):
    command = [sys.executable, "-m", "wandb", "leet", "inspect", "--json", str(folder)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def history(folder):
    return [record["history"]["item"] for record in records(folder) if "history" in record]


def test_an_interrupted_run_continues_and_holds_all_that_the_dashboard_shows(cli):
    interrupt(
        cli, *TOOLS, *ADVERSARIAL, "--config=overlays/wandb", "--wandb.log_checkpoint=true", epoch=1
    )
    printed = cli(*RESUME).replace(f"{Path.cwd()}/", "")
    parts = sorted(Path("run/wandb").glob("offline-run-*"))
    assert f"wandb sync {parts[0]} {parts[1]}" in printed
    assert {part.name.split("-")[3] for part in parts} == {Path("run/wandb-id.txt").read_text()}

    rows = [row for part in parts for row in history(part)]
    losses = {row["epoch"]: row["train/loss"] for row in rows if "train/loss" in row}
    assert losses == pytest.approx(pd.read_csv("run/metrics.csv")["train/loss"].to_dict())
    last = json.dumps(records(parts[-1]))
    assert "model.mask_rate" in last
    assert "last.ckpt" in last

    media = parts[-1] / "files/media"
    assert len(list(media.rglob("*.png"))) == 6
    (table,) = (json.loads(path.read_text()) for path in media.rglob("*.table.json"))
    assert {(row[0], row[1]) for row in table["data"]} >= {("saw", "wood"), ("ruler", "")}

    named = set()
    for section in build_workspace("team", "project").sections:
        for panel in section.panels:
            keys = [
                k for field in ("y", "metrics", "media_keys") for k in getattr(panel, field, [])
            ]
            assert keys
            named |= {getattr(key, "name", key) for key in [*keys, getattr(panel, "x", "epoch")]}
    logged = {key.split(".")[0] for row in rows for key in row}  # An image has several fields.
    assert named <= logged


def test_a_later_part_resumes_and_a_finished_run_that_trains_on_is_a_new_one(cli, monkeypatch):
    calls, init = [], wandb.init
    monkeypatch.setattr(wandb, "init", lambda **options: calls.append(options) or init(**options))
    monkeypatch.setattr("aug_mae.report.gallery.exhibits", lambda runs: [])
    interrupt(cli, *TOOLS, "--config=overlays/wandb", epoch=1)
    cli(*RESUME)
    cli("fit", "--ckpt_path=run/checkpoints/last.ckpt", "--trainer.max_epochs=9", "--run_dir=more")
    assert [call["resume"] for call in calls] == [None, "allow", None]
    assert all(call["settings"].finish_timeout > 0 for call in calls)
    assert Path("more/wandb-id.txt").read_text() != Path("run/wandb-id.txt").read_text()


@pytest.mark.slow
def test_a_stock_logger_gets_the_whole_config_and_steps_and_a_benchmark_groups_its_seeds(cli):
    logger = "{class_path: WandbLogger, init_args: {offline: true, save_dir: stock}}"
    options = [option[2:] for option in SAMPLED[1:]] + [f"trainer.logger={logger}"]
    cli("benchmark", "digits", "--seeds=1", "--threads=1", "--label=short", "--set", *options)
    (folder,) = Path("stock/wandb").glob("offline-run-*")
    text = json.dumps(records(folder))
    assert all(key in text for key in ("model.mask_rate", "data.name", "probe.lr", "seed_everyth"))
    run = next(record["run"] for record in records(folder) if "run" in record)
    assert "digits (short)" in run.values()
    assert run["tags"] == ["benchmark", "digits", "short"]
    assert sum("step/train/loss" in row for row in history(folder)) == 9


def test_the_sweeps_command_runs_and_its_parameters_and_metric_exist(cli):
    miniatures.write(Path("data"), "Cora")
    drawn = {
        name: spec.get("values", [spec.get("max", spec.get("value"))])[-1]
        for name, spec in SWEEP["parameters"].items()
    }
    command = [word for word in SWEEP["command"] if not word.startswith("${")]
    command += [f"--{name}={value}" for name, value in drawn.items()]
    cli(*command, "--trainer.max_epochs=1", "--wandb.enabled=false", "--run_dir=run")
    config = recipes.flatten(checkpoint("run")["aug_mae"]["config"])
    assert {name: config[name] for name in drawn} == drawn
    assert SWEEP["metric"]["name"] in results("run")
    assert not [name for name in results("run") if name.startswith("test/")]


@pytest.mark.parametrize(
    ("is_logged_in", "outcomes", "modes"),
    [
        (False, ["run"], ["offline"]),
        (True, ["run"], [None]),
        (True, [wandb.errors.CommError("timed out"), "run"], [None, "offline"]),
    ],
)
def test_with_no_login_or_no_server_it_goes_offline_without_asking(is_logged_in, outcomes, modes):
    del os.environ["WANDB_MODE"]
    fake = Mock(
        Error=wandb.Error, login=Mock(return_value=is_logged_in), init=Mock(side_effect=outcomes)
    )
    assert wandb_run._open(fake, {}) == "run"
    fake.login.assert_called_once_with(prompt=False, verify=False)
    assert [call.kwargs.get("mode") for call in fake.init.call_args_list] == modes
