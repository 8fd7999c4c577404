"""An encoder gets the attributes that it names, also of a HeteroData, and integers stay codes."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric.data import Data, HeteroData
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GINConv, GPSConv, GraphSAGE, RGCNConv
from torch_geometric.transforms import AddRandomWalkPE

from aug_mae import AugMAE, AugMAEError, GraphDataModule, LinearProbe, NodeDataModule
from aug_mae.masking import Mask
from aug_mae.methods import GRACE
from support import pyg_graph, trainer


class GPS(nn.Module):
    def __init__(self, in_features):
        super().__init__()
        self.features, self.positions = nn.Linear(in_features, 8), nn.Linear(5, 8)
        self.layer = GPSConv(8, GINConv(nn.Linear(8, 8)), heads=2)

    def forward(self, x, edge_index, pe, batch):
        return self.layer(self.features(x) + self.positions(pe), edge_index, batch)


class RGCN(nn.Module):
    def __init__(self, in_features):
        super().__init__()
        self.layer = RGCNConv(in_features, 8, num_relations=2)

    def forward(self, x, edge_index, edge_type):
        return self.layer(x, edge_index, edge_type)


class Checking(nn.Linear):
    """Each attribute says which node, edge or graph it belongs to."""

    calls = 0

    def forward(self, x, edge_index, pos, edge_type, extent, batch, y=None, train_mask=None):
        if len(x) > 2:  # Not the trial.
            self.calls += 1
            assert torch.equal(edge_type, (pos[edge_index[0], 0] - pos[edge_index[1], 0]).long())
            assert torch.equal(extent[batch], pos[:, 1])
            assert y is train_mask is None
        return super().forward(x)


def marked(nodes):
    data = pyg_graph(nodes=nodes)
    data.pos = torch.stack([torch.arange(nodes), torch.full((nodes,), nodes)], dim=1).float()
    data.edge_type = data.edge_index[0] - data.edge_index[1]
    data.extent = torch.tensor([float(nodes)])
    return data


def graphs():
    return [
        Data(
            **marked(12 + 3 * i).to_dict()
            | {"y": torch.tensor([i % 2]), "train_mask": None, "val_mask": None, "test_mask": None}
        )
        for i in range(6)
    ]


@pytest.mark.parametrize("method", [AugMAE, GRACE])
@pytest.mark.parametrize("mode", ["full", "clusters", "sampled", "graphs", "loader"])
def test_attributes_follow_their_owners_through_every_kind_of_batch(mode, method):
    model = method(16, encoder=Checking(16, 8), drop_edge_rate=0.3)
    if mode in ("graphs", "loader"):
        data = (
            GraphDataModule(dataset=graphs(), batch_size=4)
            if mode == "graphs"
            else DataLoader(graphs(), 4)
        )
    else:
        data = NodeDataModule(dataset=marked(120), mode=mode, batch_size=40)
    trainer(1).fit(model, data)
    assert model.encoder.calls >= 2


def test_gps_reads_positional_encodings_and_a_missing_one_is_named():
    encoded = [AddRandomWalkPE(5, attr_name="pe")(graph) for graph in graphs()]
    model, data = AugMAE(16, encoder=GPS(16)), GraphDataModule(dataset=encoded)
    trainer(2).fit(model, data)
    batch = next(iter(DataLoader(encoded, 6)))
    nodes = model.encoder.eval()(batch.x, batch.edge_index, batch.pe, batch.batch)
    expected = torch.stack([own.mean(0) for own in nodes.split(batch.ptr.diff().tolist())])
    torch.testing.assert_close(model.embed(data.graph), expected, atol=1e-5, rtol=1e-4)
    with pytest.raises(AugMAEError, match="GPS takes pe, which the data does not have"):
        trainer(1).fit(model, GraphDataModule(dataset=graphs()))


def library():
    """A paper's topic shows only in the features of its authors."""
    data, papers = HeteroData(), torch.arange(90)
    data["author"].x = F.one_hot(torch.arange(30) % 3).float()
    data["paper"].num_nodes, data["paper"].y = 90, papers % 3
    data["author", "writes", "paper"].edge_index = torch.stack([papers % 30, papers])
    data["paper", "by", "author"].edge_index = torch.stack([papers, papers % 30])
    return data


@pytest.mark.parametrize("mode", ["full", "sampled"])
def test_rgcn_trains_on_a_hetero_data(mode):
    data = NodeDataModule(dataset=(hetero := library()), mode=mode)
    probe = LinearProbe(protocol="fair")
    trainer(3, probe).fit(AugMAE(data.num_features, encoder=RGCN(data.num_features)), data)
    assert probe.scores["test/accuracy"] == 1
    assert data.graph.labels.tolist() == [-1] * 30 + [0, 1, 2] * 30
    assert data.graph.examples().kinds[[29, 30]].tolist() == ["author", "paper"]
    assert hetero["author"].x.shape == (30, 3)
    hetero["author"].y = torch.arange(30) % 2
    with pytest.raises(AugMAEError, match="all have a y"):
        NodeDataModule(dataset=hetero).load()


def coded():
    data = pyg_graph()
    data.x = torch.stack([data.y, torch.arange(120) % 5], dim=1)
    return data


def test_codes_are_embedded_and_rebuilt_by_cross_entropy():
    data = coded()
    model = AugMAE(8, code_counts=[3, 5], encoder="mlp", num_layers=1, hidden_dim=4).eval()
    layer, graph = model.encoder.layers[0], model.prepare(data)
    embedded = F.embedding(data.x + torch.tensor([0, 3]), layer.weight).sum(1)
    torch.testing.assert_close(model.embed(data), layer.finish(embedded + layer.bias))

    mask = Mask((torch.arange(120) % 2).float())
    z, hidden = model.encode_masked(graph, mask), torch.arange(1, 120, 2)
    assert len(z[hidden].unique(dim=0)) == 1  # The token.
    logits = model.decode(graph, mask, z, hidden).to_dense().split([3, 5], 1)
    expected = sum(map(F.cross_entropy, logits, data.x[hidden].T)) / 2
    torch.testing.assert_close(model.reconstruction_loss(graph, mask, z), expected)


@pytest.mark.parametrize("encoder", ["gcn", GraphSAGE(8, 16, 2)])
def test_a_data_module_finds_the_codes_and_the_checkpoint_keeps_them(encoder):
    data = NodeDataModule(dataset=coded())
    model = AugMAE(data.num_features, encoder=encoder, hidden_dim=16, lr=0.03)
    (runner := trainer(20)).fit(model, data)
    runner.save_checkpoint("model.ckpt")
    again = AugMAE.load_from_checkpoint("model.ckpt", encoder=encoder)
    assert again.code_counts == [3, 5]
    torch.testing.assert_close(again.embed(coded()), model.embed(data.graph), atol=1e-5, rtol=1e-4)
    assert 0 < model.reconstruction_error(coded()).mean() < 1 - 15**-0.5  # Better than a guess.


def test_integers_are_never_taken_for_numbers_in_silence():
    with pytest.raises(AugMAEError, match=r"x\.float\(\)"):
        trainer(1).fit(AugMAE(2, hidden_dim=8), DataLoader([coded()]))
    with pytest.raises(AugMAEError, match="codes up to"):
        AugMAE(6, code_counts=[3, 3], hidden_dim=8).embed(coded())
    flags = coded()
    flags.x = flags.x % 2
    assert NodeDataModule(dataset=flags).num_features == 2
