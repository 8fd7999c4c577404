"""The step with static shapes, compiled and replayed, against the plain one."""

import copy
import functools

import numpy as np
import pandas as pd
import pytest
import torch
from lightning.pytorch.callbacks import EarlyStopping, LambdaCallback
from torch_geometric.data import Batch
from torch_geometric.nn import GraphSAGE

from aug_mae import AlphaSchedule, AugMAE, AugMAEError
from aug_mae.data.base_module import MemoryDataModule
from aug_mae.data.clusters import ClusterBatches, partition
from aug_mae.data.pyg import from_pyg
from aug_mae.data.sampler import SampledBatches
from aug_mae.devices import CPU
from aug_mae.masking import Mask
from aug_mae.methods import padding, replay
from aug_mae.ops import dense
from aug_mae.run.metrics_file import MetricsFile
from support import QUICK, awkward_data, checkpoint, community_graph, fit, trainer
from support.devices import RecordedGraphs, Recording
from support.runs import CLUSTERS, RESUME, assert_same_run, interrupt

DEFAULT = {"encoder": "hops", "decoder": "linear", "distance": "squared", "visible_weight": 1.0}
DEFAULT |= {"rebuild_apart": True, "joint_update": True, "generator": "gcn"}
MODELS = [
    {"encoder": "gat"},
    {"encoder": "gcn", "fixed_biases": True, "ratio_of": "mask", "distance": "squared"},
    {"encoder": "gin", "norm": "batch", "pooling": "max"},
    {"encoder": "gin", "norm": "layer", "residual": True},
    {"encoder": "gat", "decoder": "mlp", "norm": "batch", "pooling": "sqrt"},
    DEFAULT | {"embedding_dim": 4, "narrowing": "principal"},
]


def graphs():
    return [awkward_data(nodes=10 + 3 * (seed % 5), seed=seed) for seed in range(20)]


def batch_of(kind):
    graph = community_graph(features=40)
    if kind == "clusters":
        return ClusterBatches(graph, partition(graph.adjacency, 6))(np.array([0, 3]))
    if kind == "sample":
        return SampledBatches(graph, [3, 3])(np.arange(10))
    return (
        Batch.from_data_list(graphs()[:4]) if kind == "graphs" else awkward_data(kind == "sparse")
    )


def static(batch):
    is_whole = padding.is_whole_graph(batch)
    return padding.flagged(batch) if is_whole else padding.padded(batch, CPU, "batch" in batch)


def with_fixed_draws(model):
    """Padding would shift the random numbers. The mask keeps its gradient."""
    hidden = (torch.rand(1000) < 0.5).double()

    def draw_mask(graph):
        adversarial = model.generator(graph)
        return Mask(hidden[: graph.num_nodes] + (adversarial - adversarial.detach())), adversarial

    model.draw_mask = draw_mask
    return model


@pytest.mark.parametrize("kind", ["dense", "sparse", "graphs", "clusters", "sample"])
@pytest.mark.parametrize("options", MODELS)
def test_losses_gradients_and_statistics_are_those_of_the_plain_step(options, kind):
    batch, found = batch_of(kind), []
    for given in (batch, static(batch)):
        torch.manual_seed(0)
        model = AugMAE(40, hidden_dim=8, dropout=0.0, attention_dropout=0.0, **options).double()
        graph = with_fixed_draws(model).prepare(given)
        terms = model.autoencoder_terms(graph) | {"generator": model.generator_loss(graph)}
        trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
        gradients = [
            torch.autograd.grad(terms[name], trained, materialize_grads=True)
            for name in ("train/loss", "generator")
        ]
        found.append([terms, gradients, list(model.buffers())])
    torch.testing.assert_close(*found)


@pytest.mark.parametrize("encoder", ["gat", "gcn", "gin", "hops"])
def test_an_edge_of_weight_zero_is_a_dropped_edge(encoder):
    data = awkward_data()
    data.edge_attr, data.edge_weight = torch.randn(data.num_edges, 2), torch.rand(data.num_edges)
    model = AugMAE(40, encoder=encoder, hidden_dim=8, edge_dim=2).eval()
    is_kept = torch.rand(999) < 0.6
    found = []
    for graph in map(model.prepare, (data, padding.padded(data, CPU, False))):
        edges = graph.adjacency.keep_edges(is_kept[graph.adjacency.origins], 0.6)
        found.append(model.encode(graph.features, edges)[:30])
    torch.testing.assert_close(*found)


def test_a_few_sizes_serve_all_batches_and_pad_by_at_most_a_half():
    sizes = np.arange(64, 10_000)
    classes = np.array([padding.size_class(int(size)) for size in sizes])
    assert (sizes <= classes).all()
    assert (classes < 1.5 * sizes).all()
    assert len(set(classes)) == 16


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    monkeypatch.setattr(dense, "has_own_kernels", lambda _: False)
    monkeypatch.setattr(replay, "CudaGraphs", RecordedGraphs)


def data_of(kind):
    if kind == "graphs":
        return MemoryDataModule(from_pyg(graphs(), "graph", 0), batch_size=4)
    return MemoryDataModule(community_graph(features=40), mode=kind)


@pytest.mark.usefixtures("as_on_a_gpu")
@pytest.mark.parametrize("kind", ["full", "graphs"])
@pytest.mark.parametrize("options", [MODELS[0], MODELS[2], DEFAULT])
def test_steps_repeat_their_operations_and_the_trainer_never_waits(options, kind, tmp_path):
    recording, starts = Recording(), []

    def note(trainer, *_):
        starts.append(len(recording.calls))

    watcher = LambdaCallback(on_train_batch_start=note, on_train_batch_end=note)
    runner = trainer(4, AlphaSchedule(), watcher, logger=MetricsFile(tmp_path / "m.csv"))
    more = {"drop_edge_rate": 0.2, "replace_rate": 0.1, "gradient_clip": 1.0, "static_shapes": True}
    with recording:
        runner.fit(AugMAE(40, hidden_dim=8, **options, **more), datamodule=data_of(kind))
    recording.calls = recording.calls[: starts[-1]]
    shapes = recording.shapes
    steps = [shapes[a:b] for a, b in zip(starts[2::2], starts[3::2], strict=True)]
    del recording.calls[: starts[2]]
    assert not recording.waiting

    def after_padding(step):
        """Without the sums of the log, which start anew in each epoch."""
        first = [function for function, _ in step].index(torch.ops.aten.sort.stable)
        return tuple((function, *own) for function, own in step[first:] if any(own))

    assert len(set(map(after_padding, steps))) <= (1 if kind == "full" else len(steps) / 4)
    last_steps = np.arange(1, 5) / 4 - 1 / runner.global_step
    np.testing.assert_allclose(pd.read_csv(tmp_path / "m.csv")["mask/alpha"], last_steps)


def trained(kind, options, tmp_path, *callbacks, **execution):
    torch.manual_seed(0)
    model = AugMAE(40, hidden_dim=8, drop_edge_rate=0.2, lr=0.01, **options, **execution)
    runner = trainer(5, AlphaSchedule(), *callbacks, logger=MetricsFile(tmp_path / "m.csv"))
    runner.fit(model, datamodule=data_of(kind))
    metrics = pd.read_csv(tmp_path / "m.csv")
    return model.state_dict(), {k: metrics[k].to_numpy("f4") for k in metrics}, runner.global_step


@pytest.mark.usefixtures("as_on_a_gpu")
@pytest.mark.parametrize("kind", ["full", "graphs", "clusters"])
@pytest.mark.parametrize("options", [MODELS[0], MODELS[-1]])
def test_a_replayed_run_follows_its_schedules_to_the_same_end(options, kind, tmp_path, monkeypatch):
    def change(trainer, model):
        model.mask_rate = 0.5 if trainer.current_epoch < 3 else 0.7

    changing, repeats, repeat = LambdaCallback(on_train_epoch_start=change), [], Recording.repeat
    monkeypatch.setattr(Recording, "repeat", lambda self: repeats.append(repeat(self)))
    expected = trained(kind, options, tmp_path, changing, static_shapes=True)
    found = trained(kind, options, tmp_path, changing, replay=True)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    assert len(repeats) >= 5


@pytest.mark.usefixtures("as_on_a_gpu")
def test_a_replay_that_misses_work_is_refused(monkeypatch):
    repeat = Recording.repeat

    def without_the_last_update(self):
        last = max(i for i, call in enumerate(self.calls) if "adam" in str(call[0]))
        del self.calls[last]
        repeat(self)

    monkeypatch.setattr(Recording, "repeat", without_the_last_update)
    with pytest.raises(AugMAEError, match="Turn off `replay`"):
        fit(AugMAE(16, hidden_dim=8, replay=True), community_graph(), 3)


@pytest.mark.usefixtures("as_on_a_gpu")
@pytest.mark.parametrize(
    "options", [[*QUICK, "--model.replay=true"], [*CLUSTERS, "--model.static_shapes=true"]]
)
def test_a_stopped_run_resumes_to_the_same_end(cli, options):
    options = [*options, "--trainer.max_epochs=5"]
    cli("fit", *options, "--run_dir=whole")
    interrupt(cli, *options, epoch=1)
    cli(*RESUME)
    assert_same_run("run", "whole")


@pytest.mark.usefixtures("as_on_a_gpu")
def test_a_replayed_run_resumes_without_replay(cli):
    interrupt(cli, *QUICK, "--model.replay=true", epoch=1)
    cli(*RESUME, "--model.replay=false")
    assert checkpoint("run")["global_step"] == 3


@pytest.mark.parametrize(("kind", "options"), [("full", MODELS[0]), ("graphs", MODELS[2])])
@pytest.mark.usefixtures("as_on_a_gpu")
@pytest.mark.slow
def test_torch_compile_takes_each_loss_whole(kind, options, tmp_path, monkeypatch):
    whole = functools.partial(torch.compile, backend="aot_eager", fullgraph=True)
    monkeypatch.setattr(torch, "compile", whole)
    monkeypatch.setattr(padding, "size_class", lambda _: 512)
    options = options | {"num_layers": 1}
    with torch._dynamo.config.patch(recompile_limit=2):
        found = trained(kind, options, tmp_path, compile_step=True)
    expected = trained(kind, options, tmp_path, static_shapes=True)
    torch.testing.assert_close(found[1]["train/loss"], expected[1]["train/loss"], atol=1e-3, rtol=0)


def test_a_deferred_log_serves_early_stopping_and_stops_at_a_loss_that_is_not_finite():
    model = AugMAE(16, hidden_dim=8, static_shapes=True)
    stopping = EarlyStopping("train/loss", min_delta=9, patience=2, check_on_train_epoch_end=True)
    assert fit(copy.deepcopy(model), community_graph(), 9, stopping).current_epoch == 3

    def spoil(trainer, model):
        model.token.data[0, 0] = torch.nan if trainer.current_epoch >= 2 else 0

    with pytest.raises(AugMAEError, match="finite in epoch 2"):
        fit(model, community_graph(), 5, LambdaCallback(on_train_epoch_start=spoil))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"static_shapes": True, "encoder": GraphSAGE(16, 8, 1)}, "your own module"),
        ({"static_shapes": False, "replay": True}, "need static shapes"),
        ({"replay": True}, "needs a GPU"),
    ],
)
def test_what_cannot_work_is_refused(options, message):
    with pytest.raises(AugMAEError, match=message):
        fit(AugMAE(16, hidden_dim=8, **options), community_graph(), 1)
