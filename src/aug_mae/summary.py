"""A run's scores as a table, beside its two baselines."""

from collections.abc import Mapping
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
SOURCES = {"": "pretrained", "untrained_": "untrained encoder", "raw_": "raw features"}
FINE_TUNING_SOURCES = {"": "fine-tuned", "probe_": "frozen, probed", "scratch_": "from scratch"}


def score_rows(results: Mapping[str, Any]) -> dict[str, list[float | None]]:
    """For each score that the run has, the value of each of its sources."""
    return {
        f"{part} {title}": [
            results.get(f"{part}/{source}{metric}") for source in sources_of(results)
        ]
        for metric, title in METRICS.items()
        for part in ("val", "test")
        if f"{part}/{metric}" in results
    }


def with_source(source: str, scores: Mapping[str, float]) -> dict[str, float]:
    """`test/accuracy` as `test/raw_accuracy`, and so on."""
    return {name.replace("/", f"/{source}_"): value for name, value in scores.items()}


def sources_of(results: Mapping[str, Any]) -> dict[str, str]:
    """The columns of a run's table: each one's prefix in the keys, and its title."""
    return FINE_TUNING_SOURCES if any("/scratch_" in name for name in results) else SOURCES


def percent(value: float | None) -> str:
    return "-" if value is None else f"{100 * value:.1f}"


def score_table(results: Mapping[str, Any]) -> str:
    rows = {name: list(map(percent, values)) for name, values in score_rows(results).items()}
    if not rows:
        return "No scores: the data has no labels and no held-out edges."
    lines = {"Scores (%)": list(sources_of(results).values()), **rows}
    return "\n".join(
        f"{name:<20}" + "".join(f"{cell:>19}" for cell in cells) for name, cells in lines.items()
    )
