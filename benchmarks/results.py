"""Rewrite the tables in the README and the docs from the records.

A table stands between `<!-- table:NAME -->` and `<!-- end -->`.
"""

import json
import math
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

import as_released
from ablation import ARMS, SETTINGS
from aug_mae import recipes
from aug_mae.benchmark.published import published_score, reference_score
from aug_mae.benchmark.records import read_records
from aug_mae.benchmark.tabulation import markdown, mean_percent, results_table, scores_of
from search import LOG

HERE = Path(__file__).parent
Records = dict[str, list[dict[str, Any]]]

SETS = [
    *("cora", "citeseer", "mutag", "imdb-binary", "imdb-multi", "proteins", "collab"),
    *("reddit-binary", "pubmed", "ogbn-arxiv", "corafull", "flickr", "wikics", "ppi", "reddit"),
]
TUNED = SETS[:6]
LIGHTER = {"reddit-binary": "reddit-binary (lighter)"}
MIN_MARGIN = 0.5
HEALTH = {
    "embed/label_alignment": "alignment",
    "embed/uniformity": "uniformity",
    "mask/spread": "spread",
    "mask/hardness": "hardness",
}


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


def health(runs: list[dict[str, Any]]) -> list[str]:
    return [mean_cell(runs, key) for key in HEALTH]


def headline(records: Records) -> str:
    def cells(runs: list[dict[str, Any]], note: str = "") -> list[str]:
        if not runs:
            return ["-", "-"]
        measured = mean_percent(runs, "test/accuracy", spread=True)
        return [f"{measured} ({len(runs)}{note})", mean_percent(runs, "test/untrained_accuracy")]

    rows, absent = [], []
    for name in SETS:
        if name in records:
            ours = cells(records[name])
        elif name in LIGHTER:
            ours = cells(records[LIGHTER[name]], ", a lighter recipe")
        else:
            absent.append(title_of(name))
            continue
        tuned = cells(records.get(f"tuned/{name}", []))
        rows.append([title_of(name), published_score("AugMAE", name), *ours, tuned[0]])
    header = [
        "accuracy (%)",
        "published",
        "their recipe",
        "its untrained encoder",
        "our tuned recipe",
    ]
    return f"{markdown(header, rows)}\n\nNot run: {', '.join(absent)}."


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
            rows.append([arm, score, gap, paired_difference(runs, ours), str(len(runs))])
    return markdown(["", "test", "against the published score", "against ours", "seeds"], rows)


def tuned_against_published(records: Records) -> str:
    rows = []
    for name in TUNED:
        if runs := records.get(f"tuned/{name}"):
            gap = gap_to_published(runs, name)
            verdict = "above" if gap > 0 else "within 0.5" if gap >= -MIN_MARGIN else "**missed**"
            share = mean(runs, "train/seconds") / mean(records[name], "train/seconds")
            rows.append([name, f"{gap:+.2f}, {verdict}", f"{share:.2f}", *health(runs)])
    return markdown(
        ["", "against the published score", "share of the time", *HEALTH.values()], rows
    )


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


def paired_difference(
    runs: list[dict[str, Any]],
    reference: list[dict[str, Any]],
    key: str = "test/accuracy",
    scale: int = 100,
    digits: int = 1,
) -> str:
    """Over the seeds that both have, with a 95% t-interval."""
    first, second = ({r["seed"]: r["scores"][key] for r in side} for side in (runs, reference))
    gaps = [scale * (first[seed] - second[seed]) for seed in first if seed in second]
    if runs is reference or len(gaps) < 2:
        return "-"
    gap, margin = np.mean(gaps), stats.t.ppf(0.975, len(gaps) - 1) * stats.sem(gaps)
    verdict = "noise" if abs(gap) <= margin else "**beyond noise**"
    return f"{gap:+.{digits}f} ± {margin:.{digits}f}, {verdict}"


def comparison(arms: dict[str, list[dict[str, Any]]]) -> str:
    """Each arm against the first."""
    reference = next(iter(arms.values()))
    rows = [
        [
            name,
            mean_percent(runs, "test/accuracy", spread=True),
            paired_difference(runs, reference),
            *health(runs),
            str(len(runs)),
        ]
        for name, runs in arms.items()
    ]
    return markdown(["", "test", "against GraphMAE", *HEALTH.values(), "seeds"], rows)


def comparisons(records: Records, groups: dict[str, dict[str, str]]) -> str:
    """`groups` has, for each title, the records' name of each arm."""
    return "\n\n".join(
        f"**{title}**\n\n{comparison({arm: records[name] for arm, name in arms.items()})}"
        if all(name in records for name in arms.values())
        else f"**{title}**: not run."
        for title, arms in groups.items()
    )


def searches() -> str:
    by_log = defaultdict(set)
    for trial in map(json.loads, LOG.read_text().splitlines()):
        by_log[trial["log"]].add(frozenset(trial["settings"].replace("=None", "=null").split()))
    return f"Settings tried: {', '.join(f'{k} {len(v)}' for k, v in sorted(by_log.items()))}."


def tables() -> dict[str, str]:
    records = load_records(HERE / "records")
    baselines = sorted(
        (name for name in records if name.startswith("baselines/")),
        key=lambda name: (SETS.index(name.rpartition("/")[2]), name),
    )
    pairs = {name: {"GraphMAE": f"baselines/graphmae/{name}", "AUG-MAE": name} for name in SETTINGS}
    ablation = {name: {arm: f"{name} (ablation: {arm})" for arm in ARMS} for name in SETTINGS}
    return {
        "headline": headline(records),
        "published": table_of(records, [*SETS, *LIGHTER.values(), "digits"]),
        "reproduction": reproduction(records),
        "as-released": departures_effect(records),
        "tuned": table_of(records, [f"tuned/{name}" for name in TUNED]),
        "tuned-against-published": tuned_against_published(records),
        "regulariser": regulariser_effect(records),
        "baselines": table_of(records, baselines),
        "published-pairs": comparisons(records, pairs),
        "ablation": comparisons(records, ablation),
        "photo": table_of(records, ["embed/node (photo)", "embed/node (photo, sampled)"]),
        "defaults": table_of(records, [f"embed/node ({n})" for n in ("cora", "citeseer", "photo")]),
        "searches": searches(),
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
