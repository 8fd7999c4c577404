"""A run's scores as a table, beside its two baselines."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

METRICS = {
    "accuracy": "accuracy",
    "micro_f1": "micro-F1",
    "roc_auc": "ROC-AUC",
    "average_precision": "avg. precision",
    "macro_f1": "macro-F1",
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
    own = FINE_TUNING_SOURCES if any("/scratch_" in name for name in results) else SOURCES
    has_reference = any(f"/{REFERENCE}_" in name for name in results)
    return own | ({f"{REFERENCE}_": "cheap reference"} if has_reference else {})


def verdict(results: Mapping[str, Any]) -> list[str]:
    """Which cheap reference was the best on validation, and whether the scores clearly differ."""
    leads = (re.fullmatch(r"(val|test)/lead_(\w+)", key) for key in results)
    if (found := next(filter(None, leads), None)) is None:
        return []
    part, metric = found.groups()
    pattern = rf"val/{REFERENCE}_([^_]+)_{metric}"
    each = {m[1]: value for key, value in results.items() if (m := re.fullmatch(pattern, key))}
    lead, margin = (100 * results[f"{part}/{name}_{metric}"] for name in ("lead", "margin"))
    if abs(lead) <= margin:
        outcome = "There is no clear difference"
    elif results[f"{part}/skill_{metric}"] <= 0:  # A gap between two guesses is luck.
        outcome = "Neither clearly beats a constant guess, so there is no clear difference"
    else:
        outcome = "These embeddings lead" if lead > 0 else "It beats these embeddings"
    # The command `test` keeps no validation scores.
    best = f" is {max(each, key=each.__getitem__)!r}" if each else " was chosen on validation"
    return [
        f"The best cheap reference{best}. {outcome}: ours less its {METRICS[metric]} is "
        f"{lead:+.1f} points on {results[f'{part}/rows']:,.0f} {part} rows "
        f"(95% interval {lead - margin:+.1f} to {lead + margin:+.1f})."
    ]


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
