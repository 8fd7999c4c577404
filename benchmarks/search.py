"""Try settings of a recipe on validation scores alone, and log every trial.

    python benchmarks/search.py cora "model.lr=0.002 trainer.max_epochs=300" "model.mask_rate=0.7"
    python benchmarks/search.py embed/node --files cora photo -- "" "model.hidden_dim=512"

The test split is never scored. Each line of the log holds the whole recipe as it was tried.
"""

import argparse
import json
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import torch

from as_files import write_files
from aug_mae import LinearProbe, recipes
from aug_mae.cli.lightning_cli import Program, run
from aug_mae.data.graph import NO_SPLIT, TRAIN, VAL
from aug_mae.errors import AugMAEError
from aug_mae.evaluation.probe import linear_probe

Scores = dict[str, float]

LOGS = Path(__file__).parent / "searches"
FIRST_SEED = 100  # Reported scores come from other seeds.
_KEPT = ("val/accuracy", "embed/uniformity", "mask/spread", "mask/hardness", "train/seconds")


def train(recipe: Path, changes: list[str], seed: int, files: str | None) -> tuple[Program, Scores]:
    with tempfile.TemporaryDirectory() as folder:
        data = write_files(files, Path(folder), for_search=True) if files else {}
        args = [f"--config={recipe}", *(f"--data.{name}={value}" for name, value in data.items())]
        args += [f"--{change}" for change in changes]
        args += [f"--seed_everything={seed}", f"--run_dir={folder}/run"]
        args += ["--probe.score_test=false", "--probe.baselines=false"]
        args += ["--geometry.every_n_epochs=1000000", "--trainer.enable_progress_bar=false"]
        program = run("fit", args)
        results = program.recorder.folder.read_results()
    return program, {name: round(results[name], 4) for name in _KEPT if name in results}


def wide_validation(program: Program, smoothing_steps: int) -> float:
    """The probe's score on every labelled node outside the training and test splits."""
    model, graph = program.model, program.datamodule.graph
    model.smoothing_steps = smoothing_steps  # Pretraining does not see it, so one run serves all.
    is_spare = np.isin(graph.split, (VAL, NO_SPLIT)) & (graph.labels >= 0)
    training, spare = (torch.tensor(r).nonzero()[:, 0] for r in (graph.split == TRAIN, is_spare))
    settings = next(c for c in program.trainer.callbacks if isinstance(c, LinearProbe)).settings
    z, labels = model.embed(graph.to_data()), torch.as_tensor(graph.labels)
    scores = linear_probe(z, labels, [training], spare, None, settings, seed=0, device=z.device)
    return round(scores["val/accuracy"], 4)


def spell_out(recipe: Path, changes: list[str]) -> str:
    tried = {name: str(value) for name, value in recipes.flatten(recipes.read(recipe)).items()}
    tried |= dict(change.split("=") for change in changes)
    return " ".join(f"{k}={v}" for k, v in tried.items() if "class_path" not in k)


def log_name(recipe: str) -> str:
    return f"{recipe.replace('/', '-')}.jsonl"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("recipe")
    parser.add_argument("settings", nargs="+", help="each a list of KEY=VALUE, with spaces between")
    parser.add_argument("--common", default="", help="changes that all settings share")
    parser.add_argument("--files", nargs="+", default=[None], help="sets to read as a user's files")
    parser.add_argument(
        "--wide",
        nargs="+",
        type=int,
        default=[],
        metavar="STEPS",
        help="also validate on the nodes in no split, after each number of smoothing steps",
    )
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--first_seed", type=int, default=FIRST_SEED)
    parser.add_argument("--logs", type=Path, default=LOGS)
    options = parser.parse_args()
    path = recipes.find(options.recipe)
    log = options.logs / log_name(options.recipe)
    log.parent.mkdir(parents=True, exist_ok=True)
    seeds = range(options.first_seed, options.first_seed + options.seeds)

    for setting, files, seed in product(options.settings, options.files, seeds):
        changes = [*options.common.split(), *setting.split()]
        try:
            program, scores = train(path, changes, seed, files)
            scores |= {f"wide/smoothing_{n}": wide_validation(program, n) for n in options.wide}
        except AugMAEError as error:
            scores = {"error": str(error)}
        line = {"files": files, "seed": seed, **scores, "settings": spell_out(path, changes)}
        with log.open("a") as file:
            print(json.dumps({k: v for k, v in line.items() if v is not None}), file=file)
        print(options.recipe, files or "", f"[{setting}]", *scores.values(), flush=True)


if __name__ == "__main__":
    main()
