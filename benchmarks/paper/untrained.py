"""Score the untrained control of the stored records again, which takes no training.

Only encoders with a BatchNorm are scored, since the others' control has nothing to settle.
"""

import json
from pathlib import Path
from typing import Any

from torch import nn

from aug_mae import recipes
from aug_mae.inference.scoring import Scorer
from aug_mae.inference.untrained import untrained_embeddings
from aug_mae.run.config import configure
from aug_mae.run.training import assemble, quieten_lightning
from aug_mae.storage.atomic import write_text
from aug_mae.summary import with_source

Record = dict[str, Any]


def of_recipe(record: Record) -> dict[str, float]:
    recipe = recipes.read(recipes.find(record["name"].partition(" (")[0]))
    changes = [f"--{change}" for change in record["changes"]]
    run = assemble(configure(recipe, *changes, f"--seed_everything={record['seed']}"))
    if not any(isinstance(part, nn.BatchNorm1d) for part in run.model.encoder.modules()):
        return {}
    run.data.seed, probe = record["seed"], run.parts.probe
    scorer = Scorer(run.data, ("val", "test"), probe.settings, False, run.model.device)
    return scorer(untrained_embeddings(run.model, run.data))


def score_again(path: Path) -> None:
    records = list(map(json.loads, path.read_text().splitlines()))
    for record in records:
        if "test/untrained_accuracy" not in (scores := record["scores"]):
            continue
        if found := of_recipe(record):
            print(record["name"], record["seed"], found, flush=True)
            scores |= with_source("untrained", found)
            write_text(path, "".join(f"{json.dumps(own)}\n" for own in records))


if __name__ == "__main__":
    quieten_lightning()
    for study in sorted((Path(__file__).parents[1] / "records").glob("*.jsonl")):
        score_again(study)
