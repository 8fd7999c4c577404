"""Try settings of a recipe on validation scores alone, and log every trial.

    python -m benchmarks.paper.search cora "model.lr=2e-3 trainer.max_epochs=90" model.mask_rate=0.7

The test split is never scored. Each line of the log holds the whole recipe as it was tried.
"""

import argparse
import json
import time
from itertools import product
from pathlib import Path

import numpy as np

from aug_mae import recipes
from aug_mae.data.base_module import MemoryDataModule
from aug_mae.errors import AugMAEError
from aug_mae.run.config import configure
from aug_mae.run.training import Run, quieten_lightning, train
from aug_mae.splits import NO_SPLIT, TEST

LOG = Path(__file__).parent / "searches.jsonl"
FIRST_SEED = 100  # Reported scores come from other seeds.


def spare_accuracy(run: Run) -> dict[str, float]:
    """On the labelled nodes that are in no part of the split, which outnumber the validation's."""
    graph = run.data.graph
    if graph.split is None or not (spare := (graph.split == NO_SPLIT) & (graph.labels >= 0)).any():
        return {}
    split = np.select([spare, graph.split == TEST], [TEST, NO_SPLIT], graph.split)
    data = MemoryDataModule(graph.with_split(split), seed=run.data.seed)
    scores = run.parts.probe.score(run.model, data, ("val", "test"), baselines=False)
    return {"spare/accuracy": scores["test/accuracy"]}


def try_settings(recipe: Path, changes: list[str], seed: int) -> Run:
    quieten_lightning()
    quiet = ["probe.score_test=false", "probe.baselines=false", "geometry.every_n_epochs=0"]
    quiet += ["trainer.enable_progress_bar=false", f"data.seed={seed}", f"seed_everything={seed}"]
    config = configure(recipes.read(recipe), *(f"--{change}" for change in changes + quiet))
    return train(config, record=False)


def spell_out(recipe: Path, changes: list[str]) -> str:
    tried = {name: str(value) for name, value in recipes.flatten(recipes.read(recipe)).items()}
    tried |= dict(change.split("=") for change in changes)
    return " ".join(f"{k}={v}" for k, v in tried.items() if "class_path" not in k)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("recipe")
    parser.add_argument("settings", nargs="+", help="each a list of KEY=VALUE, with spaces between")
    parser.add_argument("--common", default="", help="changes that all settings share")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--first_seed", type=int, default=FIRST_SEED)
    options = parser.parse_args()
    path = recipes.find(options.recipe)
    seeds = range(options.first_seed, options.first_seed + options.seeds)

    for setting, seed in product(options.settings, seeds):
        changes = [*options.common.split(), *setting.split()]
        try:
            start, run = time.process_time(), try_settings(path, changes, seed)
            scores = run.parts.probe.scores | {"seconds": round(time.process_time() - start)}
            scores |= spare_accuracy(run)
        except AugMAEError as error:
            scores = {"error": str(error)}
        line = {"log": options.recipe.replace("/", "-"), "seed": seed, **scores}
        with LOG.open("a") as file:
            print(json.dumps(line | {"settings": spell_out(path, changes)}), file=file)
        print(options.recipe, f"[{setting}]", *scores.values(), flush=True)


if __name__ == "__main__":
    main()
