import inspect
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch

from aug_mae import methods, recipes
from aug_mae.benchmark.published import POSTER, recipe_of, table_recipes
from aug_mae.run.config import configure
from support import EXAMPLES, QUICK, assert_identical, checkpoint, miniatures, results

# Of each comparison method, one dataset a level and the inductive sets' own kinds of batch.
RECIPES = [
    name
    for name in recipes.shipped()
    if not name.startswith(("overlays/", "baselines/")) or name.endswith(("/cora", "/mutag"))
]
RECIPES += [f"baselines/{name}" for name in ("seegera/ppi", "grace/reddit", "mvgrl/wikics")]


def test_every_cell_of_the_poster_has_a_recipe_that_builds():
    for method, scores in POSTER.items():
        for dataset in scores:
            model = recipes.read(recipes.find(recipe_of(method, dataset)))["model"]
            assert model["class_path"] == f"aug_mae.methods.{method}"
            getattr(methods, method)(4, **model["init_args"] | {"hidden_dim": 8})
    assert sum(map(len, POSTER.values())) == 102
    assert len(table_recipes("table/nodes") + table_recipes("table/graphs")) == 102 + 14


@pytest.mark.parametrize("name", RECIPES)
def test_every_shipped_recipe_runs(name, cli, monkeypatch):
    monkeypatch.setattr("aug_mae.evaluation.svm.OUTER_FOLDS", 2)
    monkeypatch.setattr("aug_mae.evaluation.svm.INNER_FOLDS", 2)
    options = ["--trainer.max_epochs=1", "--probe.epochs=1", "--probe.baselines=false"]
    if name == "embed/molecules":
        options += [f"--data.molecules={EXAMPLES}/molecules.csv", "--data.label=logp"]
    elif name.startswith("embed/"):
        options += [f"--data.{part}={EXAMPLES / part}.csv" for part in ("edges", "nodes")]
        options += ["--data.label=workshop"]
    else:
        miniatures.write(
            Path("data"), recipes.read(recipes.find(name))["data"]["init_args"]["name"]
        )
    cli("fit", "--config", name, *options, "--run_dir=run")
    saved = checkpoint("run")
    start = saved["callbacks"]["LinearProbe"]["untrained_encoder"]
    assert any(not w.equal(saved["state_dict"][f"encoder.{key}"]) for key, w in start.items())
    recipe = recipes.flatten(recipes.read(recipes.find(name)))
    ran = recipes.flatten(saved["aug_mae"]["config"])
    assert all(ran[key] == value for key, value in recipe.items() if key.startswith("model."))
    metric = {"ppi": "micro_f1", "molecules": "r2"}.get(name.split("/")[-1], "accuracy")
    assert f"test/{metric}" in results("run")


@pytest.mark.parametrize(("method", "option"), [("GRACE", "drop_edge"), ("MaskGAE", "mask")])
def test_another_method_has_its_own_defaults_and_not_those_of_aug_mae(method, option):
    default = inspect.signature(getattr(methods, method)).parameters[f"{option}_rate"].default
    for layer in (f"--model={method}", {"model": {"class_path": method}}):
        assert configure(layer).model.init_args[f"{option}_rate"] == default
    assert configure().model.init_args[f"{option}_rate"] != default


@pytest.mark.parametrize("decay", [0, 100])
@pytest.mark.slow
def test_a_run_that_weight_decay_ruins_says_so(cli, decay, caplog):
    options = [f"--model.weight_decay={decay}", "--model.lr=0.01", "--trainer.max_epochs=30"]
    cli("fit", *QUICK, *options, "--probe.epochs=100", "--run_dir=run")
    lost = results("run")["val/untrained_accuracy"] - results("run")["val/accuracy"]
    assert (f"lost {100 * lost:.0f} points" in caplog.text) == (lost > 0.05) == bool(decay)


def test_a_run_fills_its_folder_and_the_other_commands_agree_with_it(cli):
    extras = ["--probe.every_n_epochs=2", "--probe.clustering=true", "--data.holdout_edges=0.1"]
    printed = cli("fit", *QUICK, *extras, "--run_dir=run")
    scores, metrics = results("run"), pd.read_csv("run/metrics.csv")
    assert f"{100 * scores['test/raw_accuracy']:.1f}" in printed
    assert {"test/nmi", "test/ari", "test/link_auc", "test/untrained_link_ap"} <= set(scores)
    assert metrics["epoch"].tolist() == [0, 1, 2]
    assert metrics["val/accuracy"].notna().tolist() == [False, True, True]
    assert metrics["test/accuracy"].notna().tolist() == [False, False, True]

    for command, part in (("validate", "val"), ("test", "test")):
        lines = cli(command, "--ckpt_path=run/checkpoints/last.ckpt").splitlines()
        assert lines[2:] == [line for line in printed.splitlines() if line.startswith(part)]
    cli("predict", "--ckpt_path=run/checkpoints/last.ckpt")
    assert pd.read_csv("run/embeddings.csv").shape == (1797, 9)

    assert "never overwritten" in cli.error("fit", *QUICK, "--run_dir=run")
    assert results("run") == scores


def test_a_saved_config_repeats_its_run_and_another_seed_does_not(cli):
    cli("fit", *QUICK, "--seed_everything=5", "--run_dir=first")
    cli("fit", "--config=first/config.yaml")
    cli("fit", "--config=first/config.yaml", "--seed_everything=6")
    again, other = (checkpoint(folder)["state_dict"] for folder in sorted(Path("runs").iterdir()))
    assert_identical(again, checkpoint("first")["state_dict"])
    assert not other["token"].equal(again["token"])


def test_overlays_add_to_a_recipe(cli):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    cli("fit", *QUICK, "--run_dir=plain")
    cli("fit", *QUICK, "--config=overlays/tensorboard", "--config=overlays/bf16", "--run_dir=run")
    losses = [pd.read_csv(f"{run}/metrics.csv")["train/loss"].tolist() for run in ("run", "plain")]
    assert losses[0] != losses[1]
    assert losses[0] == pytest.approx(losses[1], rel=0.05)
    events = EventAccumulator("runs/tensorboard/version_0").Reload()
    assert [event.value for event in events.Scalars("train/loss")] == pytest.approx(losses[0])


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--model.mask_rat=0.5"], "accepted. Did you mean --model.mask_rate?"),
        (["--trainer.max_epoch=5"], "Did you mean --trainer.max_epochs?"),
        (["--trainer.epochs=5"], "Did you mean --trainer.max_epochs?"),
        (["--lr=0.1"], "Did you mean --model.lr?"),
        (["--data.edges=edges.csv"], "It belongs to --data FileDataModule."),
        (["--model.mask_rate=1.5"], "mask_rate must be at least 0 and at most 1, got 1.5"),
        (["--model.lr=.nan"], "lr must be above 0"),
        (["--model.encoder=sage"], "sage"),
        (["--model.hidden_dim=7"], "multiple of num_heads"),
        (["--model.hidden_dim=10000000"], "of memory"),
        (["--alpha.end=2"], "alpha.end must be"),
        (["--data.name=Corra"], "Did you mean cora?"),
        (["--data.batch_size=0"], "batch_size must be"),
        (["--trainer.max_epochs=0"], "max_epochs must be"),
        (["--trainer.precision=16-true"], "bf16-mixed"),
        (["--trainer.gradient_clip_val=1"], "model.gradient_clip"),
        (["--trainer.strategy=fsdp"], "Use ddp"),
        (["--trainer.accelerator=cpu", "--trainer.devices=2"], "--data.mode sampled"),
        (["--config=corra"], "Did you mean cora?"),
        (["--config=bad.yaml"], "bad.yaml is not valid YAML at line 2"),
        (["--format_version=99"], "Upgrade aug-mae"),
        (["--run_dir=bad.yaml/run"], "Cannot write"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(cli, args, message):
    Path("bad.yaml").write_text("model:\n\tlr: 1\n")
    assert message in cli.error("fit", *QUICK, *args)
    assert [path.name for path in Path().iterdir()] == ["bad.yaml"]


def test_a_diverging_run_stops_with_a_message(cli):
    assert "finite" in cli.error("fit", *QUICK, "--model.lr=1e30")


@pytest.mark.parametrize(
    "args",
    [["--help"], ["--version"], ["embed", "--help"], ["report", "none"], ["fit", "--config=none"]],
)
def test_help_and_plain_mistakes_need_no_torch(args):
    command = [sys.executable, "-X", "importtime", "-m", "aug_mae", *args]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "aug-mae" in done.stdout + done.stderr.splitlines()[-1]
    assert "aug_mae.cli.main" in done.stderr
    assert "torch" not in done.stderr


@pytest.mark.slow
def test_no_library_adds_a_warning_or_a_last_word_to_a_command():
    files = [f"--{name}={EXAMPLES / name}.csv" for name in ("edges", "nodes")]
    command = [sys.executable, "-m", "aug_mae", "embed", *files, "--label=workshop", "--epochs=2"]
    merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    printed = subprocess.run([*command, "--out=z.csv"], text=True, check=True, **merged).stdout
    assert "Warning" not in printed
    assert printed.splitlines()[-1] == "Wrote 30 embeddings of width 256 to z.csv"


def test_graphmae_recipes_differ_from_ours_only_as_published():
    for name, changed in (("cora", {}), ("mutag", {"mask_rate": 0.75})):
        ours, theirs = (
            recipes.read(recipes.find(prefix + name))["model"]["init_args"]
            for prefix in ("", "baselines/graphmae/")
        )
        assert {k: v for k, v in theirs.items() if ours[k] != v} == changed


@pytest.mark.parametrize("command", ["fit", "finetune", "predict"])
@pytest.mark.parametrize("section", ["checkpoint", "trainer", "probe"])
def test_a_model_given_to_a_section_s_flag_is_sent_to_ckpt_path(cli, command, section):
    torch.save({"state_dict": {}}, "last.ckpt")
    assert "Give a stored model to --ckpt_path." in cli.error(command, f"--{section}=last.ckpt")
