"""How much of the gap between Cora's two recipes comes from the public split's 140 labels.

The same embeddings are probed with other draws of 20 labels a class and of 500 validation nodes.
The public test nodes are never drawn, and "spare" is the rest. This chooses nothing.
"""

import argparse

import numpy as np
import torch

from aug_mae import recipes
from aug_mae.benchmark.tabulation import markdown
from aug_mae.evaluation.probe import ProbeSettings, linear_probe
from aug_mae.graph import Graph
from aug_mae.splits import NO_SPLIT, TEST, TRAIN, VAL
from benchmarks.paper.search import try_settings

RECIPES, DRAWS, FIRST_SEED = ("cora", "tuned/cora"), 30, 300


def redrawn(graph: Graph, seed: int) -> np.ndarray:
    split = graph.split.copy()
    free = np.random.default_rng(seed).permutation(np.flatnonzero(split != TEST))
    split[free] = NO_SPLIT
    for label in np.unique(graph.labels):
        split[free[graph.labels[free] == label][:20]] = TRAIN
    split[free[split[free] == NO_SPLIT][:500]] = VAL
    return split


def scores(recipe: str, seed: int) -> np.ndarray:
    """On the spare and the test nodes: a row for the public split, then one for each draw."""
    run = try_settings(recipes.find(recipe), [], seed)
    graph, z, rows = run.data.graph, torch.from_numpy(run.embeddings()), []
    for split in [graph.split, *(redrawn(graph, draw) for draw in range(DRAWS))]:
        train, val, *scored = (
            torch.from_numpy(np.flatnonzero(split == part)) for part in (TRAIN, VAL, NO_SPLIT, TEST)
        )
        probed = (linear_probe(z, graph.y, [train], val, part, ProbeSettings()) for part in scored)
        rows.append([100 * found["test/accuracy"] for found in probed])
    return np.array(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = range(FIRST_SEED, FIRST_SEED + parser.parse_args().seeds)
    found = {name: np.mean([scores(name, seed) for seed in seeds], axis=0) for name in RECIPES}
    found["lead"] = lead = found["tuned/cora"] - found["cora"]
    table = [[name, *(f"{v:.1f}" for v in (*s[0], *s[1:].mean(0)))] for name, s in found.items()]
    titles = [
        f"{labels}, {part} nodes" for labels in ("public", "drawn") for part in ("spare", "test")
    ]
    print(markdown(["labels", *titles], table))
    print(f"On the test nodes, the lead varies by {lead[1:, 1].std():.1f} between draws,", end=" ")
    print(f"and is positive in {(lead[1:, 1] > 0).sum()} of {DRAWS}.")
