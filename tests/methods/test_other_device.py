"""A step on a pretended second device, which shows mixed devices and waits without a GPU."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from lightning.pytorch.strategies import SingleDeviceStrategy

from aug_mae import AugMAE, AugMAEError, compat, devices
from aug_mae.cutting import Cutter
from aug_mae.data.clusters import ClusterBatches, partition
from aug_mae.data.pyg import from_pyg
from aug_mae.data.sampler import SampledBatches
from aug_mae.features.sources import spectral, walk
from aug_mae.methods import GCC, by_layer, padding
from aug_mae.methods.trainers import adapt_trainer
from aug_mae.ops.sparse import SparseMatrix
from aug_mae.seeding import seeded
from support import assert_same_with_gradients, awkward_data, community_graph
from support.baselines import model_and_batch
from support.devices import DEVICE, SecondDevice, without_autocast_and_sparse_at_any_size


@pytest.fixture(autouse=True)
def pretending(monkeypatch):
    without_autocast_and_sparse_at_any_size(monkeypatch)


DEFAULT = {"encoder": "hops", "decoder": "linear", "distance": "squared", "visible_weight": 1.0}
DEFAULT |= {"rebuild_apart": True, "adversarial": False, "uniformity_weight": 0.0}


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(
    ("options", "most_waits"),
    [
        ({"encoder": "gat"}, 5),
        ({"encoder": "gcn", "drop_edge_rate": 0.2}, 5),
        ({"encoder": "gcn", "drop_edge_rate": 0.2, "fixed_biases": True}, 5),
        ({"encoder": "gin"}, 3),
        (DEFAULT, 0),
        (DEFAULT | {"embedding_dim": 4, "narrowing": "principal"}, 0),
    ],
)
def test_a_step_mixes_no_devices_and_seldom_waits(options, most_waits, sparse):
    model = AugMAE(40, hidden_dim=8, **options)
    with SecondDevice() as device:
        graph = model.to(DEVICE).prepare(awkward_data(sparse))
        for _ in range(2):  # The first also sorts the edges.
            device.waits = 0
            (loss := model.autoencoder_terms(graph)["train/loss"]).backward()
    assert loss.real_data.isfinite()
    assert device.waits <= (most_waits or sparse)


@pytest.mark.parametrize("sparse", [False, True])
def test_smoothing_over_lookalikes_mixes_no_devices(sparse):
    model = AugMAE(40, hidden_dim=8, smoothing_steps=2, smoothing_lookalikes=4).eval()
    expected = model.embed(awkward_data(sparse))
    with SecondDevice():
        z = model.to(DEVICE).embed(awkward_data(sparse))
    torch.testing.assert_close(z, expected)


def test_gcc_finds_its_eigenvectors_on_the_cpu(monkeypatch):
    (model, batch), eigh, devices = model_and_batch(GCC), torch.linalg.eigh, set()
    expected = model.embed(batch)
    monkeypatch.setattr(torch.linalg, "eigh", lambda m: devices.add(m.device.type) or eigh(m))
    with SecondDevice():
        z = model.to(DEVICE).embed(batch)
    torch.testing.assert_close(z, expected)
    assert devices == {"cpu"}


def test_the_pretended_device_notices_a_tensor_that_was_left_behind():
    with SecondDevice(), pytest.raises(AssertionError, match="add"):
        torch.ones(2, device=DEVICE) + torch.ones(2)


def test_a_product_s_gradient_is_the_same_in_pieces(monkeypatch):
    monkeypatch.setattr(compat, "MAX_KERNEL_ENTRIES", 7)
    matrix, dense = SparseMatrix.from_tensor(torch.randn(9, 6).relu()), torch.randn(6, 4)
    values = matrix.values.requires_grad_()
    assert_same_with_gradients(matrix @ dense, matrix.to_dense() @ dense, [values])


def test_a_mac_s_gpu_is_refused_with_the_fix():
    runner = SimpleNamespace(strategy=SingleDeviceStrategy("mps"))
    with pytest.raises(AugMAEError, match="accelerator='cpu'"):
        adapt_trainer(runner, AugMAE(4, hidden_dim=8))


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("options", [{}, {"encoder": "gin", "norm": "batch"}, DEFAULT])
def test_a_static_step_neither_waits_for_the_device_nor_copies_to_it(options, sparse):
    model = AugMAE(40, hidden_dim=8, drop_edge_rate=0.2, replace_rate=0.1, **options)
    with SecondDevice() as device:
        graph = model.to(DEVICE).prepare(padding.flagged(awkward_data(sparse)))
        device.waits = device.copies = 0
        for loss in (model.loss, *[model.generator_loss] * (model.generator is not None)):
            loss(graph).backward()
    assert device.waits == device.copies == 0


def collection():
    return from_pyg([awkward_data(nodes=10 + seed, seed=seed) for seed in range(6)], "graph", 0)


CUTTERS = {
    "graphs": lambda device: Cutter(collection(), device).graphs,
    "samples": lambda device: SampledBatches(community_graph(), [3, 2], device),
    "clusters": lambda device: ClusterBatches(
        graph := community_graph(), partition(graph.adjacency, 6), device
    ),
}


@pytest.mark.parametrize(("kind", "most_waits"), [("graphs", 0), ("clusters", 2), ("samples", 10)])
def test_batches_are_cut_on_the_device_as_on_the_cpu(kind, most_waits):
    chosen = np.array([4, 1, 2])
    with seeded(0):
        expected = CUTTERS[kind](devices.CPU)(chosen).to_dict()
    with SecondDevice() as device:
        cut = CUTTERS[kind](DEVICE)
        with seeded(0):
            device.waits = 0
            batch = cut(chosen)
            AugMAE(batch.x.shape[1], hidden_dim=8).to(DEVICE).prepare(
                padding.padded(batch, DEVICE, pooled=kind == "graphs")
            )
    assert device.waits <= most_waits
    assert batch.x.device == batch.edge_index.device == DEVICE
    found = {name: getattr(value, "real_data", value) for name, value in batch}
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize(
    "embed",
    [
        lambda adjacency: spectral.embedding(adjacency, 4),
        lambda adjacency: walk.embedding(adjacency, np.arange(600), 8, 10),
    ],
)
def test_the_spectral_block_is_built_on_the_device(monkeypatch, embed):
    adjacency = community_graph(600).adjacency
    expected = embed(adjacency)
    monkeypatch.setattr(devices, "MIN_ROWS", 0)
    with devices.building_inputs_on(DEVICE), SecondDevice() as device:
        found = embed(adjacency)
    assert device.copies
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_large_graph_that_fits_is_embedded_and_smoothed_on_the_device(monkeypatch):
    model, data = AugMAE(16, hidden_dim=8, smoothing_steps=2, **DEFAULT), community_graph()
    expected = model.embed(data)
    monkeypatch.setattr(by_layer, "BLOCK_VALUES", 0)
    with SecondDevice() as device:
        model.to(DEVICE)
        device.copies = 0
        torch.testing.assert_close(model.embed(data), expected)
    assert device.copies <= 3  # The features and the edges, and no block of rows.
