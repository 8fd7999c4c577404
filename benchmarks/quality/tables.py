"""The docs' tables of the portfolio's records."""

import pandas as pd
from scipy import stats

from aug_mae.benchmark.tabulation import markdown
from benchmarks.quality.graphs import GROUPS, LARGE, NAMES, SET_ASIDE
from benchmarks.quality.portfolio import read_records
from benchmarks.quality.protocols import PROTOCOLS

NODE_GRAPHS, COLLECTIONS = GROUPS["nodes"], GROUPS["collections"]
TITLES = ["1 label a class", "5 labels", "20% of labels", "clusters' NMI", "ten nearest"]


def scores_by_arm(part: str = "test") -> dict[str, pd.DataFrame]:
    """For each arm, the scores of each graph as means over the seeds."""
    rows = [
        {"arm": own["arm"], "graph": own["graph"]}
        | {name: own["scores"][f"{part}/{name}"] for name in PROTOCOLS}
        for own in read_records()
    ]
    means = pd.DataFrame(rows).groupby(["arm", "graph"]).mean()
    return {arm: means.loc[arm] for arm in means.index.unique("arm")}


def means(scores: pd.DataFrame, names: list[str]) -> list[str]:
    return [f"{value:.1f}" for value in scores.loc[names].mean()]


def gains(scores: pd.DataFrame, base: pd.DataFrame, names: list[str]) -> list[str]:
    """Paired by graph, with a 95% t-interval over the graphs."""
    gaps = scores.loc[names] - base.loc[names]
    margins = stats.t.ppf(0.975, len(gaps) - 1) * gaps.sem()
    return [f"{gap:+.1f} ± {margin:.1f}" for gap, margin in zip(gaps.mean(), margins, strict=True)]


def tables() -> dict[str, str]:
    arms = scores_by_arm()
    ours, untrained, references = arms["default"], arms["untrained"], arms["references"]
    stages = {
        "Best cheap reference": references,
        "Our encoder, untrained": untrained,
        "Pretrained with random masks": arms["neither"],
        "With the regulariser": arms["regulariser"],
        "With the generator too: **the default**": ours,
    }
    aside = [name for name in NODE_GRAPHS if name in SET_ASIDE]
    chosen_on, val = [name for name in NODE_GRAPHS if name not in SET_ASIDE], scores_by_arm("val")
    comparisons = {
        "Pretraining with random masks": (arms["neither"], untrained, NODE_GRAPHS),
        "The regulariser": (arms["regulariser"], arms["neither"], NODE_GRAPHS),
        "The generator": (ours, arms["regulariser"], NODE_GRAPHS),
        "Both": (ours, arms["neither"], NODE_GRAPHS),
        "Both, on validation where they were chosen": (val["default"], val["neither"], chosen_on),
        "The default, over untrained": (ours, untrained, NODE_GRAPHS),
        "The same, on the graphs set aside": (ours, untrained, aside),
        "The default, over the reference": (ours, references, NODE_GRAPHS),
        "The same, on those set aside": (ours, references, aside),
        "Collections: pretraining": (ours, untrained, COLLECTIONS),
        "Collections: both mechanisms": (arms["both"], ours, COLLECTIONS),
        "Collections: over the reference": (ours, references, COLLECTIONS),
    }

    def row(name: str) -> list[str]:
        both = zip(ours.loc[name], references.loc[name], strict=True)
        gain = ours.loc[name, "5 labels"] - untrained.loc[name, "5 labels"]
        title = name + " *" * (name in SET_ASIDE)
        return [title, *(f"{own:.1f} ({cheap:.1f})" for own, cheap in both), f"{gain:+.1f}"]

    large = {"Eigenvectors": arms["eigenvectors"], "The whitened walk": ours}
    clustered = list(arms["clusters"].index)
    return {
        "stages": markdown(
            [f"Mean of {len(NODE_GRAPHS)} real graphs", *TITLES],
            [[title, *means(own, NODE_GRAPHS)] for title, own in stages.items()],
        ),
        "gains": markdown(
            ["Gain", *TITLES], [[title, *gains(*own)] for title, own in comparisons.items()]
        ),
        "portfolio": markdown(["", *TITLES, "training's gain at 5 labels"], map(row, NAMES)),
        "walk": markdown(["", *TITLES], [[k, *means(own, [LARGE])] for k, own in large.items()]),
        "clusters": markdown(
            [f"Mean of {' and '.join(clustered)}", *TITLES],
            [
                ["Full graph", *means(ours, clustered)],
                ["Clusters", *means(arms["clusters"], clustered)],
            ],
        ),
    }
