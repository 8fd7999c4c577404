"""A run's scores as a table, beside its two baselines."""

from collections.abc import Mapping
from typing import Any

METRICS = {
    "accuracy": "accuracy",
    "micro_f1": "micro-F1",
    "nmi": "clustering NMI",
    "ari": "clustering ARI",
    "link_auc": "link AUC",
    "link_ap": "link AP",
}
SOURCES = {"": "pretrained", "untrained_": "untrained encoder", "raw_": "raw features"}


def score_rows(results: Mapping[str, Any]) -> dict[str, list[float | None]]:
    """For each score that the run has, the value of each of `SOURCES`."""
    return {
        f"{part} {title}": [results.get(f"{part}/{source}{metric}") for source in SOURCES]
        for metric, title in METRICS.items()
        for part in ("val", "test")
        if f"{part}/{metric}" in results
    }


def percent(value: float | None) -> str:
    return "-" if value is None else f"{100 * value:.1f}"


def score_table(results: Mapping[str, Any]) -> str:
    rows = {name: list(map(percent, values)) for name, values in score_rows(results).items()}
    if not rows:
        return "No scores: the data has no labels and no held-out edges."
    lines = {"Scores (%)": list(SOURCES.values()), **rows}
    return "\n".join(
        f"{name:<20}" + "".join(f"{cell:>19}" for cell in cells) for name, cells in lines.items()
    )
