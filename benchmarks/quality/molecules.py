"""What pretraining on unlabelled molecules buys after fine-tuning, beside a forest on fingerprints.

Each method is pretrained once. A seed draws the scaffold split's ties, the few labels and the head.
Each result is appended to the records as it finishes, and a second call does only what is missing.
"""

import argparse
import json
from itertools import product
from pathlib import Path

import pandas as pd
from lightning.pytorch import seed_everything
from scipy import stats

from aug_mae import AugMAE, FineTune, MoleculeDataModule
from aug_mae.benchmark.tabulation import markdown
from aug_mae.callbacks.best import KeepBest
from aug_mae.cli.main import main
from aug_mae.data.datasets.raw import data_root
from aug_mae.inference.fair_scoring import FairScorer
from aug_mae.run.fine_tuning import task_of
from aug_mae.storage.run_folder import RunFolder
from benchmarks.measuring import bare_trainer
from benchmarks.quality.portfolio import read_records

RECORDS = Path(__file__).parent / "molecules.jsonl"
METHODS = {"GraphMAE": ["--model.adversarial=false", "--model.uniformity_weight=0"], "AUG-MAE": []}
ARMS = ("from scratch", *METHODS, "forest")
SETS = {"bbbp": "BBBP", "clintox": "ClinTox", "tox21": "Tox21", "esol": "ESOL (R²)"}
EPOCHS = {None: 30, 100: 100}  # By the number of labels.


def file_of(name: str) -> str:
    return str(data_root(None) / f"real/mol_{name}/molecules.csv.gz")


def pretrained(method: str, runs: Path) -> Path:
    if not (folder := RunFolder(runs / method)).results.exists():
        files = json.dumps([file_of("zinc"), file_of("hiv")])
        options = [*METHODS[method], f"--data.molecules={files}", f"--run_dir={folder.path}"]
        options += [f"--ckpt_path={folder.checkpoint}"] * folder.checkpoint.exists()
        main(["fit", "--config=embed/molecules", "--geometry.every_n_epochs=0", *options])
    return folder.checkpoint


def scores_of(arm: str, data: MoleculeDataModule, runs: Path) -> dict[str, float]:
    metric = "r2" if data.graph.labels.dtype.kind == "f" else "roc_auc"
    if arm == "forest":
        found = FairScorer.of(data.graph, ("val", "test"), data.seed).references()
        return {part: found[f"{part}/reference_{metric}"] for part in ("val", "test")}
    backbone = AugMAE.load_from_checkpoint(pretrained(arm if arm in METHODS else "GraphMAE", runs))
    seed_everything(data.seed, verbose=False)
    model = FineTune(backbone if arm in METHODS else AugMAE(**backbone.hparams), **task_of(data))
    best, epochs = KeepBest(f"val/{metric}"), EPOCHS[data.max_labels]
    trainer = bare_trainer(
        epochs, best, check_val_every_n_epoch=epochs // 20, num_sanity_val_steps=0
    )
    trainer.fit(model, datamodule=data)
    test = trainer.test(model, datamodule=data, verbose=False)[0]
    return {"val": best.scores[f"val/{metric}"], "test": test[f"test/{metric}"]}


def measure(options: argparse.Namespace) -> None:
    done = [
        (own["set"], own["labels"], own["seed"], own["arm"]) for own in read_records(options.out)
    ]
    for seed, labels, name in product(range(options.seeds), EPOCHS, options.sets):
        columns = pd.read_csv(file_of(name), nrows=0).columns[1:].tolist()
        data = MoleculeDataModule(file_of(name), label=columns, max_labels=labels, seed=seed)
        for arm in (arm for arm in options.arms if (name, labels, seed, arm) not in done):
            record = {"set": name, "labels": labels, "seed": seed, "arm": arm}
            record |= {k: round(100 * v, 2) for k, v in scores_of(arm, data, options.runs).items()}
            with options.out.open("a") as file:
                print(json.dumps(record), file=file)


def table() -> str:
    """Test scores, with 95% t-intervals over the seeds. Those of the gains are paired."""

    def cell(values: pd.Series, sign: str = "") -> str:
        margin = stats.t.ppf(0.975, len(values) - 1) * values.sem()
        return f"{values.mean():{sign}.1f} ± {margin:.1f}"

    records = pd.DataFrame(read_records(RECORDS)).fillna({"labels": 0})
    rows = []
    for labels, own in records.groupby("labels"):
        scores = own.pivot_table("test", ["set", "seed"], "arm")
        groups = {title: scores.loc[name] for name, title in SETS.items()}
        groups["**Mean ROC-AUC**"] = scores.drop("esol").groupby("seed").mean()
        for title, part in groups.items():
            gain = cell(part["AUG-MAE"] - part["from scratch"], "+")
            rows.append(
                [
                    title,
                    f"{labels:.0f}" if labels else "all",
                    *(cell(part[arm]) for arm in ARMS),
                    gain,
                ]
            )
    return markdown(["", "labels", *ARMS, "AUG-MAE's gain over scratch"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="*", default=list(SETS))
    parser.add_argument("--arms", nargs="+", default=ARMS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--runs", type=Path, default=Path("runs/molecules"))
    parser.add_argument("--out", type=Path, default=RECORDS)
    arguments = parser.parse_args()
    for own in METHODS.keys() & set(arguments.arms):
        pretrained(own, arguments.runs)
    measure(arguments)
