"""A researcher's own PyG data and modules."""

import contextlib
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from torch import nn
from torch_geometric.data import Batch, Data
from torch_geometric.datasets import KarateClub
from torch_geometric.loader import DataLoader, RandomNodeLoader
from torch_geometric.nn import (
    GCN,
    AttentiveFP,
    GCNConv,
    GINEConv,
    GPSConv,
    GraphSAGE,
    Sequential,
    TransformerConv,
)

from aug_mae import (
    AugMAE,
    AugMAEError,
    GraphDataModule,
    GraphEmbedder,
    LinearProbe,
    NodeDataModule,
    methods,
)
from aug_mae.masking import Mask
from aug_mae.splits import TEST, TRAIN, VAL
from support import (
    QUICK,
    REPOSITORY,
    assert_identical,
    awkward_data,
    checkpoint,
    pyg_graph,
    results,
    trainer,
)

SAGE = {"in_channels": 64, "hidden_channels": 8, "num_layers": 2}
SAGE_OPTION = yaml.dump({"class_path": "torch_geometric.nn.GraphSAGE", "init_args": SAGE})


def molecules(count=24):
    """Rings that differ in their bonds alone."""
    ring = torch.stack([torch.arange(6), torch.arange(6).roll(1)])
    edges, bonds = torch.cat([ring, ring.flip(0)], 1), torch.eye(3)
    return [
        Data(torch.ones(6, 4), edges, bonds[i % 2].repeat(12, 1), y=torch.tensor([i % 2]))
        for i in range(count)
    ]


def gine(inputs, outputs):
    layer = GINEConv(nn.Sequential(nn.Linear(inputs, outputs), nn.Tanh()), edge_dim=3)
    return Sequential("x, edge_index, edge_attr", [(layer, "x, edge_index, edge_attr -> x")])


def test_a_data_keeps_its_features_edges_masks_and_labels_and_is_left_alone():
    data = pyg_graph()
    before, module = data.clone(), NodeDataModule(dataset=data)
    model, probe = AugMAE(16, hidden_dim=16, lr=0.01), LinearProbe()
    trainer(10, probe).fit(model, datamodule=module)
    assert probe.scores["test/accuracy"] > 0.9
    for code, mask in ((TRAIN, data.train_mask), (VAL, data.val_mask), (TEST, data.test_mask)):
        np.testing.assert_array_equal(module.graph.split == code, mask)
    torch.testing.assert_close(model.embed(module.graph), model.embed(data))
    assert_identical(data.to_dict(), before.to_dict())


def test_a_dataset_is_named_by_class_path(cli):
    dataset = "--data.dataset=torch_geometric.datasets.KarateClub"
    cli("fit", *QUICK, dataset, "--run_dir=run")
    cli("predict", "--ckpt_path=run/checkpoints/last.ckpt")
    model = AugMAE.load_from_checkpoint("run/checkpoints/last.ckpt", map_location="cpu")
    written = pd.read_csv("run/embeddings.csv", index_col=0)
    np.testing.assert_allclose(written, model.embed(KarateClub()[0]), atol=1e-5)
    Path("run/checkpoints/last.ckpt").rename("alone.ckpt")
    assert "KarateClub. Name it again" in cli.error("predict", "--ckpt_path=alone.ckpt")

    fake = {"num_graphs": 30, "avg_num_nodes": 8, "num_classes": 2, "task": "graph"}
    dataset = yaml.dump({"class_path": "torch_geometric.datasets.FakeDataset", "init_args": fake})
    options = ["--data=GraphDataModule", f"--data.dataset={dataset}", "--probe.baselines=false"]
    cli("fit", *QUICK[1:], *options, "--probe.score_test=false", "--run_dir=graphs")
    assert np.load("graphs/snapshot.npz")["embeddings"].shape == (30, 8)


@pytest.mark.parametrize(
    ("module", "dataset", "message"),
    [
        (NodeDataModule, molecules(), "use GraphDataModule"),
        (GraphDataModule, pyg_graph(), "NodeDataModule"),
        (GraphDataModule, [*molecules(2), Data(torch.ones(2, 5), torch.eye(2).long())], "same"),
        (NodeDataModule, [1, 2], "must be a PyG Data"),
    ],
)
def test_data_of_the_wrong_kind_is_named(module, dataset, message):
    with pytest.raises(AugMAEError, match=message):
        module(dataset=dataset).load()


def test_a_plain_loader_over_one_graph_gives_a_row_for_each_node():
    data = pyg_graph()
    data = Data(data.x, data.edge_index)
    model, loader, runner = AugMAE(16, hidden_dim=8), DataLoader([data]), trainer(2)
    assert len(trainer(1).predict(AugMAE(16, hidden_dim=8), loader)[0]) == 120
    runner.fit(model, loader)
    assert runner.callback_metrics["train/uniformity"] < -0.1
    torch.testing.assert_close(runner.predict(model, loader)[0], model.embed(data))
    runner.save_checkpoint("model.ckpt")
    assert len(AugMAE.load_from_checkpoint("model.ckpt").embed(next(iter(loader)))) == 120
    assert (
        len(AugMAE(16, hidden_dim=8, level="node").embed(Batch.from_data_list([data] * 2))) == 240
    )


@pytest.mark.parametrize("mode", ["full", "sampled"])
def test_each_network_may_be_a_pyg_module(mode):
    parts = {"encoder": GraphSAGE(-1, 16, 2), "decoder": GCN(16, 16, 1), "generator": GCN(16, 4, 1)}
    model = AugMAE(16, lr=0.01, drop_edge_rate=0.2, **parts)
    data = pyg_graph()
    probe = LinearProbe()
    before = {name: next(part.parameters()).clone() for name, part in parts.items()}
    trainer(10, probe).fit(model, datamodule=NodeDataModule(dataset=data, mode=mode))
    assert model.encoder is parts["encoder"]
    assert not any(next(part.parameters()).equal(before[name]) for name, part in parts.items())
    assert probe.scores["test/accuracy"] > 0.9
    torch.testing.assert_close(model.eval().encoder(data.x, data.edge_index), model.embed(data))


def test_the_loss_with_own_modules_equals_the_equations():
    data, hidden = awkward_data(sparse=True), torch.rand(30) < 0.5
    encoder, decoder = GraphSAGE(40, 8, 2), GCNConv(8, 40)
    model = AugMAE(40, encoder=encoder, decoder=decoder, sce_exponent=2).double()
    model.token.data.normal_()
    graph, mask = model.prepare(data), Mask(hidden.double())
    ours = model.reconstruction_loss(graph, mask, model.encode_masked(graph, mask))
    z = encoder(torch.where(hidden[:, None], model.token, data.x), data.edge_index)
    rebuilt = decoder((z @ model.bridge.weight) * ~hidden[:, None], data.edge_index)
    theirs = (1 - torch.cosine_similarity(rebuilt, data.x))[hidden].square().mean()
    torch.testing.assert_close(ours, theirs)


def test_edge_attributes_reach_a_module_and_stay_with_their_edges():
    parts = {"encoder": gine(4, 8), "decoder": gine(8, 4), "generator": gine(4, 2)}
    model, probe = AugMAE(4, drop_edge_rate=0.3, **parts), LinearProbe(baselines=False)
    trainer(1, probe).fit(model, datamodule=GraphDataModule(dataset=molecules(), batch_size=5))
    assert probe.scores["test/accuracy"] == 1

    class Witness(nn.Module):
        def forward(self, x, edge_index, edge_weight=None, edge_attr=None):
            if len(x) > 2:
                seen.append((x[edge_index[0], 0], x[edge_index[1], 0], edge_attr))
            return x

    seen, data = [], awkward_data()
    data.x, data.edge_attr = torch.arange(30.0)[:, None], data.edge_index.T.float()
    model = AugMAE(1, encoder=Witness(), mask_rate=0, drop_edge_rate=0.3, adversarial=False)
    module = NodeDataModule(dataset=data, mode="sampled", batch_size=10, fanouts=[2, 2])
    trainer(1).fit(model, datamodule=module)
    assert len(seen) == 3
    assert all(torch.stack([a, b], 1).equal(attributes) for a, b, attributes in seen)


@pytest.mark.parametrize("method", ["DGI", "GRACE", "BGRL", "CCASSG", "MaskGAE", "GraphMAE"])
def test_the_comparison_methods_take_a_module_too(method):
    encoder = GraphSAGE(16, 8, 2)
    before = encoder.convs[0].lin_l.weight.clone()
    trainer(1).fit(getattr(methods, method)(16, encoder=encoder), DataLoader([pyg_graph()]))
    assert not encoder.convs[0].lin_l.weight.equal(before)


def test_a_module_that_does_not_fit_is_named():
    with pytest.raises(AugMAEError, match=r"encoder must take .* 16 columns"):
        AugMAE(16, encoder=GraphSAGE(3, 8, 1))
    with pytest.raises(AugMAEError, match="decoder must give 16 columns, and gives 5"):
        AugMAE(16, hidden_dim=8, decoder=GCNConv(8, 5))


def test_a_checkpoint_with_an_own_module_loads_only_with_one_from_the_caller(cli):
    printed = cli("fit", *QUICK, f"--model.encoder={SAGE_OPTION}", "--run_dir=run")
    assert cli("test", "--ckpt_path=run/checkpoints/last.ckpt").splitlines()[-1] in printed
    weights = checkpoint("run")["state_dict"]
    Path("run/checkpoints/last.ckpt").rename("alone.ckpt")
    assert "is a GraphSAGE" in cli.error("test", "--ckpt_path=alone.ckpt")
    again = cli("test", "--ckpt_path=alone.ckpt", f"--model.encoder={SAGE_OPTION}")
    assert again.splitlines()[-1] in printed
    with pytest.raises(AugMAEError, match="pass it as `encoder`"):
        AugMAE.load_from_checkpoint("alone.ckpt")
    model = AugMAE.load_from_checkpoint("alone.ckpt", map_location="cpu", encoder=GraphSAGE(**SAGE))
    assert_identical(dict(model.state_dict()), dict(weights))


@pytest.mark.parametrize("value", ["planted.Net", {"class_path": "planted.Net"}])
def test_a_lone_checkpoint_imports_nothing_that_it_names(cli, value):
    Path("planted.py").write_text("open('imported', 'w').close()")
    cli("fit", *QUICK, "--run_dir=run")
    saved = checkpoint("run")
    saved["hyper_parameters"]["encoder"] = value
    saved["aug_mae"]["config"]["data"]["init_args"]["dataset"] = value
    torch.save(saved, "alone.ckpt")
    cli.error("test", "--ckpt_path=alone.ckpt")
    assert not Path("imported").exists()


def test_a_model_from_one_of_pygs_samplers_gives_a_row_for_each_node():
    data, model, runner = pyg_graph(), AugMAE(16, hidden_dim=8), trainer(1)
    runner.fit(model, RandomNodeLoader(data, num_parts=3))
    assert runner.predict(model, DataLoader([data]))[0].shape == (120, 8)


class AttendsWithinAGraph(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = GPSConv(16, GCNConv(16, 16), norm="graph_norm")

    def forward(self, x, edge_index, batch):
        return self.layer(x, edge_index, batch)


@pytest.mark.parametrize("build", [AttendsWithinAGraph, lambda: GCN(16, 8, 2, norm="graph_norm")])
def test_a_module_that_names_batch_keeps_the_graphs_apart(build):
    graphs = [pyg_graph(nodes=9, seed=seed) for seed in range(3)]
    model = AugMAE(16, encoder=build(), level="graph")
    trainer(1).fit(model, DataLoader(graphs, batch_size=3))
    alone = torch.stack([model.embed(graph).mean(0) for graph in graphs])
    torch.testing.assert_close(model.embed(Batch.from_data_list(graphs)), alone)
    by_node = torch.cat([model.embed(graph) for graph in graphs])
    torch.testing.assert_close(model.embed(NodeDataModule(dataset=graphs).graph), by_node)


def test_a_module_that_cannot_serve_is_refused_with_the_reason():
    with pytest.raises(AugMAEError, match="cached=False"):
        AugMAE(16, encoder=GCN(16, 8, 2, cached=True))
    with pytest.raises(AugMAEError, match="a row for each node"):
        AugMAE(16, encoder=AttentiveFP(16, 8, 8, edge_dim=3, num_layers=1, num_timesteps=1))
    with pytest.raises(AugMAEError, match="which has edge_attr of width 3"):
        AugMAE(4, encoder=TransformerConv(4, 8)).embed(molecules()[0])
    with pytest.raises(AugMAEError, match="which has no edge_attr"):
        AugMAE(16, encoder=GINEConv(nn.Linear(16, 8), edge_dim=3)).embed(pyg_graph())


def test_the_estimator_takes_a_module_and_leaves_it_untrained():
    data, encoder = pyg_graph(), GraphSAGE(-1, 8, 2)
    embedder = GraphEmbedder(epochs=2, model_options={"encoder": encoder}, device="cpu")
    z = embedder.fit_transform(data)
    assert z.shape == (120, 8)
    assert embedder.model_.encoder is not encoder
    embedder.save("model.ckpt")
    loaded = GraphEmbedder.load("model.ckpt", "cpu", encoder=GraphSAGE(-1, 8, 2))
    np.testing.assert_allclose(loaded.transform(data), z, atol=1e-5)


def test_the_docs_method_loads_from_the_current_folder(cli, monkeypatch):
    page = (REPOSITORY / "docs/extending.md").read_text(encoding="utf-8")
    (example,) = (b for b in page.split("```") if b.startswith("python") and "class Smooth" in b)
    Path("my_module.py").write_text(example.removeprefix("python"))
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path])
    options = ["--model=my_module.Smooth", "--model.hidden_dim=8", "--trainer.max_epochs=2"]
    cli("fit", "--config=digits", *options, "--probe.epochs=2", "--run_dir=run")
    assert checkpoint("run")["aug_mae"]["method"] == "Smooth"
    assert "test/accuracy" in results("run")


@pytest.mark.parametrize("layer_type", ["gat", "gcn", "gin", "mlp"])
def test_a_built_in_encoder_is_a_plain_module_that_exports_for_any_size(layer_type):
    options = {"encoder": layer_type, "hidden_dim": 8, "norm": "batch", "residual": True}
    model = AugMAE(40, **options).double().eval()
    data = awkward_data()
    other = awkward_data(True, 50)
    torch.testing.assert_close(model.encoder(data.x, data.edge_index), model.embed(data))
    shapes = ({0: torch.export.Dim.AUTO}, {1: torch.export.Dim.AUTO})
    program = torch.export.export(model.encoder, (data.x, data.edge_index), dynamic_shapes=shapes)
    torch.testing.assert_close(program.module()(other.x, other.edge_index), model.embed(other))


@pytest.mark.parametrize(
    ("section", "spec"),
    [
        ("data", {"class_path": "NodeDataModule", "init_args": {"dataset": "bait.Bait"}}),
        ("data", {"class_path": "NodeDataModule", "init_args": {"dataset.class_path": "bait.B"}}),
        ("lr_scheduler", {"class_path": "CyclicLR", "init_args": {"scale_fn": "bait.run"}}),
        ("optimizer", {"class_path": "bait.Bait"}),
    ],
)
def test_no_option_of_a_lone_checkpoint_imports_anything(cli, section, spec):
    cli("fit", *QUICK, "--trainer.max_epochs=1", "--run_dir=run")
    Path("bait.py").write_text("open('imported', 'w').close()")
    saved = torch.load("run/checkpoints/last.ckpt")
    saved["aug_mae"]["config"][section] = spec
    torch.save(saved, "alone.ckpt")
    with contextlib.suppress(SystemExit):
        cli("predict", "--ckpt_path=alone.ckpt")
    assert not Path("imported").exists()
