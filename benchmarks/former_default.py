"""The time from files to embeddings by today's default and by that of release 0.1, in turns."""

import argparse
import time
from pathlib import Path
from typing import Any

from aug_mae import recipes
from aug_mae.data.base_module import MemoryDataModule
from aug_mae.run.config import configure
from aug_mae.run.training import quieten_lightning, train
from measuring import machine
from portfolio import is_collection, load


def former_recipe(level: str) -> dict[str, Any]:
    return recipes.read(Path(__file__).parent / f"former_recipes/{level}.yaml")


def seconds(name: str, recipe: dict[str, Any]) -> float:
    start = time.process_time()
    loaded = load(name, enrich=recipe.pop("data")["init_args"].get("enrich", False))
    quiet = ["--geometry.every_n_epochs=0", "--trainer.enable_progress_bar=false"]
    data = MemoryDataModule(loaded.graph.to_data(), loaded.schema)
    train(configure(recipe, *quiet), data, record=False).embeddings()
    return time.process_time() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "graphs", nargs="*", default=["cora_ml", "lastfm", "minesweeper", "PROTEINS"]
    )
    quieten_lightning()
    print(machine(), "| | release 0.1 | today | speed |", sep="\n")
    for graph in parser.parse_args().graphs:
        before = seconds(graph, former_recipe("graph" if is_collection(graph) else "node"))
        now = seconds(graph, recipes.embedding_recipe(is_collection(graph), None))
        print(f"| {graph} | {before:.0f} s | {now:.0f} s | {before / now:.1f}x |", flush=True)
