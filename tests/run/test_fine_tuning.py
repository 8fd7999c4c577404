"""What comes after pretraining: warm starts and fine-tuning."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import r2_score
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GraphSAGE

from aug_mae import AugMAE, AugMAEError, FineTune, GraphDataModule, GraphEmbedder, NodeDataModule
from aug_mae.methods import DGI
from support import (
    EXAMPLES,
    QUICK,
    assert_identical,
    checkpoint,
    miniatures,
    pyg_graph,
    results,
    trainer,
)

LAST = "run/checkpoints/last.ckpt"


def encoder_of(folder):
    return {k: v for k, v in checkpoint(folder)["state_dict"].items() if k.startswith("encoder.")}


def test_a_warm_start_takes_the_weights_and_starts_the_schedules_afresh(cli):
    cli("fit", *QUICK, "--run_dir=run")
    cli(
        "fit", f"--warm_start={LAST}", "--model.lr=1e-20", "--trainer.max_epochs=1", "--run_dir=new"
    )
    torch.testing.assert_close(encoder_of("new"), encoder_of("run"))
    assert checkpoint("new")["global_step"] == 1
    assert "differs from this one" in cli.error(
        "fit", f"--warm_start={LAST}", "--model.hidden_dim=4"
    )

    shape = {
        k: checkpoint("run")["hyper_parameters"][k] for k in ("num_layers", "num_heads", "norm")
    }
    other = DGI(64, hidden_dim=8, **shape).warm_start(LAST)
    assert_identical(other.encoder.layers[0].weight, encoder_of("run")["encoder.layers.0.weight"])


def test_a_warm_start_on_grown_files_keeps_the_encoding(cli):
    files = [f"--{name}={EXAMPLES / name}.csv" for name in ("edges", "nodes")]
    cli("embed", *files, "--epochs=2", "--dim=8", "--run_dir=run", "--out=a.csv")
    Path("nodes.csv").write_text((EXAMPLES / "nodes.csv").read_text() + "axe,,flint,2,1,no\n")
    options = ["--nodes=nodes.csv", f"--warm_start={LAST}", "--epochs=1", "--run_dir=new"]
    cli("embed", files[0], *options, "--out=b.csv")
    before, after = (
        checkpoint(run)["aug_mae"]["data"]["schema"]["columns"] for run in ("run", "new")
    )
    assert before == after

    data = pyg_graph()
    first = GraphEmbedder(8, epochs=2, device="cpu").fit(data)
    first.save("model.ckpt")
    second = GraphEmbedder(epochs=1, warm_start="model.ckpt", model_options={"lr": 1e-20}).fit(data)
    first.model_.principal = second.model_.principal  # The map follows these at any learning rate.
    first.model_.principal.turn(first.model_.encoder.mix.weight)
    torch.testing.assert_close(*(list(e.model_.encoder.parameters()) for e in (first, second)))


@pytest.mark.parametrize("recipe", ["digits", "mutag"])
@pytest.mark.slow
def test_finetune_reports_beside_the_probe_and_the_model_from_scratch(cli, recipe):
    miniatures.write(Path("data"), "MUTAG")
    cli("fit", f"--config={recipe}", *QUICK[1:], "--probe.baselines=false", "--run_dir=run")
    before = Path(LAST).read_bytes()
    printed = cli("finetune", f"--ckpt_path={LAST}", "--trainer.max_epochs=30", "--run_dir=tuned")
    assert "belongs to aug-mae finetune" in cli.error("fit", "--config=tuned/config.yaml")
    scores = results("tuned")
    for key, title in (("", "fine-tuned"), ("probe_", "probed"), ("scratch_", "from scratch")):
        assert title in printed
        assert f"{100 * scores[f'test/{key}accuracy']:.1f}" in printed
    assert Path(LAST).read_bytes() == before

    model = FineTune.load("tuned/checkpoints/last.ckpt")
    data = NodeDataModule("digits") if recipe == "digits" else GraphDataModule("MUTAG")
    data.require_split()
    is_right = model.predict_step(data.graph).argmax(1) == data.graph.y
    assert is_right[data.graph.test_mask].float().mean() == pytest.approx(scores["test/accuracy"])
    if recipe == "digits":
        assert scores["test/probe_accuracy"] == results("run")["test/accuracy"]
        assert scores["test/accuracy"] > scores["test/probe_accuracy"] + 0.2
        cli("predict", "--ckpt_path=tuned/checkpoints/last.ckpt")
        cli("report", "tuned")
        assert "from scratch" in Path("tuned/report.html").read_text(encoding="utf-8")
        assert "never overwritten" in cli.error("finetune", f"--ckpt_path={LAST}", "--run_dir=run")


def test_a_fine_tuned_checkpoint_labels_new_files_that_have_no_labels(cli):
    files = [f"--{name}={EXAMPLES / name}.csv" for name in ("edges", "nodes")]
    cli("embed", *files, "--label=workshop", "--epochs=2", "--run_dir=run", "--out=z.csv")
    tuning = ["--trainer.max_epochs=5", "--run_dir=tuned", "--predictions=known.csv"]
    cli("finetune", f"--ckpt_path={LAST}", *tuning)
    pd.read_csv(EXAMPLES / "nodes.csv").drop(columns="workshop")[::-1].to_csv("v.csv", index=False)
    new = ["--data.nodes=v.csv", "--predictions=new.csv"]
    assert "aug-mae finetune" in cli.error("predict", f"--ckpt_path={LAST}", *new)
    cli("predict", "--ckpt_path=tuned/checkpoints/last.ckpt", *new)

    known, found = (pd.read_csv(name, index_col="id") for name in ("known.csv", "new.csv"))
    assert known.pop("is_known").any()
    assert not found.pop("is_known").any()
    pd.testing.assert_frame_equal(found[::-1], known, atol=1e-3)
    names = FineTune.load("tuned/checkpoints/last.ckpt").class_names
    assert set(found["prediction"]) <= set(names) == {"garden", "kitchen", "wood"}
    assert not Path("tuned/embeddings.csv").exists()


@pytest.mark.parametrize("mode", ["full", "sampled"])
def test_fine_tuning_reads_the_training_labels_alone(mode):
    data, weights = pyg_graph(), []
    for shift in (0, 1):
        torch.manual_seed(0)
        data.y = torch.where(data.train_mask, data.y, (data.y + shift) % 3)
        model = FineTune(AugMAE(16, hidden_dim=8), 3)
        trainer(3).fit(model, datamodule=NodeDataModule(dataset=data, mode=mode, batch_size=5))
        weights.append(dict(model.named_parameters()))
    assert_identical(*weights)


def test_a_bare_encoder_is_fine_tuned_on_a_plain_loader_for_a_regression():
    data = pyg_graph()
    data.y = 1000 + 50 * data.x[:, 0]
    data.train_mask = ~data.val_mask
    options = {"task": "regression", "target_center": 1000, "target_spread": 50, "dropout": 0}
    model, runner = FineTune(GraphSAGE(16, 16, 1), 1, lr=0.01, **options), trainer(60)
    runner.fit(model, DataLoader([data]), DataLoader([data]))
    predicted = model.eval().predict_step(data).detach()
    expected = r2_score(data.y[data.val_mask], predicted[data.val_mask])
    np.testing.assert_allclose(runner.callback_metrics["val/r2"], expected, atol=1e-3)
    assert expected > 0.8


def test_fine_tuning_with_no_labels_is_refused():
    data = NodeDataModule(dataset=Data(torch.eye(3), torch.tensor([[0], [1]])))
    with pytest.raises(AugMAEError, match="needs labels"):
        trainer(1).fit(FineTune(AugMAE(3, hidden_dim=8), 2), datamodule=data)
