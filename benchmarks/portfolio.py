"""The default recipes against the best cheap reference, on graphs of many kinds.

Five stratified 20/20/60 splits and the fair probe. Each result is appended to the records as it
finishes, and a second call does only what is missing. `--validate` is for trying settings: it never
scores the test split, and leaves out the graphs that are held back.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

from as_files import write_files
from aug_mae import AugMAE, FileDataModule, GraphDataModule, NodeDataModule, recipes
from aug_mae.benchmark.records import hardware
from aug_mae.data.base_module import MemoryDataModule
from aug_mae.data.datasets.raw import data_root
from aug_mae.evaluation.metrics import Metric
from aug_mae.features.encoding import encode
from aug_mae.graph import Graph
from aug_mae.inference.fair_scoring import FairScorer
from aug_mae.inference.untrained import untrained_embeddings
from aug_mae.ingest.raw_graph import RawGraph
from aug_mae.run.config import configure
from aug_mae.run.training import Run, quieten_lightning, train
from aug_mae.splits import stratified_split
from aug_mae.summary import with_source
from search import FIRST_SEED, LOG
from with_labels import scores_with_labels

RECORDS = Path(__file__).parent / "portfolio.jsonl"
KINDS = {
    "Citations": ["cora_ml", "cora", "pubmed"],
    "Social and shopping, with features": ["blogcatalog", "photo", "facebook"],
    "Neighbours differ": ["wisconsin", "actor", "chameleon_filtered"],
    "Few columns": ["minesweeper"],
    "No features": ["lastfm", "polblogs", "usa_airports"],
    "Collections": ["MUTAG", "PROTEINS", "Mutagenicity", "IMDB-BINARY"],
}
NAMES = [name for names in KINDS.values() for name in names]
HELD_BACK = ("polblogs", "facebook", "IMDB-BINARY")
FURTHER_COLLECTIONS = ["IMDB-MULTI", "COLLAB", "REDDIT-BINARY"]  # In no target and no average.
ARMS = {
    "default": {},
    "generator": {"model.adversarial": True},
    "recent error": {"model": "error_masks.ErrorMasks"},
    "regulariser": {"model.uniformity_weight": 0.1},
    "clusters": {"mode": "clusters"},
    "fine-tuned": {},
}
DIMS = (64, 16)
for dim in DIMS:
    ARMS[f"dim-{dim}"] = {"model.embedding_dim": dim}
    ARMS[f"learned-{dim}"] = {"model.embedding_dim": dim, "model.narrowing": "learned"}


def is_collection(name: str) -> bool:
    return name in KINDS["Collections"] + FURTHER_COLLECTIONS


def metric_of(name: str) -> str:
    return "roc_auc" if name == "minesweeper" else "accuracy"


def load(name: str, enrich: bool = True) -> MemoryDataModule:
    """As `aug-mae embed` or GraphEmbedder would encode it."""
    if name == "facebook" or (folder := data_root(None) / "portfolio" / name).is_dir():
        if name == "facebook":
            files = write_files(name, None)
        else:
            files = {part: folder / f"{part}.csv" for part in ("edges", "nodes")} | {
                "label": "label"
            }
            files["features"] = next(folder.glob("features.npz"), None)
        return FileDataModule(**files, enrich=enrich, mode="full")
    graph = (GraphDataModule if is_collection(name) else NodeDataModule)(name).graph
    has_only_degrees = name in ("IMDB-BINARY", *FURTHER_COLLECTIONS)
    features = None if has_only_degrees else graph.features
    features = (features > 0).astype(np.float32) if name == "cora" else features
    nodes = np.arange(graph.num_nodes)
    raw = RawGraph(
        *graph.edge_index.numpy(),
        nodes,
        np.arange(graph.num_examples),
        matrix=features,
        offsets=graph.offsets,
        labels=graph.labels,
    )
    encoded, schema = encode(raw, None, enrich=enrich)
    return MemoryDataModule(encoded, schema)


def run(name: str, data: Any, changes: dict[str, Any], seed: int) -> tuple[Run, float]:
    recipe = recipes.embedding_recipe(is_collection(name), None)
    batching = recipe.pop("data")["init_args"] | {"mode": changes.get("mode", "full")}
    del batching["enrich"]
    del recipe["probe"]
    quiet = {"seed_everything": seed, "geometry.every_n_epochs": 0}
    words = [f"--{key}={value}" for key, value in (changes | quiet).items() if key != "mode"]
    unlabelled = MemoryDataModule(data.graph.to_data(), data.schema, seed=seed, **batching)
    start = time.process_time()
    done = train(
        configure(recipe, *words, "--trainer.enable_progress_bar=false"), unlabelled, record=False
    )
    return done, time.process_time() - start


def scorer_of(name: str, graph: Graph, parts: tuple[str, ...]) -> FairScorer:
    splits = [stratified_split(graph.labels, seed, 0.2, 0.2) for seed in range(5)]
    return FairScorer(graph, splits, parts, Metric(metric_of(name)))


def read_records() -> list[dict[str, Any]]:
    return list(map(json.loads, RECORDS.read_text().splitlines())) if RECORDS.exists() else []


def append(path: Path, record: dict[str, Any]) -> None:
    with path.open("a") as file:
        print(json.dumps(record), file=file)


def scores_of(
    arm: str, trained: Run, seconds: float, scorer: FairScorer, seed: int
) -> dict[str, float]:
    torch.manual_seed(seed)  # As `train` does, so these are that run's starting weights.
    untrained = AugMAE(**trained.model.hparams)
    if arm == "fine-tuned":
        from_scratch = with_source("scratch", scores_with_labels(untrained, scorer, seed))
        return scores_with_labels(trained.model, scorer, seed) | from_scratch
    scores = scorer(trained.embeddings()) | {"train/seconds": round(seconds, 1)}
    if arm == "default":
        scores |= with_source("untrained", scorer(untrained_embeddings(untrained, trained.data)))
    return scores


def measure(name: str, arms: list[str], seeds: int) -> None:
    done = {(r["arm"], r["seed"]) for r in read_records() if r["graph"] == name}
    if is_collection(name):  # Their recipe has the learned map already.
        arms = [arm for arm in arms if not arm.startswith("learned")]
    wanted = [("references", 0), *((arm, seed) for arm in arms for seed in range(seeds))]
    if not (missing := [job for job in wanted if job not in done]):
        return
    data = load(name)
    scorer = scorer_of(name, data.graph, ("val", "test"))
    for arm, seed in missing:
        if arm == "references":
            scores = scorer.references()
        else:
            scores = scores_of(arm, *run(name, data, ARMS[arm], seed), scorer, seed)
        append(
            RECORDS,
            {"graph": name, "arm": arm, "seed": seed, "scores": scores, "hardware": hardware()},
        )
        print(name, arm, seed, flush=True)


def validate(name: str, settings: list[str]) -> None:
    data = load(name)
    scorer = scorer_of(name, data.graph, ("val",))
    for setting in settings:
        trained, seconds = run(name, data, dict(c.split("=") for c in setting.split()), FIRST_SEED)
        score = scorer(trained.embeddings())[f"val/{metric_of(name)}"]
        append(LOG, {"log": "portfolio", "files": name, "val": score, "settings": setting})
        print(f"{name} [{setting}] {100 * score:.1f} in {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=NAMES)
    parser.add_argument("--arms", nargs="+", default=["default"], choices=ARMS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--validate", nargs="+", metavar="'KEY=VALUE ...'")
    options = parser.parse_args()
    quieten_lightning()
    for graph in options.graphs:
        if options.validate is None:
            measure(graph, options.arms, options.seeds)
        elif graph not in HELD_BACK:
            validate(graph, options.validate)
