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


def paired_difference(
    records: list[Record], reference: list[Record], key: str, scale: int = 100, digits: int = 1
) -> str:
    """Over the seeds that both have, with a 95% t-interval."""
    from scipy import stats  # Slow to load.

    first, second = ({r["seed"]: r["scores"].get(key) for r in own} for own in (records, reference))
    pairs = [(score, second.get(seed)) for seed, score in first.items()]
    gaps = [scale * (a - b) for a, b in pairs if a is not None and b is not None]
    if records is reference or len(gaps) < 2:
        return "-"
    gap, margin = mean(gaps), stats.t.ppf(0.975, len(gaps) - 1) * stats.sem(gaps)
    verdict = "noise" if abs(gap) <= margin else "**beyond noise**"
    return f"{gap:+.{digits}f} ± {margin:.{digits}f}, {verdict}"


def differences_table(grids: list[list[list[Record]]]) -> str:
    """For each grid, the records of each point against those of the first, seed by seed."""
    rows = []
    for reference, *others in grids:
        for records in filter(None, others if reference else ()):
            keys = (f"{part}/{_metric_of(reference[0])}" for part in ("val", "test"))
            cells = (paired_difference(records, reference, key) for key in keys)
            rows.append([records[0]["name"], reference[0]["name"], *cells])
    return markdown(["recipe", "against", "validation", "test"], rows)


def _metric_of(record: Record) -> str:
    return next((name for name in METRICS if f"val/{name}" in record["scores"]), "accuracy")


def _row(records: list[Record]) -> list[str]:
    first = records[0]
    metric = _metric_of(first)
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
