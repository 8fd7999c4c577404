"""Lightning's callbacks, loggers and Trainer options: each works, or is refused with the reason."""

import gc
import math
import os
import sys
import weakref
from contextlib import suppress
from copy import deepcopy
from datetime import timedelta
from pathlib import Path
from threading import Lock

import optuna
import pandas as pd
import pytest
import torch
from lightning.pytorch import Callback
from lightning.pytorch.callbacks import (
    EarlyStopping,
    LambdaCallback,
    LearningRateMonitor,
    ModelCheckpoint,
    ModelPruning,
)
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.strategies import DDPStrategy
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GraphSAGE

from aug_mae import AlphaSchedule, AugMAE, AugMAEError, LinearProbe, NodeDataModule, compat
from aug_mae.callbacks.progress import RunProgress
from aug_mae.methods import BGRL, DGI, GraphMAE, Method
from support import EXAMPLES, QUICK, assert_identical, checkpoint, pyg_graph, results, trainer
from support.fitting import SAMPLED, fit

ACCUMULATION = "{class_path: GradientAccumulationScheduler, init_args: {scheduling: {1: 2}}}"


class Watch(Callback):
    def __init__(self):
        self.scores, self.rates = {}, []

    def on_validation_end(self, trainer, model):
        if not trainer.sanity_checking:
            self.scores[trainer.current_epoch] = float(trainer.callback_metrics["val/accuracy"])

    def on_before_optimizer_step(self, trainer, model, optimizer):
        if optimizer is trainer.optimizers[0]:
            self.rates.append(optimizer.param_groups[0]["lr"])


@pytest.mark.parametrize("interval", [1, 3])
@pytest.mark.parametrize("is_set_on_the_probe", [False, True])
def test_early_stopping_and_model_checkpoint_follow_the_probe(interval, is_set_on_the_probe):
    probe = LinearProbe(epochs=5, every_n_epochs=interval * is_set_on_the_probe, baselines=False)
    stop = EarlyStopping("val/accuracy", mode="max", patience=2, min_delta=1)
    best, watch = ModelCheckpoint(monitor="val/accuracy", mode="max"), Watch()
    options = {} if is_set_on_the_probe else {"check_val_every_n_epoch": interval}
    fit(runner := trainer(50, stop, best, probe, watch, enable_checkpointing=True, **options))
    assert list(watch.scores) == [interval * turn - 1 for turn in (1, 2, 3)]
    assert runner.current_epoch == 3 * interval
    assert float(best.best_model_score) == max(watch.scores.values())

    again = LinearProbe(epochs=5, baselines=False)
    data = NodeDataModule(dataset=pyg_graph(noise=4.0))
    (found,) = trainer(1, again).validate(AugMAE.load_from_checkpoint(best.best_model_path), data)
    assert found["val/accuracy"] == pytest.approx(max(watch.scores.values()))


@pytest.mark.parametrize("method", [AugMAE, BGRL])
@pytest.mark.parametrize("limit", [{"max_steps": 12}, {}])
@pytest.mark.parametrize(("every", "step"), [(2, 2), (2, 4), (None, 4)])  # An epoch has 4 steps.
def test_a_stock_model_checkpoint_resumes_bit_for_bit(method, limit, every, step):
    saver = ModelCheckpoint(
        "saved", "{step}", save_top_k=-1, every_n_train_steps=every, save_on_train_epoch_end=True
    )
    whole, resumed = (method(16, hidden_dim=8) for _ in range(2))
    fit(trainer(3, saver, enable_checkpointing=True, **limit), whole, **SAMPLED)
    data = NodeDataModule(dataset=pyg_graph(noise=4.0), **SAMPLED)
    trainer(3, **limit).fit(resumed, datamodule=data, ckpt_path=f"saved/step={step}.ckpt")
    assert_identical(resumed.state_dict(), whole.state_dict())


def test_a_score_that_is_monitored_and_never_logged_is_named(cli):
    stop = ["--trainer.callbacks+=EarlyStopping", "--trainer.callbacks.monitor=val/acc"]
    assert "`val/accuracy`" in cli.error("fit", *QUICK, *stop)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--optimizer=Adam", "--optimizer.lr=-1"], "Invalid learning rate"),
        (["--optimizer=SparseAdam"], "dense gradients"),
    ],
)
def test_an_optimiser_that_cannot_work_gets_one_line(cli, options, cause):
    assert cause in cli.error("fit", *QUICK, *options)


def test_the_probe_follows_an_interval_of_time():
    every_step = {"val_check_interval": timedelta(microseconds=1)}
    fit(trainer(2, LinearProbe(epochs=2), watch := Watch(), **every_step))
    assert list(watch.scores) == [0, 1]


def test_an_epochs_mean_is_summed_at_full_precision():
    class Constant(Method):
        def loss(self, batch):
            return next(self.encoder.parameters()).sum().bfloat16() * 0 + 1.5

    model, runner = Constant(16, hidden_dim=8, encoder="mlp"), trainer(1)
    runner.fit(model, DataLoader([pyg_graph(nodes=6)] * 300))
    assert runner.callback_metrics["train/loss"] == 1.5


def test_nothing_is_probed_during_training_unless_it_is_asked_for():
    fit(trainer(3, LinearProbe(epochs=2), watch := Watch()))
    assert not watch.scores


def test_an_optuna_objective_reports_and_prunes():
    class Report(Callback):
        def on_validation_end(self, trainer, model):
            if not trainer.sanity_checking:
                trial.report(float(trainer.callback_metrics["val/accuracy"]), trainer.current_epoch)
                if trial.number:
                    raise optuna.TrialPruned

    def objective(current):
        nonlocal trial
        trial, runner = current, trainer(4, LinearProbe(epochs=5, every_n_epochs=2), Report())
        fit(runner, AugMAE(16, hidden_dim=8, lr=trial.suggest_float("lr", 1e-3, 1e-2)))
        return runner.callback_metrics["val/accuracy"].item()

    trial, study = None, optuna.create_study(direction="maximize")
    study.optimize(objective, n_trials=2)
    assert [list(t.intermediate_values) for t in study.trials] == [[1, 3], [1]]
    assert study.best_value == study.trials[0].intermediate_values[3]


@pytest.mark.parametrize("method", [AugMAE, DGI])
def test_the_monitor_shows_the_rate_in_use_and_a_users_rate_stays(method):
    class SetRate(Callback):
        def on_train_epoch_start(self, trainer, model):
            if trainer.current_epoch == 2:
                trainer.optimizers[0].param_groups[0]["lr"] = 0.123

    monitor, watch = LearningRateMonitor("epoch"), Watch()
    runner = trainer(4, SetRate(), monitor, watch, logger=CSVLogger("logs"))
    fit(runner, method(16, hidden_dim=8, lr=0.01))
    assert watch.rates == pytest.approx([0.01, 0.005 * (1 + math.cos(math.pi / 4)), 0.123, 0.123])
    assert next(iter(monitor.lrs.values())) == watch.rates


@pytest.mark.parametrize("adversarial", [False, True])
def test_the_optimiser_and_the_scheduler_come_from_flags(cli, adversarial):
    options = ["--optimizer=SGD", "--optimizer.lr=0.4", "--optimizer.momentum=0.5"]
    options += ["--lr_scheduler=ExponentialLR", "--lr_scheduler.gamma=0.5"]
    options += [f"--model.adversarial={adversarial}", "--trainer.callbacks=[LearningRateMonitor]"]
    cli("fit", *QUICK, *options, "--run_dir=run")
    metrics = pd.read_csv("run/metrics.csv")
    assert metrics["train/lr"].tolist() == pytest.approx([0.4, 0.2, 0.1])
    assert metrics["lr-SGD"].tolist() == pytest.approx([0.4, 0.2, 0.1])
    assert checkpoint("run")["optimizer_states"][0]["param_groups"][0]["momentum"] == 0.5


@pytest.mark.parametrize("adversarial", [False, True])
def test_a_plateau_scheduler_follows_the_probe(cli, adversarial):
    plateau = {"monitor": "val/accuracy", "mode": "max", "patience": 0, "threshold": 100}
    options = [f"--lr_scheduler.{name}={value}" for name, value in plateau.items()]
    options += ["--model.lr=0.1", f"--model.adversarial={adversarial}"]
    cli("fit", *QUICK, "--lr_scheduler=ReduceLROnPlateau", *options, "--run_dir=run")
    assert pd.read_csv("run/metrics.csv")["train/lr"].tolist() == pytest.approx([0.1, 0.1, 0.01])


@pytest.mark.parametrize("method", [AugMAE, GraphMAE])
def test_max_steps_counts_batches_and_the_schedules_fit_it(method):
    watch = Watch()
    fit(trainer(None, AlphaSchedule(), watch, max_steps=7), method(16, hidden_dim=8), **SAMPLED)
    assert watch.rates == pytest.approx([5e-4 * (1 + math.cos(math.pi * k / 7)) for k in range(7)])
    model, watch = method(16, hidden_dim=8, schedule_by="epoch"), Watch()
    fit(trainer(None, AlphaSchedule(), watch, max_steps=7), model, **SAMPLED)
    assert watch.rates == pytest.approx([1e-3] * 4 + [5e-4] * 3)


def test_trainer_flags_of_the_command_line(cli):
    cli("fit", *QUICK, "--trainer.fast_dev_run=true")
    assert not list(Path().iterdir())
    steps = ["--trainer.max_epochs=-1", "--trainer.max_steps=2"]
    cli("fit", *QUICK, *steps, "--trainer.default_root_dir=elsewhere")
    (folder,) = Path("elsewhere").iterdir()
    assert checkpoint(folder)["global_step"] == 2
    assert "embed/uniformity" in results(folder)
    cli("fit", *QUICK, "--trainer.enable_checkpointing=false", "--run_dir=run")
    assert "test/accuracy" in results("run")
    assert not list(Path("run").rglob("*.ckpt"))
    assert "worker processes" in cli.error("fit", *QUICK, "--trainer.strategy=ddp_spawn")


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("accumulate_grad_batches=2", "take turns"),
        (f"callbacks=[{ACCUMULATION}]", "take turns"),
        ("limit_train_batches=0.5", "Try at least `limit_train_batches=1.0`"),
        ("val_check_interval=50", "set `check_val_every_n_epoch=None`"),
        ("num_nodes=0", "trainer.num_nodes must be"),
    ],
)
def test_a_trainer_option_that_cannot_work_is_refused_with_the_fix(cli, option, words):
    assert words in cli.error("fit", *QUICK, f"--trainer.{option}")


def test_the_baselines_neither_copy_nor_change_the_encoder():
    hooked = LambdaCallback(on_train_start=lambda _, m: setattr(m.encoder, "profiler", Lock()))
    model = fit(trainer(2, hooked, probe := LinearProbe(epochs=3)))
    assert "test/untrained_accuracy" in probe.scores
    assert_identical(model.state_dict(), fit(trainer(2)).state_dict())


@pytest.mark.parametrize("method", [AugMAE, GraphMAE])
def test_a_callback_reads_each_step_s_loss_in_its_outputs(method):
    losses = []
    read = LambdaCallback(on_train_batch_end=lambda _, __, out, *___: losses.append(out["loss"]))
    fit(runner := trainer(1, read), method(16, hidden_dim=8), **SAMPLED)
    torch.testing.assert_close(torch.stack(losses).mean(), runner.callback_metrics["train/loss"])


@pytest.mark.parametrize("encoder", ["gat", "gin"])
def test_pruned_weights_stay_zero_and_the_others_train(encoder):
    model, seen = AugMAE(16, hidden_dim=8, encoder=encoder), []
    look = LambdaCallback(on_train_batch_end=lambda *_: seen.append(model.decoder.output.weight))
    pruning = ModelPruning("l1_unstructured", amount=lambda epoch: 0.5 * (epoch == 0))
    fit(trainer(3, pruning, look), model)
    assert (seen[2] == 0).float().mean() > 0.1
    assert torch.equal(seen[1] == seen[2], seen[1] == 0)


def test_a_model_checkpoint_in_the_config_saves_into_the_run(cli):
    best = "[{class_path: ModelCheckpoint, init_args: {monitor: val/accuracy, filename: best}}]"
    cli("fit", *QUICK, f"--trainer.callbacks={best}", "--run_dir=run")
    assert {path.name for path in Path("run/checkpoints").iterdir()} == {"best.ckpt", "last.ckpt"}
    printed = cli("validate", "--ckpt_path=run/checkpoints/best.ckpt")
    assert f"{100 * pd.read_csv('run/metrics.csv')['val/accuracy'].min():.1f}" in printed


def test_accumulated_gradients_are_the_mean_of_the_batches():
    class Scaled(Method):
        def loss(self, batch):
            return self.encoder.layers[0].bias.sum() * batch.num_nodes

    model, sizes = Scaled(16, hidden_dim=8), []
    model.make_optimizer = lambda parameters: torch.optim.SGD(parameters, lr=1)
    watch = Callback()
    watch.on_train_batch_start = lambda trainer, model, batch, index: sizes.append(batch.num_nodes)
    fit(trainer(1, watch, accumulate_grad_batches=4), model, fanouts=[1], **SAMPLED)
    assert model.encoder.layers[0].bias.tolist() == pytest.approx([-sum(sizes) / 4] * 8)


@pytest.mark.slow
def test_ddp_spawn_brings_back_the_weights_and_the_scores():
    os.environ["GLOO_SOCKET_IFNAME"] = "lo" if os.uname().sysname == "Linux" else "lo0"
    model = AugMAE(16, hidden_dim=8)
    before = model.token.clone()
    runner = trainer(2, LinearProbe(epochs=50), devices=2, strategy="ddp_spawn")
    fit(runner, model, **SAMPLED)
    assert not model.token.equal(before)
    assert runner.callback_metrics["test/accuracy"] > 0.4


def test_compiling_the_step_is_refused_and_a_compiled_encoder_trains():
    with pytest.raises(AugMAEError, match="compile_step"):
        fit(trainer(1), torch.compile(AugMAE(16, hidden_dim=8), backend="eager"))
    weights = []
    for wrap in (lambda module: torch.compile(module, backend="eager"), lambda module: module):
        torch.manual_seed(0)
        encoder = GraphSAGE(16, 8, 2)
        fit(trainer(2), AugMAE(16, encoder=wrap(encoder)))
        weights.append(encoder.state_dict())
    torch.testing.assert_close(*weights)


def test_a_logger_gets_the_options_and_a_curve_by_step():
    logger = CSVLogger("logs")
    fit(trainer(2, AlphaSchedule(0.1), logger=logger, log_every_n_steps=1), **SAMPLED)
    options = Path(logger.log_dir, "hparams.yaml").read_text()
    assert all(line in options for line in ("model.hidden_dim: 8", "alpha.start: 0.1", "data.mode"))
    table = pd.read_csv(Path(logger.log_dir, "metrics.csv")).groupby("epoch")
    assert table["step/train/loss"].count().tolist() == [4, 4]
    assert table["step/train/loss"].mean().tolist() == pytest.approx(
        table["train/loss"].last().tolist()
    )


def test_the_final_embedding_is_computed_once(cli, monkeypatch):
    calls, embed = [], Method.embed
    monkeypatch.setattr(Method, "embed", lambda *args: calls.append(1) or embed(*args))
    Path("quick.yaml").write_text("probe: {baselines: false}")
    files = [f"--{name}={EXAMPLES / name}.csv" for name in ("edges", "nodes")]
    cli("embed", *files, "--label=workshop", "--epochs=2", "--config=quick.yaml", "--out=z.csv")
    assert len(calls) == 1


def test_the_private_names_that_we_use_still_mean_what_they_did():
    seen = []

    class Peek(Callback):
        def on_train_batch_end(self, trainer, model, *_):
            seen.append(compat.batches_done(trainer))

        def on_train_epoch_end(self, trainer, model):
            self.log("mine", 3.0)
            assert compat.pending_epoch_metrics(trainer)["mine"] == 3

    model = AugMAE(16, hidden_dim=8)
    assert compat.attached_trainer(model) is None
    fit(runner := trainer(2, Peek(), logger=CSVLogger("logs")), model, **SAMPLED)
    assert compat.attached_trainer(model) is runner
    assert seen[3:5] == [(4, 4), (1, 5)]
    assert compat.uncompiled(torch.compile(model.encoder)) is model.encoder
    assert compat.stored_values(torch.eye(3).to_sparse()) == 3
    strategy = DDPStrategy(find_unused_parameters=True)
    compat.set_ddp_options(other := DDPStrategy(), find_unused_parameters=True)
    assert vars(other)["_ddp_kwargs"] == vars(strategy)["_ddp_kwargs"]


def test_the_progress_bar_ends_with_the_last_step_and_not_with_the_work_after_it(capsys):
    after = LambdaCallback(on_train_end=lambda *_: print("Embedding", file=sys.stderr))
    fit(trainer(3, after, RunProgress(), enable_progress_bar=True))
    training, later = capsys.readouterr().err.split("Embedding")
    assert "| 3/3 [" in training
    assert "Training" not in later


def test_a_run_that_failed_in_a_step_leaves_later_random_numbers_alone():
    model = AugMAE(16, hidden_dim=8)
    with pytest.raises(ZeroDivisionError):
        fit(trainer(1, LambdaCallback(on_train_batch_end=lambda *_: 1 / 0)), model)
    state, left = torch.manual_seed(1).get_state(), weakref.ref(model)
    del model
    gc.collect()
    assert left() is None
    assert torch.equal(torch.get_rng_state(), state)


def test_a_callback_may_copy_the_model_in_a_step():
    copies = []
    keep = LambdaCallback(on_train_batch_end=lambda _, model, *__: copies.append(deepcopy(model)))
    model = fit(trainer(2, keep))
    assert_identical(copies[-1].state_dict(), model.state_dict())
    assert not torch.equal(copies[0].token, model.token)


@pytest.mark.parametrize("is_cut_off", [False, True])
def test_after_training_a_model_can_be_moved_and_its_graph_changed(is_cut_off):
    model, graph = AugMAE(16, hidden_dim=8), pyg_graph()
    callbacks = [LambdaCallback(on_train_batch_end=lambda *_: 1 / 0)] * is_cut_off
    with suppress(ZeroDivisionError):
        trainer(1, *callbacks).fit(model, torch.utils.data.DataLoader([graph], batch_size=None))
    assert model.double()(graph).dtype == torch.float64
    before, graph.x = model.embed(graph), 2 * graph.x
    assert not torch.allclose(model.embed(graph), before)
