"""Time and peak memory on large generated graphs with skewed degrees, each in a fresh process."""

import argparse
import statistics
import time
from typing import Any

import numpy as np
from lightning.pytorch import Callback

from aug_mae import AugMAE, GraphDataModule, recipes
from aug_mae.data.base_module import MemoryDataModule
from aug_mae.evaluation.probe import ProbeSettings
from aug_mae.graph import Graph, build_adjacency
from aug_mae.inference.embedding import embed_graph
from aug_mae.inference.scoring import Scorer
from aug_mae.splits import stratified_split
from benchmarks.measuring import (
    bare_trainer,
    in_fresh_process,
    machine,
    peak_host_bytes,
    wait_for_device,
)

# Nodes, directed edges and features. Reddit's are those of the whole graph.
SIZES = {"reddit": (232_965, 114_615_892, 602), "ogbn-arxiv": (169_343, 2_315_598, 128)}
STEPS = 12


def generate(nodes: int, edges: int, features: int) -> Graph:
    """One end of each edge is drawn from a power law. The labels are the first features' signs."""
    rng = np.random.default_rng(0)
    hubs = rng.permutation(nodes).astype(np.int32)
    sources = hubs[(nodes * rng.random(edges // 2) ** 2.5).astype(np.int32)]
    targets = rng.integers(nodes, size=edges // 2, dtype=np.int32)
    adjacency = build_adjacency(sources, targets, nodes, undirected=True)
    x = rng.standard_normal((nodes, features), np.float32)
    labels = (x[:, :3] > 0) @ [1, 2, 4]
    return Graph.from_arrays(x, adjacency, labels=labels, split=stratified_split(labels, 0))


class StepClock(Callback):
    """The loader's time is what passes between one step's end and the next one's start."""

    def __init__(self) -> None:
        self.ticks: list[float] = []

    def on_train_batch_start(self, *_: Any) -> None:
        wait_for_device()
        self.ticks.append(time.perf_counter())

    on_train_batch_end = on_train_batch_start

    def medians(self) -> tuple[float, float]:
        intervals = np.diff(self.ticks)
        return statistics.median(intervals[1::2]), statistics.median(intervals[2::2])


def sampled_training(nodes: int, edges: int, embed: bool) -> str:
    graph, clock = generate(nodes, edges, 128), StepClock()
    data = MemoryDataModule(graph, mode="sampled", fanouts=[10, 10], batches_per_epoch=STEPS)
    model = AugMAE(128, hidden_dim=256, num_layers=2)
    runner = bare_trainer(1, clock)
    runner.fit(model, data)
    sampling, update = clock.medians()
    line = (
        f"{nodes:,} nodes, {graph.adjacency.nnz:,} edges, largest degree "
        f"{np.diff(graph.adjacency.indptr).max():,}: {sampling + update:.2f} s a batch, "
        f"{sampling / (sampling + update):.1%} of it sampling"
    )
    if embed:
        start = time.perf_counter()
        z = embed_graph(model.to(runner.strategy.root_device), data, graph)
        middle = time.perf_counter()
        Scorer(data, ("val", "test"), ProbeSettings(epochs=20), False, model.device)(z.numpy())
        line += f"; {len(z):,} nodes embedded in {middle - start:.0f} s"
        line += f", 20 probe epochs in {time.perf_counter() - middle:.0f} s"
    return f"{line}; peak {peak_host_bytes() / 1e9:.1f} GB"


def one_step(name: str) -> str:
    recipe, graph, clock = recipes.read(recipes.find(name)), generate(*SIZES[name]), StepClock()
    options = {k: v for k, v in recipe["data"]["init_args"].items() if k != "name"}
    data = MemoryDataModule(graph, **options)
    model = AugMAE(data.num_features, **recipe["model"]["init_args"])
    bare_trainer(1, clock, limit_train_batches=1).fit(model, data)
    return (
        f"{name} recipe, {data.mode}, {graph.num_nodes:,} nodes, {graph.adjacency.nnz:,} edges: "
        f"a step in {clock.ticks[1] - clock.ticks[0]:.1f} s; peak {peak_host_bytes() / 1e9:.1f} GB"
    )


def load_collab() -> str:
    start = time.perf_counter()
    graph = GraphDataModule("COLLAB").graph
    seconds, peak = time.perf_counter() - start, peak_host_bytes() / 1e9
    return f"COLLAB, {graph.adjacency.nnz:,} edges: loaded in {seconds:.0f} s; peak {peak:.2f} GB"


CASES = {
    "small": (sampled_training, 200_000, 5_000_000, False),
    "large": (sampled_training, 2_000_000, 50_000_000, True),
    "reddit": (one_step, "reddit"),
    "ogbn-arxiv": (one_step, "ogbn-arxiv"),
    "collab": (load_collab,),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    cases = parser.parse_args().cases
    print(machine(), "(peaks are of the whole process in host memory)")
    for case in cases:
        print(in_fresh_process(*CASES[case]), flush=True)
