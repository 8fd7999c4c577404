"""Rewrite the tables in the README and the docs from the records.

A table stands between `<!-- table:NAME -->` and `<!-- end -->`.
"""

import math
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from aug_mae import recipes
from aug_mae.benchmark.published import (
    GRAPH_SETS,
    NODE_SETS,
    POSTER,
    published_score,
    recipe_of,
    reference_score,
)
from aug_mae.benchmark.records import read_records
from aug_mae.benchmark.tabulation import (
    markdown,
    mean_percent,
    paired_difference,
    results_table,
    scores_of,
)
from benchmarks.paper import as_released
from benchmarks.paper.ablation import ARMS, SETTINGS
from benchmarks.quality import molecules
from benchmarks.quality import tables as portfolio_tables

HERE = Path(__file__).parent
Records = dict[str, list[dict[str, Any]]]

SETS = [
    *("cora", "citeseer", "mutag", "imdb-binary", "imdb-multi", "proteins", "collab"),
    *("reddit-binary", "pubmed", "ogbn-arxiv", "corafull", "flickr", "wikics", "ppi", "reddit"),
]
TUNED = SETS[2:6]  # Those whose tuned recipes give the regulariser a weight that counts.
MIN_MARGIN = 0.5
SCORE = "test/accuracy"


def load_records(folder: Path) -> Records:
    by_name = defaultdict(list)
    for record in read_records(folder):
        by_name[record["name"]].append(record)
    for name, records in by_name.items():
        if len({record["key"] for record in records}) > 1:
            raise SystemExit(f"{name} has records of different settings. Delete the old ones.")
    return dict(by_name)


def table_of(records: Records, names: list[str]) -> str:
    return results_table(record for name in names for record in records.get(name, []))


def title_of(name: str) -> str:
    return recipes.read(recipes.find(name))["data"]["init_args"]["name"]


def mean(runs: list[dict[str, Any]], key: str) -> float:
    values = scores_of(runs, key)
    return float(np.mean(values)) if values else math.nan


def mean_cell(runs: list[dict[str, Any]], key: str) -> str:
    return f"{mean(runs, key):.3f}".replace("nan", "-")


def headline(records: Records) -> str:
    def cell(name: str) -> str:
        runs = records.get(name)
        return f"{mean_percent(runs, 'test/accuracy', spread=True)} ({len(runs)})" if runs else "-"

    rows = [
        [
            *(title_of(name), published_score("AugMAE", name), cell(name)),
            mean_percent(records.get(name, []), "test/untrained_accuracy"),
            cell(f"tuned/{name}" if f"tuned/{name}" in records else f"fast/{name}"),
        ]
        for name in SETS
        if any(f"{kind}{name}" in records for kind in ("", "fast/", "tuned/"))
    ]
    header = ["accuracy (%)", "published", "their recipe", "untrained", "`tuned/`"]
    return markdown(header, rows)


def poster_table(records: Records, datasets: tuple[str, ...]) -> str:
    def cell(method: str, dataset: str) -> str:
        published = published_score(method, dataset).split(" ")[0]
        runs = records.get(recipe_of(method, dataset))
        measured = f"**{mean_percent(runs, 'test/accuracy')}**" if runs else "not run"
        return "" if published == "-" else f"{measured} ({published})"

    rows = [[method, *(cell(method, name) for name in datasets)] for method in (*POSTER, "AugMAE")]
    return markdown(["", *map(title_of, datasets)], [row for row in rows if any(row[1:])])


def gap_to_published(runs: list[dict[str, Any]], name: str) -> float:
    return 100 * mean(runs, "test/accuracy") - reference_score(name)[0]


def reproduction(records: Records) -> str:
    rows = []
    for name in SETS:
        if runs := records.get(name):
            gap, margin = gap_to_published(runs, name), max(reference_score(name)[1], MIN_MARGIN)
            verdict = "reproduced" if abs(gap) <= margin else "above" if gap > 0 else "**missed**"
            spread = mean_cell(runs, "mask/spread")
            rows.append([name, f"{gap:+.2f}", f"{margin:.2f}", verdict, spread])
    return markdown(["", "against the published score", "margin", "", "generator's spread"], rows)


def departures_effect(records: Records) -> str:
    """The recipes that miss, against themselves with our departures undone."""
    rows = []
    for name in as_released.SETS:
        ours = records[name]
        for arm in (name, f"{name} (no regulariser)", f"{name} ({as_released.LABEL})"):
            runs = records[arm]
            score = mean_percent(runs, "test/accuracy", spread=True)
            gap = f"{gap_to_published(runs, name):+.2f}"
            rows.append([arm, score, gap, paired_difference(runs, ours, SCORE), str(len(runs))])
    return markdown(["", "test", "against the published score", "against ours", "seeds"], rows)


def regulariser_effect(records: Records) -> str:
    """Each tuned recipe against itself without the regulariser."""
    rows = []
    for name in TUNED:
        on, off = records[f"tuned/{name}"], records[f"tuned/{name} (no regulariser)"]
        uniformity = [mean_cell(runs, "embed/uniformity") for runs in (off, on)]
        changes = [
            paired_difference(on, off, "embed/uniformity", scale=1, digits=3),
            paired_difference(on, off, "val/accuracy", digits=2),
        ]
        rows.append([name, *uniformity, *changes, str(len(off))])
    header = ["", "uniformity without", "with", "change", "change in validation score", "seeds"]
    return markdown(header, rows)


def comparison(records: Records, name: str) -> list[str]:
    """Each arm of the ablation against the first, then AUG-MAE against GraphMAE as published."""
    first, *others = (records[f"{name} (ablation: {arm})"] for arm in ARMS)
    published = paired_difference(records[name], records[f"baselines/graphmae/{name}"], SCORE)
    return [name, *(paired_difference(runs, first, SCORE) for runs in others), published]


def tables() -> dict[str, str]:
    records = load_records(HERE / "records")
    records.setdefault("pubmed", records["pubmed (bf16)"])  # Until it is run in single precision.
    arms = ["", *list(ARMS)[1:], "published recipes"]
    return portfolio_tables.tables() | {
        "molecules": molecules.table(),
        "headline": headline(records),
        "published": table_of(records, [*SETS, "reddit-binary (lighter)", "digits"]),
        "reproduction": reproduction(records),
        "as-released": departures_effect(records),
        "fast": table_of(records, [f"fast/{name}" for name in SETS]),
        "tuned": table_of(records, [f"tuned/{name}" for name in SETS[2:8]]),
        "regulariser": regulariser_effect(records),
        "poster-nodes": poster_table(records, NODE_SETS),
        "poster-graphs": poster_table(records, GRAPH_SETS),
        "ablation": markdown(arms, [comparison(records, name) for name in SETTINGS]),
    }


def pages() -> dict[Path, str]:
    made = tables()
    return {
        path: re.sub(
            r"(?s)(<!-- table:(\S+) -->).*?(<!-- end -->)",
            lambda match: f"{match[1]}\n{made[match[2]]}\n{match[3]}",
            path.read_text(encoding="utf-8"),
        )
        for path in (HERE.parent / "README.md", *sorted((HERE.parent / "docs").glob("*.md")))
    }


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, encoding="utf-8")
