"""Records as a Markdown table."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import mean, stdev

from aug_mae.benchmark.published import published_score
from aug_mae.benchmark.records import Record
from aug_mae.recipes import data_name
from aug_mae.summary import METRICS

_HEADER = (
    "recipe",
    "validation",
    "test",
    "published",
    "untrained",
    "raw features",
    "seeds",
    "training",
)


def markdown(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    header = list(header)
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(c.replace("|", r"\|") for c in line) + " |" for line in lines
    )


def scores_of(records: list[Record], key: str) -> list[float]:
    return [record["scores"][key] for record in records if key in record["scores"]]


def mean_percent(records: list[Record], key: str, spread: bool = False) -> str:
    values = [100 * score for score in scores_of(records, key)]
    if not values:
        return "-"
    return f"{mean(values):.1f}" + (f" ± {stdev(values):.1f}" if spread and len(values) > 1 else "")


def results_table(records: Iterable[Record]) -> str:
    """A row for each variant: scores in percent, ± the standard deviation across seeds."""
    groups = defaultdict(list)
    for record in records:
        groups[record["key"]].append(record)
    return markdown(_HEADER, map(_row, groups.values()))


def _row(records: list[Record]) -> list[str]:
    first = records[0]
    metric = next((name for name in METRICS if f"val/{name}" in first["scores"]), "accuracy")
    method = first["config"]["model.class_path"].rpartition(".")[2]
    return [
        first["name"],
        mean_percent(records, f"val/{metric}"),
        mean_percent(records, f"test/{metric}", spread=True),
        published_score(method, data_name(first["config"])),
        mean_percent(records, f"test/untrained_{metric}"),
        mean_percent(records, f"test/raw_{metric}"),
        str(len(records)),
        f"{mean(scores_of(records, 'train/seconds')):.0f} s",
    ]
