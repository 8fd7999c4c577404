"""Time and peak memory of the published recipes, against the stock-PyG baseline.

Each measurement has a fresh process. The two sides take turns, and the medians are compared.
"""

import argparse
import statistics
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback, Trainer, seed_everything
from lightning.pytorch.cli import instantiate_class
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.svm import SVC
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader

from aug_mae import AlphaSchedule, AugMAE, recipes
from aug_mae.cutting import Cutter
from aug_mae.evaluation import svm
from aug_mae.inference.embedding import embed_graph
from aug_mae.run.metrics_file import MetricsFile
from benchmarks.measuring import (
    DEVICE,
    bare_trainer,
    in_fresh_process,
    machine,
    peak_bytes,
    wait_for_device,
)
from benchmarks.speed.stock_pyg import StockAugMAE

# Timed epochs after one of warm-up: the baseline's, and ours.
EPOCHS = {"cora": (4, 24), "citeseer": (3, 24), "imdb-binary": (1, 2), "proteins": (1, 1)}
if DEVICE == "cuda":  # A step is far shorter there, so PubMed is within reach.
    EPOCHS |= dict.fromkeys(("cora", "citeseer", "pubmed"), (40, 40))
    EPOCHS["imdb-binary"] = (3, 10)
STEPS: dict[str, dict[str, bool]] = {
    "default": {},
    "dynamic": {"static_shapes": False},
    "static": {"static_shapes": True},
    "replay": {"replay": True},
    "compiled": {"compile_step": True, "replay": DEVICE == "cuda"},
}


class EpochClock(Callback):
    """Ticks once an epoch, so an interval holds all that the Trainer does in one."""

    def __init__(self, epochs: int) -> None:
        self.epochs, self.ticks = epochs, []

    def on_train_epoch_end(self, trainer: Trainer, _: Any) -> None:
        wait_for_device()
        self.ticks.append(time.perf_counter())
        trainer.should_stop = len(self.ticks) > self.epochs


def load(name: str) -> tuple[dict[str, Any], Any]:
    seed_everything(0, verbose=False)
    recipe = recipes.read(recipes.find(name))
    return recipe, instantiate_class((), recipe["data"])


def warm_cache(name: str) -> int:
    return load(name)[1].num_features


def ours(name: str, step: str) -> tuple[float, int]:
    before = peak_bytes()
    recipe, data = load(name)
    model = AugMAE(data.num_features, **recipe["model"]["init_args"] | STEPS[step])
    clock = EpochClock(EPOCHS[name][1])
    with tempfile.TemporaryDirectory() as folder:
        logger = MetricsFile(Path(folder, "metrics.csv"))
        callbacks = AlphaSchedule(**recipe["alpha"]), clock
        trainer = bare_trainer(
            recipe["trainer"]["max_epochs"], *callbacks, logger=logger, log_every_n_steps=1
        )
        trainer.fit(model, data)
    return statistics.median(b - a for a, b in pairwise(clock.ticks)), peak_bytes() - before


def baseline(name: str) -> tuple[float, int]:
    before = peak_bytes()
    recipe, data = load(name)
    graph = data.graph

    def dense(part: Data) -> Data:
        return Data(part.x.to_dense(), part.edge_index.long())

    if graph.offsets is None:
        loader = [dense(graph.to_data()).to(DEVICE)]
    else:
        graphs = map(Cutter(graph).graphs, np.arange(graph.num_graphs)[:, None])
        loader = DataLoader([dense(g.to_data()) for g in graphs], data.batch_size, shuffle=True)
    model = StockAugMAE(data.num_features, recipe["model"]["init_args"]).to(DEVICE)
    ticks = []
    for _ in range(EPOCHS[name][0] + 1):
        for batch in loader:
            model.step(batch.to(DEVICE), recipe["alpha"]["start"])
        wait_for_device()
        ticks.append(time.perf_counter())
    return statistics.median(b - a for a, b in pairwise(ticks)), peak_bytes() - before


def compare_training(name: str, rounds: int, steps: list[str]) -> None:
    in_fresh_process(warm_cache, name)
    runs = [
        [in_fresh_process(baseline, name), *(in_fresh_process(ours, name, step) for step in steps)]
        for _ in range(rounds)
    ]
    (slow, large), *others = np.median(runs, axis=0)
    for step, (fast, small) in zip(steps, others, strict=True):
        print(
            f"| {name}, {step} | {slow:.4f} s | {fast:.4f} s | {slow / fast:.1f}x "
            f"| {large / 1e6:.0f} MB | {small / 1e6:.0f} MB | {small / large:.2f} |",
            flush=True,
        )


def compare_svm() -> None:
    recipe, data = load("imdb-binary")
    model = AugMAE(data.num_features, **recipe["model"]["init_args"])
    bare_trainer(1).fit(model, data)
    z, labels = embed_graph(model, data, data.graph).numpy(), data.graph.labels

    start = time.perf_counter()
    fast_score = svm.svm_test_accuracy(z, labels)
    middle = time.perf_counter()
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    search = GridSearchCV(SVC(), {"C": svm.PENALTIES})
    slow_score = cross_val_score(search, z, labels, cv=folds).mean()
    slow, fast = time.perf_counter() - middle, middle - start
    print(
        f"SVM on imdb-binary: GridSearchCV {slow:.1f} s, ours {fast:.1f} s, {slow / fast:.1f}x; "
        f"accuracy {slow_score:.4f} and {fast_score:.4f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*EPOCHS, "svm"], help="recipes, or svm")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=["default"])
    options = parser.parse_args()
    print(machine(), "" if torch.cuda.is_available() else "(no GPU)")
    print("| per epoch | stock PyG | ours | speed | stock PyG memory | ours | share |")
    print("|---|---|---|---|---|---|---|")
    for name in options.names:
        compare_svm() if name == "svm" else compare_training(name, options.rounds, options.steps)


if __name__ == "__main__":
    main()
