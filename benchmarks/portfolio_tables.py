"""The docs' tables of the portfolio's records."""

import re
from collections import defaultdict

import numpy as np
from scipy import stats

from aug_mae.benchmark.tabulation import markdown
from portfolio import DIMS, FURTHER_COLLECTIONS, HELD_BACK, KINDS, NAMES, metric_of, read_records

COLLECTIONS = KINDS["Collections"]
NODE_GRAPHS = [name for name in NAMES if name not in COLLECTIONS]


class Portfolio:
    def __init__(self) -> None:
        self.scores = defaultdict(dict)
        for record in read_records():
            self.scores[record["graph"], record["arm"]][record["seed"]] = record["scores"]

    def values(self, name: str, arm: str = "default", source: str = "") -> np.ndarray:
        """Test scores in percent, by seed."""
        runs, key = self.scores[name, arm], f"test/{source}{metric_of(name)}"
        return 100 * np.array([runs[seed][key] for seed in sorted(runs)])

    def cells(self, names: list[str]) -> list[str]:
        ours, reference, untrained = (
            np.mean([self.values(name, *source).mean() for name in names])
            for source in ((), ("references", "reference_"), ("default", "untrained_"))
        )
        return [
            f"{ours:.1f}",
            f"{reference:.1f}",
            f"{ours - reference:+.1f}",
            f"{ours - untrained:+.1f}",
        ]

    def with_labels(self, names: list[str]) -> list[str]:
        """At seed 0, with the number of graphs on which fine-tuning beats the probe."""
        sources = [("default", "untrained_"), (), ("fine-tuned", "scratch_"), ("fine-tuned",)]
        scores = np.array([[self.values(name, *source)[0] for name in names] for source in sources])
        wins = f"{(scores[3] > scores[1]).sum()} of {len(names)}"
        return [*(f"{mean:.1f}" for mean in scores.mean(1)), wins]

    def row(self, name: str) -> list[str]:
        title = name + " (held back)" * (name in HELD_BACK)
        return [title, *self.cells([name]), self.best_reference(name)]

    def best_reference(self, name: str) -> str:
        pattern, scores = (
            rf"val/reference_([^_]+)_{metric_of(name)}",
            self.scores[name, "references"][0],
        )
        return max((v, m[1]) for key, v in scores.items() if (m := re.fullmatch(pattern, key)))[1]

    def effect(self, arm: str, names: list[str]) -> str:
        """Seed 0 of an arm against that of the default, with a 95% t-interval over the graphs."""
        gaps = [self.values(name, arm)[0] - self.values(name)[0] for name in names]
        return f"{np.mean(gaps):+.2f} ± {stats.t.ppf(0.975, len(gaps) - 1) * stats.sem(gaps):.2f}"


def tables() -> dict[str, str]:
    found, columns = Portfolio(), ["ours", "best cheap reference", "our lead", "over untrained"]
    rows, further = ([found.row(name) for name in names] for names in (NAMES, FURTHER_COLLECTIONS))
    rows += [
        ["**Node graphs**", *found.cells(NODE_GRAPHS), ""],
        ["**Collections**", *found.cells(COLLECTIONS), ""],
    ]
    by_kind = [[f"{kind} ({len(names)})", *found.cells(names)[:3]] for kind, names in KINDS.items()]
    effects = [
        [arm, *(found.effect(arm, names) for names in (NODE_GRAPHS, COLLECTIONS))]
        for arm in ("generator", "recent error", "regulariser")
    ]
    arms = [("dim", NODE_GRAPHS), ("learned", NODE_GRAPHS), ("dim", COLLECTIONS)]
    narrowed = [[str(d), *(found.effect(f"{arm}-{d}", names) for arm, names in arms)] for d in DIMS]
    clusters = [
        [name, *(f"{found.values(name, arm).mean():.1f}" for arm in ("default", "clusters"))]
        for name in NAMES
        if found.scores[name, "clusters"]
    ]
    kinds = {"Node graphs": NODE_GRAPHS, "Collections": COLLECTIONS}
    labelled = [[kind, *found.with_labels(names)] for kind, names in kinds.items()]
    trainings = ["untrained, probed", "pretrained, probed", "from scratch", "fine-tuned"]
    return {
        "portfolio-labels": markdown(["", *trainings, "fine-tuning wins on"], labelled),
        "portfolio": markdown(["", *columns, "which reference"], rows),
        "portfolio-further": markdown(["", *columns, "which reference"], further),
        "portfolio-kinds": markdown(["kind of graph (how many)", *columns[:3]], by_kind),
        "portfolio-ablation": markdown(["added", "node graphs", "collections"], effects),
        "portfolio-dims": markdown(
            ["`--dim`", "node graphs", "the same by a learned map", "collections"], narrowed
        ),
        "clusters": markdown(["accuracy (%)", "full graph", "clusters"], clusters),
    }
