"""One HTML page about one or more runs, which needs no other file and no network."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
from plotly.offline import get_plotlyjs

from aug_mae import __version__
from aug_mae.io.table import listed
from aug_mae.recipes import data_name
from aug_mae.report.explorer import map_data
from aug_mae.report.finished_run import FinishedRun
from aug_mae.report.gallery import CURVES, Exhibit
from aug_mae.summary import METRICS, percent, score_rows, sources_of, verdict

_SECTIONS = ("model.", "data.", "alpha.", "probe.", "seed_everything", "trainer.max_epochs")


def render_page(runs: Sequence[FinishedRun], exhibits: Sequence[Exhibit]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("page.html").render(
        version=__version__,
        names=[run.name for run in runs],
        summaries=[_summary(run) for run in runs],
        answers=[_answer(run) for run in runs],
        sources=list(_sources(runs).values()),
        scores=_scores(runs),
        measures=_measures(runs),
        exhibits=[(e, base64.b64encode(e.render("svg")).decode()) for e in exhibits],
        options=_options(runs),
        maps=[map_data(run) for run in runs],
        plotly=get_plotlyjs(),
    )


def _sources(runs: Sequence[FinishedRun]) -> dict[str, str]:
    columns = [sources_of(run.results) for run in runs]
    titles = " / ".join(dict.fromkeys(sources[""] for sources in columns))
    return {key: title for sources in columns for key, title in sources.items()} | {"": titles}


def _summary(run: FinishedRun) -> str:
    method = str(run.config.get("model.class_path")).rpartition(".")[2]
    epochs = run.curve("train/loss")[0].max(initial=-1) + 1
    seconds = run.results.get("train/seconds", 0)
    length = f"{epochs:.0f} epochs in " * bool(epochs) + f"{seconds:,.0f} s"
    return f"{method} on {data_name(run.config)}, {length}"


def _answer(run: FinishedRun) -> str:
    """The label, its main score and, if there is a cheap reference, the verdict."""
    results, label = run.results, run.config.get("data.label")
    keys = [
        f"{part}/{name}"
        for part in ("test", "val")
        for name in METRICS
        if f"{part}/{name}" in results
    ]
    if not keys:
        return "The data has no labels and no held-out edges, so there is no score."
    key = next((own for own in keys if own.replace("/", "/lead_") in results), keys[0])
    part, metric = key.split("/")
    what = "the held-out edges" if metric.startswith("link") else "the data's own labels"
    if label is not None and not metric.startswith("link"):
        what = f"the label {listed(label if isinstance(label, list) else [label], 12)}"
    score = f"For {what}, the {part} {METRICS[metric]} is {percent(results[key])}%."
    return " ".join([score, *verdict(results)])


def _scores(runs: Sequence[FinishedRun]) -> dict[str, list[tuple[str, list[str]]]]:
    """For each score, a row for each run that has it."""
    scores: dict[str, list[tuple[str, list[str]]]] = {}
    for run in runs:
        for title, values in score_rows(run.results, _sources(runs)).items():
            scores.setdefault(title, []).append((run.name, list(map(percent, values))))
    return scores


def _measures(runs: Sequence[FinishedRun]) -> dict[str, list[str]]:
    return {
        title: [f"{run.results[key]:.3f}" if key in run.results else "-" for run in runs]
        for key, title in CURVES.items()
        if not key.startswith("val/") and any(key in run.results for run in runs)
    }


def _options(runs: Sequence[FinishedRun]) -> list[dict[str, Any]]:
    """Every option that some run sets. Those that differ between the runs come first."""
    keys = dict.fromkeys(key for run in runs for key in run.config)
    rows = []
    for key in keys:
        cells = ["-" if (value := run.config.get(key)) is None else str(value) for run in runs]
        if set(cells) != {"-"}:
            rows.append({"key": key, "cells": cells, "differs": len(set(cells)) > 1})
    return sorted(rows, key=lambda row: (not row["differs"], not row["key"].startswith(_SECTIONS)))
