"""The default recipe on real graphs: beside cheap references, and with parts changed or left out.

An arm is a name in `ARMS`, or changes such as "model.lr=0.01 without=spectral WALK_STEPS=20":
options of the recipe, blocks to leave out, and constants of `aug_mae.features.defaults`. An arm
that changes nothing on a graph is skipped there. Each result is appended to the records as it
finishes, and a second call does only what is missing. Only `--test` scores the test rows.
"""

import argparse
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml

from aug_mae import AugMAE, recipes
from aug_mae.data.base_module import MemoryDataModule
from aug_mae.features import defaults
from aug_mae.features.encoding import encode
from aug_mae.inference.fair_scoring import cheap_references
from aug_mae.inference.untrained import untrained_embeddings
from aug_mae.ingest.raw_graph import RawGraph
from aug_mae.options import EncodingOptions
from aug_mae.run.config import configure
from aug_mae.run.training import Run, quieten_lightning, train
from benchmarks.quality import graphs
from benchmarks.quality.arms import ARMS
from benchmarks.quality.protocols import PROTOCOLS, Protocols

RECORDS = Path(__file__).parent / "portfolio.jsonl"


def changes_of(arm: str) -> dict[str, str]:
    return dict(word.split("=") for word in ARMS.get(arm, arm).split())


@contextmanager
def constants(changes: dict[str, str]) -> Iterator[None]:
    before = {name: getattr(defaults, name) for name in changes if name.isupper()}
    vars(defaults).update(
        {name: json.loads(changes[name].replace("inf", "1e999")) for name in before}
    )
    try:
        yield
    finally:
        vars(defaults).update(before)


def encoded(name: str, raw: RawGraph, changes: dict[str, str]) -> MemoryDataModule:
    without = changes["without"].split(",") if "without" in changes else ()
    options = EncodingOptions(directed=name in graphs.DIRECTED, without=without)
    with constants(changes):
        return MemoryDataModule(*encode(raw, None, options, enrich=True))


def trained(name: str, data: MemoryDataModule, changes: dict[str, str], seed: int) -> Run:
    recipe = recipes.embedding_recipe("graph" if graphs.is_collection(name) else "node", None)
    batching = recipe.pop("data")["init_args"]
    batching |= {k[5:]: yaml.safe_load(v) for k, v in changes.items() if k.startswith("data.")}
    del batching["enrich"], recipe["probe"]
    options = {k: v for k, v in changes.items() if k.startswith(("model", "trainer.", "alpha."))}
    options |= {"seed_everything": seed, "geometry.every_n_epochs": 0}
    words = [f"--{key}={value}" for key, value in options.items()]
    unlabelled = MemoryDataModule(data.graph.to_data(), data.schema, seed=seed, **batching)
    config = configure(recipe, *words, "--trainer.enable_progress_bar=false")
    return train(config, unlabelled, record=False)


def scores_of(name: str, data: Any, arm: str, seed: int, protocols: Protocols) -> dict[str, Any]:
    if arm == "references":
        each = {own: protocols(z) for own, z in cheap_references(data.graph, protocols.rows)}
        best = {own: max(each, key=lambda k: each[k][f"val/{own}"]) for own in PROTOCOLS}
        scores = {key: each[best[key.partition("/")[2]]][key] for key in next(iter(each.values()))}
        return {"scores": scores, "chosen": best}
    start = time.process_time()
    if arm.startswith("untrained"):
        run = trained(name, data, changes_of(arm) | {"trainer.max_epochs": "1"}, seed)
        torch.manual_seed(seed)  # As `train` does, so these are that run's starting weights.
        z = untrained_embeddings(AugMAE(**run.model.hparams), run.data)
    else:
        z = trained(name, data, changes_of(arm), seed).embeddings()
    seconds = round(time.process_time() - start, 1)
    return {"scores": protocols(np.asarray(z)[protocols.rows]), "seconds": seconds}


def read_records(path: Path = RECORDS) -> list[dict[str, Any]]:
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


def is_same(first: MemoryDataModule, second: MemoryDataModule) -> bool:
    return first.model_options == second.model_options and first.graph.x.equal(second.graph.x)


def measure(name: str, options: argparse.Namespace) -> None:
    done = {
        (record["arm"], record["seed"])
        for record in read_records(options.out)
        if record["graph"] == name
        and (f"test/{PROTOCOLS[0]}" in record["scores"] or not options.test)
    }
    raw = default = None
    for arm in options.arms:
        seeds = [0] if arm == "references" else range(options.seeds)
        if not (seeds := [seed for seed in seeds if (arm, seed) not in done]):
            continue
        raw = raw or graphs.read(name)
        data = default = default or encoded(name, raw, {})
        changes = changes_of(arm)
        if of_inputs := [key for key in changes if key.isupper() or key == "without"]:
            data = encoded(name, raw, changes)
            if len(of_inputs) == len(changes) and is_same(data, default):
                continue
        for seed in seeds:
            found = scores_of(name, data, arm, seed, Protocols(data.graph, options.test))
            with options.out.open("a") as file:
                print(json.dumps({"graph": name, "arm": arm, "seed": seed} | found), file=file)
            print(
                name, arm, seed, *(found["scores"][f"val/{own}"] for own in PROTOCOLS), flush=True
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "graphs", nargs="*", default=["development"], help=f"or {list(graphs.GROUPS)}"
    )
    parser.add_argument("--arms", nargs="+", default=["default"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--test", action="store_true")
    parser.add_argument("--out", type=Path, default=RECORDS)
    arguments = parser.parse_args()
    names = [name for own in arguments.graphs for name in graphs.GROUPS.get(own, [own])]
    if not arguments.test and set(names) & set(graphs.SET_ASIDE):
        parser.error("The graphs that are set aside are scored only with --test.")
    quieten_lightning()
    for graph in names:
        measure(graph, arguments)
