"""A run's scores as a table, beside its two baselines."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

METRICS = {
    "accuracy": "accuracy",
    "micro_f1": "micro-F1",
    "roc_auc": "ROC-AUC",
    "r2": "R²",
    "nmi": "clustering NMI",
    "ari": "clustering ARI",
    "link_auc": "link AUC",
    "link_ap": "link AP",
}
REFERENCE = "reference"
SOURCES = {"": "pretrained", "untrained_": "untrained encoder", "raw_": "raw features"}
FINE_TUNING_SOURCES = {"": "fine-tuned", "probe_": "frozen, probed", "scratch_": "from scratch"}


def score_rows(results: Mapping[str, Any], sources: Iterable[str]) -> dict[str, list[float | None]]:
    """For each score that the run has, the value of each of its sources."""
    return {
        f"{part} {title}": [results.get(f"{part}/{source}{metric}") for source in sources]
        for metric, title in METRICS.items()
        for part in ("val", "test")
        if f"{part}/{metric}" in results
    }


def with_source(source: str, scores: Mapping[str, float]) -> dict[str, float]:
    """`test/accuracy` as `test/raw_accuracy`, and so on."""
    return {name.replace("/", f"/{source}_"): value for name, value in scores.items()}


def sources_of(results: Mapping[str, Any]) -> dict[str, str]:
    """The columns of a run's table: each one's prefix in the keys, and its title."""
    if any("/scratch_" in name for name in results):
        return FINE_TUNING_SOURCES
    has_reference = any(f"/{REFERENCE}_" in name for name in results)
    return SOURCES | ({f"{REFERENCE}_": "cheap reference"} if has_reference else {})


def verdict(results: Mapping[str, Any]) -> list[str]:
    """Which cheap reference was the best on validation, and whether it wins."""
    metric = next((m for m in METRICS if f"val/{REFERENCE}_{m}" in results), None)
    if metric is None:
        return []
    pattern = rf"val/{REFERENCE}_([^_]+)_{metric}"
    each = {m[1]: value for key, value in results.items() if (m := re.fullmatch(pattern, key))}
    part = "test" if f"test/{metric}" in results else "val"
    gap = 100 * (results[f"{part}/{metric}"] - results[f"{part}/{REFERENCE}_{metric}"])
    outcome = (
        f"It beats these embeddings by {-gap:.1f}"
        if gap < 0
        else f"These embeddings lead by {gap:.1f}"
    )
    outcome = outcome if round(gap, 1) else "These embeddings differ from it by 0.0"
    best = max(each, key=each.__getitem__)
    return [f"The best cheap reference is {best!r}. {outcome} points of {part} {METRICS[metric]}."]


def percent(value: float | None) -> str:
    return "-" if value is None else f"{100 * value:.1f}"


def score_table(results: Mapping[str, Any]) -> str:
    rows = {
        name: list(map(percent, values))
        for name, values in score_rows(results, sources_of(results)).items()
    }
    if not rows:
        return "No scores: the data has no labels and no held-out edges."
    lines = {"Scores (%)": list(sources_of(results).values()), **rows}
    table = [f"{name:<20}" + "".join(f"{c:>19}" for c in cells) for name, cells in lines.items()]
    errors = [
        f"{k.replace('/mean_error', '')} mean error: {v:.4g}"
        for k, v in results.items()
        if k.endswith("/mean_error")
    ]
    return "\n".join([*table, *errors, *verdict(results)])
