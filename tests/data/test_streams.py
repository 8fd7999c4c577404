"""Lazy and iterable collections, and schedules that follow steps."""

import json
import math

import pandas as pd
import pytest
import torch
from lightning.pytorch.callbacks import LambdaCallback
from torch_geometric.datasets import FakeDataset

from aug_mae import AlphaSchedule, AugMAE, AugMAEError, FineTune, GraphDataModule, LinearProbe
from aug_mae.data import streams
from support import results, trainer
from support.processes import Forked, finish, free_port
from support.runs import RESUME, assert_same_run, interrupt
from support.streams import ALIVE, Iterated, Lazy, graph_at, places_in


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(streams, "MAX_SAMPLE", 40)
    monkeypatch.setattr(streams, "SHUFFLED_BATCHES", 2)


def small():
    return AugMAE(2, encoder="gin", hidden_dim=8, num_layers=1, pooling="sum")


def watching(seen, note):
    return LambdaCallback(on_train_batch_start=lambda *args: seen.append(note(*args[1:3])))


@pytest.mark.parametrize("kind", [Lazy, Iterated])
def test_every_graph_trains_and_is_embedded_while_few_are_held(kind):
    seen, probe, model = [], LinearProbe(protocol="fair"), small()
    data = GraphDataModule(dataset=kind(300), batch_size=20)
    watcher = watching(seen, lambda _, batch: (places_in(batch), len(ALIVE), batch.y))
    trainer(-1, watcher, probe, max_steps=15).fit(model, data)
    places, held, labels = zip(*seen, strict=True)
    assert sorted(sum(places, [])) == list(range(300)) != sum(places, [])  # noqa: RUF017
    assert max(held) <= 80
    assert set(labels) == {None}
    assert probe.scores["test/accuracy"] > 0.9
    whole = GraphDataModule(dataset=list(map(graph_at, range(300)))).graph
    torch.testing.assert_close(torch.cat(trainer(1).predict(model, data)), model.embed(whole))


def test_a_transform_runs_at_each_read_also_in_memory():
    def jittered(data):
        data.x = data.x + torch.rand(1)
        return data

    seen, dataset = [], FakeDataset(8, 5, num_channels=2, transform=jittered)
    trainer(2, watching(seen, lambda _, batch: batch.x.sum())).fit(
        small(), GraphDataModule(dataset=dataset)
    )
    assert not torch.isclose(*seen)


def test_a_code_outside_the_sample_has_its_place():
    def coded(data):
        data.x = (1000 * data.x[:, :1]).round().long()
        return data

    assert GraphDataModule(dataset=Lazy(300, coded)).num_features == 300


@pytest.mark.parametrize("kind", [Lazy, Iterated])
def test_fine_tuning_learns_from_all_graphs_but_those_that_are_held_out(kind):
    seen, data = [], GraphDataModule(dataset=kind())
    watcher = watching(seen, lambda _, batch: torch.tensor(places_in(batch))[batch.train_mask])
    trainer(1, watcher, max_steps=50).fit(FineTune(small(), 2), data)
    held_out = set(data.graph.ids[~data.graph.train_mask.numpy()])
    assert set(torch.cat(seen).tolist()) == set(range(100)) - held_out != set(range(100))


def config(kind):
    data = {"class_path": "aug_mae.GraphDataModule", "init_args": {"batch_size": 16}}
    data["init_args"]["dataset"] = {"class_path": f"support.streams.{kind}"}
    model = ["--model.encoder=gin", "--model.hidden_dim=8", "--probe.baselines=false"]
    return [f"--data={json.dumps(data)}", *model, "--trainer.max_steps=10"]


@pytest.mark.parametrize("kind", ["Lazy", "Iterated"])
def test_a_stopped_stream_resumes_to_the_same_end(cli, kind):
    cli("fit", *config(kind), "--run_dir=whole")
    interrupt(cli, *config(kind), epoch=0, batch=3)
    cli(*RESUME)
    assert_same_run("run", "whole")
    cli("predict", *RESUME[3:], "--out=z.csv")
    assert pd.read_csv("z.csv")["id"].tolist() == list(range(100))


@pytest.mark.slow
def test_two_ranks_share_an_iterable():
    ddp = ["--trainer.accelerator=cpu", "--trainer.devices=2", "--trainer.strategy=ddp"]
    finish(
        Forked(
            "fit",
            *config("Iterated"),
            *ddp,
            "--run_dir=run",
            MASTER_PORT=free_port(),
        )
    )
    assert pd.read_csv("run/metrics.csv")["step"].tolist() == [3, 7, 9]
    assert "test/accuracy" in results("run")


@pytest.mark.parametrize(
    ("limits", "shares"),
    [
        ({"epochs": 2}, [step / 8 for step in range(8)]),
        ({"epochs": 100, "max_steps": 6}, [step / 6 for step in range(6)]),
        ({"epochs": 10}, [step // 4 / 10 for step in range(40)]),
    ],
)
def test_schedules_follow_steps_if_those_bound_the_run_or_epochs_are_few(limits, shares):
    seen, model = [], small()
    note = LambdaCallback(
        on_before_backward=lambda runner, *_: seen.append(
            (model.alpha, runner.optimizers[0].param_groups[0]["lr"])
        )
    )
    trainer(limits.pop("epochs"), AlphaSchedule(), note, **limits).fit(
        model, GraphDataModule(dataset=Lazy(), batch_size=25)
    )
    alphas, rates = zip(*seen[::2], strict=True)
    assert alphas == pytest.approx(shares)
    assert rates == pytest.approx([1e-3 * (1 + math.cos(math.pi * share)) / 2 for share in shares])


def test_a_stream_of_unknown_length_needs_max_steps():
    with pytest.raises(AugMAEError, match="max_steps"):
        trainer(1, AlphaSchedule()).fit(small(), GraphDataModule(dataset=Iterated()))
