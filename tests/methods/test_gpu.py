"""A real GPU against the CPU."""

import copy
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from lightning.pytorch.strategies import DDPStrategy
from torch_geometric.nn import GraphSAGE

from aug_mae import AlphaSchedule, AugMAE, GraphEmbedder, LinearProbe
from aug_mae.data.base_module import MemoryDataModule
from aug_mae.masking import Mask
from aug_mae.methods import by_layer
from aug_mae.nn.layerwise import layerwise_forward
from aug_mae.ops.sparse import Pattern, SparseMatrix
from aug_mae.seeding import seeded
from support import (
    EXAMPLES,
    QUICK,
    assert_identical,
    awkward_data,
    checkpoint,
    community_graph,
    miniatures,
    pyg_graph,
    results,
    trainer,
)
from support.baselines import GRAPH_METHODS, NODE_METHODS, loss_of, model_and_batch
from support.communities import FILES, hide_labels, write_communities
from support.processes import finish, free_port, launch
from support.runs import CLUSTERS, GRAPHS, RESUME, SAMPLED, assert_same_run, callback, interrupt

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture
def visible_devices():
    """In place of the fixture that hides the GPU from the other tests."""


@pytest.fixture(params=["small", "large"])
def either_size(request, monkeypatch):
    """Sends a small graph down the paths of a large one too."""
    if request.param == "large":
        monkeypatch.setattr("aug_mae.ops.rows.ALWAYS_DENSE_ON_GPU", 0)
        monkeypatch.setattr("aug_mae.ops.sparse.LARGE_SIDE", 0)


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("encoder", ["gat", "gcn", "gin", "hops"])
def test_loss_gradients_and_embeddings_equal_the_cpus(encoder, sparse):
    data, hidden = awkward_data(sparse), (torch.rand(30) < 0.5).double()
    on_cpu = AugMAE(40, encoder=encoder, hidden_dim=8, dropout=0.0, attention_dropout=0.0).double()
    found = []
    for model in (on_cpu, copy.deepcopy(on_cpu).cuda()):
        graph, mask = model.prepare(data), Mask(hidden.to(model.device, copy=True).requires_grad_())
        z = model.encode_masked(graph, mask)
        loss = model.reconstruction_loss(graph, mask, z) + model.uniformity_loss(graph, mask, z)
        inputs = [mask.values, *model.parameters()]
        gradients = torch.autograd.grad(loss, inputs, materialize_grads=True)
        in_blocks = layerwise_forward(
            model.encoder.eval(), data.x, data.edge_index, block_values=80
        )
        found.append([loss, *gradients, model.embed(data), in_blocks])
    torch.testing.assert_close(*found, check_device=False)


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize("mode", ["full", "sampled", "clusters"])
@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_training_learns(precision, mode):
    data, probe = MemoryDataModule(community_graph(300), mode=mode), LinearProbe()
    runner = trainer(30, probe, accelerator="cuda", precision=precision)
    runner.fit(AugMAE(16, hidden_dim=32, lr=0.01, drop_edge_rate=0.1), datamodule=data)
    assert probe.scores["test/accuracy"] > 0.9


@pytest.mark.parametrize("option", ["static_shapes", "compile_step", "replay"])
@pytest.mark.parametrize("mode", ["full", "clusters"])
def test_each_kind_of_static_step_learns(mode, option):
    data, probe = MemoryDataModule(community_graph(300), mode=mode), LinearProbe()
    model = AugMAE(16, hidden_dim=32, lr=0.01, drop_edge_rate=0.1, **{option: True})
    trainer(30, AlphaSchedule(), probe, accelerator="cuda").fit(model, datamodule=data)
    assert probe.scores["test/accuracy"] > 0.9


@pytest.mark.parametrize("recipe", [QUICK, GRAPHS, CLUSTERS])
def test_a_replayed_run_resumes_and_follows_the_plain_one(cli, recipe):
    miniatures.write(Path("data"), "MUTAG")
    options = [*recipe, "--trainer.accelerator=cuda", "--trainer.max_epochs=12"]
    cli("fit", *options, "--run_dir=plain")
    interrupt(cli, *options, "--model.replay=true", epoch=5)
    cli(*RESUME)
    columns = ["train/loss", "train/lr", "mask/alpha"]
    plain, replayed = (pd.read_csv(f"{run}/metrics.csv")[columns] for run in ("plain", "run"))
    np.testing.assert_allclose(replayed, plain, rtol=0.05, atol=1e-4)


@pytest.mark.parametrize("walk_from", [1, 10**6])
def test_the_spectral_block_spans_what_the_cpus_does(monkeypatch, walk_from):
    monkeypatch.setattr("aug_mae.features.defaults.WALK_MIN_NODES", walk_from)
    embedder = GraphEmbedder(epochs=1, device="cuda")
    z = embedder.fit_transform(pyg_graph())
    embedder.save("model.ckpt")
    on_cpu = GraphEmbedder.load("model.ckpt", device="cpu").transform(pyg_graph())
    assert np.corrcoef(z.ravel(), on_cpu.ravel())[0, 1] > 0.99


def test_a_gpus_checkpoint_scores_the_same_on_the_cpu(cli):
    cli("fit", *QUICK, "--trainer.accelerator=cuda", "--run_dir=run")
    printed = cli("test", "--ckpt_path=run/checkpoints/last.ckpt", "--trainer.accelerator=cpu")
    score = float(printed.splitlines()[-1].split()[2])
    assert score == pytest.approx(100 * results("run")["test/accuracy"], abs=1)


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
@pytest.mark.parametrize("method", [*NODE_METHODS, *GRAPH_METHODS])
def test_each_method_lowers_its_loss_and_embeds_as_on_the_cpu(method, precision):
    model, batch = model_and_batch(method)
    before = loss_of(model, batch)
    runner = trainer(30, accelerator="cuda", precision=precision)
    runner.fit(model, torch.utils.data.DataLoader([copy.copy(batch)], batch_size=None))
    assert loss_of(model.cpu(), batch) < before - 0.1
    torch.testing.assert_close(model.embed(batch), model.cuda().embed(batch), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_a_user_s_encoder_learns(precision):
    data, probe = MemoryDataModule(community_graph(300)), LinearProbe()
    runner = trainer(30, probe, accelerator="cuda", precision=precision)
    runner.fit(AugMAE(16, encoder=GraphSAGE(16, 32, 2), lr=0.01), datamodule=data)
    assert probe.scores["test/accuracy"] > 0.9


@pytest.mark.parametrize(("device", "dim"), [("cpu", None), ("cuda", None), ("cuda", 8)])
def test_an_embedder_gives_the_same_on_the_cpu_in_one_pass_or_in_blocks(monkeypatch, device, dim):
    embedder = GraphEmbedder(dim=dim, epochs=5, random_state=0)
    z = embedder.fit_transform(pyg_graph().to(device))
    assert embedder.model_.device.type == "cuda"
    embedder.save("model.ckpt")
    on_cpu = GraphEmbedder.load("model.ckpt", device="cpu")
    np.testing.assert_allclose(on_cpu.transform(pyg_graph()), z, atol=1e-4)
    monkeypatch.setattr(by_layer, "BLOCK_VALUES", 0)
    np.testing.assert_allclose(embedder.transform(pyg_graph()), z, atol=1e-4)


def test_files_are_embedded_answered_reported_and_fine_tuned_on(cli):
    hide_labels(nodes := write_communities(), "shade")
    answers = ["--predictions=p.csv", "--links=links.csv", "--similar=alike.csv", "--errors"]
    cli("embed", *FILES, "--label=y", "--run_dir=run", *answers)
    cli("report", "run")
    options = ["--trainer.max_epochs=30", "--predictions=tuned.csv"]
    cli("finetune", "--ckpt_path=run/checkpoints/last.ckpt", *options)
    for name in ("p.csv", "tuned.csv"):
        assert (pd.read_csv(name, index_col="id")["prediction"] == nodes["shade"]).mean() > 0.9


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize("recipe", [QUICK, GRAPHS, SAMPLED, CLUSTERS])
def test_a_deterministic_run_resumes_bit_identical(cli, recipe):
    miniatures.write(Path("data"), "MUTAG")
    options = [*recipe, "--trainer.accelerator=cuda", "--trainer.deterministic=true"]
    try:
        cli("fit", *options, "--run_dir=whole")
        interrupt(cli, *options, epoch=1)
        cli(*RESUME)
    finally:
        torch.use_deterministic_algorithms(False)
    assert_same_run("run", "whole")


class TwoRanksOnOneGPU(DDPStrategy):
    """NCCL refuses to share a device, and gloo does not."""

    def __init__(self):
        super().__init__(
            parallel_devices=[torch.device("cuda", 0)] * 2, process_group_backend="gloo"
        )


TWO_RANKS = {"class_path": "test_gpu.TwoRanksOnOneGPU"}


def test_two_ranks_each_embed_their_share_as_one_does(cli):
    settings = {"strategy": TWO_RANKS, "callbacks": [{"class_path": "interrupting.RecordShare"}]}
    Path("own.yaml").write_text(json.dumps({"trainer": settings}))
    files = ["--edges", EXAMPLES / "edges.csv", "--nodes", EXAMPLES / "nodes.csv"]
    options = ["--epochs=2", "--dim=4", "--config=own.yaml", "--run_dir=run", "--out=two.npz"]
    finish(launch("-m", "aug_mae", "embed", *files, *options))
    assert [torch.load(f"rank-{rank}.pt")["rows"] for rank in (0, 1)] == [15, 15]
    cli("embed", *files, "--checkpoint=run/checkpoints/last.ckpt", "--out=one.npz")
    one, two = (np.load(f"{name}.npz")["embeddings"] for name in ("one", "two"))
    np.testing.assert_allclose(two, one, atol=1e-4)


@pytest.mark.parametrize(("strategy", "steps"), [("ddp", 9), (json.dumps(TWO_RANKS), 6)])
def test_a_distributed_run_saves_on_a_signal_and_resumes(strategy, steps):
    miniatures.write(Path("data"), "MUTAG")
    options = [f"--trainer.strategy={strategy}", callback("SignalAt", epoch=1), "--run_dir=run"]
    finish(launch("-m", "aug_mae", "fit", *GRAPHS, *options, MASTER_PORT=free_port()), status=143)
    output = finish(launch("-m", "aug_mae", *RESUME, RESUMING="1", MASTER_PORT=free_port()))
    assert "val accuracy" in output
    assert checkpoint("run")["global_step"] == steps


@pytest.mark.parametrize("layer_type", ["gat", "hops"])
def test_an_encoder_exports_and_compiles(layer_type):
    encoder, data = AugMAE(16, encoder=layer_type, hidden_dim=16).encoder.eval(), pyg_graph()
    expected = encoder(data.x, data.edge_index)
    inputs = data.x.cuda(), data.edge_index.cuda()
    for module in (torch.export.export(encoder.cuda(), inputs).module(), torch.compile(encoder)):
        torch.testing.assert_close(module(*inputs).cpu(), expected, atol=1e-4, rtol=1e-4)


def test_a_seed_decides_the_draws_and_leaves_the_caller_s_alone():
    device, draws = torch.device("cuda", 0), []
    before = torch.cuda.get_rng_state(device)
    for position in (1, 1, 2):
        with seeded(position, device=device):
            draws.append(torch.rand(9, device=device).tolist())
    assert draws[0] == draws[1] != draws[2]
    assert_identical(torch.cuda.get_rng_state(device), before)


def test_a_full_gpu_ends_in_one_line(cli):
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-6)
    try:
        assert "Out of memory" in cli.error("fit", *QUICK, "--model.hidden_dim=4096")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def test_a_product_s_gradient_is_right_past_the_kernel_s_32_bit_count():
    if torch.cuda.mem_get_info()[0] < 2**33:
        pytest.skip("needs 8 GB of the GPU")
    height, length = 2**20 + 1, 64
    offsets = torch.arange(height + 1, device="cuda") * length
    columns = torch.randint(1000, (height * length,), device="cuda")
    values = torch.ones(len(columns), device="cuda", requires_grad=True)
    dense = torch.randn(1000, 4, device="cuda")
    (SparseMatrix(Pattern(offsets, columns, 1000), values) @ dense).sum().backward()
    torch.testing.assert_close(values.grad, dense.sum(1)[columns])
