"""Small graphs and short runs that many tests share."""

import json
from pathlib import Path

import numpy as np
import torch
from lightning.pytorch import Trainer
from torch_geometric.data import Data

from aug_mae.data.base_module import MemoryDataModule
from aug_mae.graph import Graph, build_adjacency
from aug_mae.splits import stratified_split

REPOSITORY = Path(__file__).parents[2]
INPUTS = REPOSITORY / "tests/inputs"
EXAMPLES = REPOSITORY / "examples"

SMALL_MODEL = ["--model.hidden_dim=8", "--model.generator_dim=8", "--probe.epochs=3"]
QUICK = ["--config=digits", *SMALL_MODEL, "--trainer.max_epochs=3"]


def awkward_data(sparse=False, nodes=30, features=40, seed=0):
    """Directed, with repeated edges, self-loops, isolated nodes and an all-zero feature row."""
    generator = torch.Generator().manual_seed(seed)
    edges = torch.randint(nodes - 3, (2, 3 * nodes), generator=generator)
    edges = torch.cat([edges, edges[:, :5], torch.tensor([[1, 2, 2], [1, 2, 2]])], dim=1)
    x = torch.randn(nodes, features, dtype=torch.float64, generator=generator)
    if sparse:
        x *= torch.rand(x.shape, generator=generator) < 0.07
    x[4] = 0
    return Data(x=x, edge_index=edges)


def community_edges(nodes, communities, degree=8, mixing=0.05, seed=0):
    """Node i is in community `i % communities`."""
    rng = np.random.default_rng(seed)
    sources = np.repeat(np.arange(nodes), degree // 2)
    inside = rng.integers(nodes // communities, size=len(sources)) * communities
    anywhere = rng.integers(nodes, size=len(sources))
    is_mixed = rng.random(len(sources)) < mixing
    return sources, np.where(is_mixed, anywhere, inside + sources % communities)


def community_graph(nodes=120, communities=3, features=16, noise=1.0, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.arange(nodes) % communities
    x = rng.normal(size=(communities, features))[labels] + rng.normal(0, noise, (nodes, features))
    edges = community_edges(nodes, communities, seed=seed)
    adjacency = build_adjacency(*edges, nodes, undirected=True)
    return Graph.from_arrays(
        x.astype(np.float32), adjacency, labels=labels, split=stratified_split(labels, 0)
    )


def pyg_graph(**options):
    """A `community_graph` as a user's own plain `Data`, with its edges in no order."""
    graph = community_graph(**options)
    edges = graph.edge_index[:, np.random.default_rng(0).permutation(graph.num_edges)]
    return Data(**graph.to_dict() | {"edge_index": edges})


def trainer(epochs, *callbacks, **options):
    quiet = dict.fromkeys(
        ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False
    )
    settings = {"accelerator": "cpu", "devices": 1, **quiet, **options}
    return Trainer(max_epochs=epochs, callbacks=list(callbacks), **settings)


def fit(model, graph, epochs, *callbacks, **data_options):
    """Returns the Trainer."""
    runner = trainer(epochs, *callbacks)
    runner.fit(model, datamodule=MemoryDataModule(graph, **data_options))
    return runner


def results(folder):
    return json.loads(Path(folder, "results.json").read_text())


def checkpoint(folder):
    return torch.load(Path(folder, "checkpoints/last.ckpt"), weights_only=True)


def assert_identical(first, second):
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def assert_same_with_gradients(ours, theirs, inputs):
    """Two results agree, and so do their gradients with respect to each of `inputs`."""
    torch.testing.assert_close(ours, theirs)
    direction = torch.randn_like(ours)
    gradients = [
        torch.autograd.grad(out, inputs, direction, retain_graph=True, materialize_grads=True)
        for out in (ours, theirs)
    ]
    torch.testing.assert_close(*gradients)
