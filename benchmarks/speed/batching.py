"""Nodes that count in the loss each second, for each way of batching a generated graph."""

import argparse
import statistics
import time
from itertools import pairwise
from typing import Any

import numpy as np
from lightning.pytorch import Callback

from aug_mae import AugMAE, recipes
from aug_mae.data.base_module import MemoryDataModule
from aug_mae.features.encoding import encode
from aug_mae.ingest.raw_graph import RawGraph
from benchmarks.measuring import DEVICE, bare_trainer, machine, wait_for_device
from benchmarks.speed.large_graph import FEATURES, generate_edges

STEPS = 40 if DEVICE == "cuda" else 7


class Counter(Callback):
    """Times whole steps, with the making of their batches. Can undo the trimming of samples."""

    def __init__(self, is_trimmed: bool) -> None:
        self.is_trimmed, self.ticks, self.nodes = is_trimmed, [], 0

    def on_train_batch_start(self, trainer: Any, model: Any, batch: Any, index: int) -> None:
        wait_for_device()
        self.ticks.append(time.perf_counter())
        self.nodes = batch.get("batch_size", batch.num_nodes)
        if not self.is_trimmed:
            del batch["hop_ends"]


def nodes_a_second(encoded: Any, options: dict[str, Any], mode: str, is_trimmed: bool) -> float:
    data, counter = MemoryDataModule(*encoded, mode=mode), Counter(is_trimmed)
    bare_trainer(STEPS, counter, max_steps=STEPS).fit(AugMAE(**options | data.model_options), data)
    return counter.nodes / statistics.median(b - a for a, b in pairwise(counter.ticks[1:]))


def main(nodes: int) -> None:
    ids, x = np.arange(nodes), np.random.default_rng(0).standard_normal((nodes, FEATURES), "f4")
    raw = RawGraph(*generate_edges(nodes)[:2], ids, ids, matrix=x)
    default = recipes.embedding_recipe("node", None)["model"]["init_args"]
    ways = [("full", True), ("clusters", True), ("sampled", True), ("sampled", False)]
    print(machine(), "| full | clusters | sampled | sampled, untrimmed |", sep="\n")
    encoded = encode(raw, None, enrich=True)
    rates = (f"{nodes_a_second(encoded, default, *way):,.0f}" for way in ways)
    print(f"| {' | '.join(rates)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=100_000)
    main(parser.parse_args().nodes)
