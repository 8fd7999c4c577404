"""The predictor with half of the labels known, beside its linear model and its trees alone.

Scores are on the other half, as means over two splits. With --val they are on known labels that
the predictor holds out, which is what any choice must go by.
"""

import argparse
import time

import numpy as np

from aug_mae.answers.labels import fit_blend, score
from aug_mae.evaluation.metrics import Metric
from aug_mae.inference.predictions import chosen_columns, surroundings
from aug_mae.run.training import quieten_lightning
from aug_mae.splits import UNLABELLED, is_labelled, stratified_folds
from benchmarks.quality import graphs
from benchmarks.quality.portfolio import encoded, trained

METRICS = {
    **dict.fromkeys(("us_counties", "california_houses"), "r2"),
    **dict.fromkeys(("minesweeper", "reddit_banned"), "average_precision"),
    **dict.fromkeys(("twitch_engb", "cora_ml"), "accuracy"),
}


def measure(name: str, on_val: bool) -> list[float]:
    start, data = time.perf_counter(), encoded(name, graphs.read(name), {})
    model = trained(name, data, {}, seed=0).model
    around, training = surroundings(model, data, chosen_columns(data)), time.perf_counter() - start
    metric, found = Metric(METRICS[name]), []
    rows = np.flatnonzero(is_labelled(data.graph.labels))
    classes = 0 if metric.name == "r2" else int(data.graph.labels.max()) + 1
    for seed in range(2):
        labels = data.graph.labels.copy()
        folds = stratified_folds(labels[rows], 8, seed)
        if on_val:
            labels[rows[folds >= 4]] = UNLABELLED if classes else np.nan
        tested, start = rows[folds == 0] if on_val else rows[folds >= 4], time.perf_counter()
        blend, held = fit_blend(around, labels, classes, seed, tested)
        seconds = time.perf_counter() - start
        each = blend.linear(around.z[tested], classes), held.reference, held.ours
        found.append([*(100 * score(metric, held.labels, own) for own in each), training, seconds])
    return np.mean(found, axis=0).tolist()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--val", action="store_true")
    options, table = parser.parse_args(), {}
    quieten_lightning()
    print("| | linear | trees | ours | seconds of training | of predicting |")
    for graph in (*METRICS, "mean"):
        table[graph] = (
            measure(graph, options.val) if graph in METRICS else np.mean([*table.values()], 0)
        )
        print(f"| {graph} | {' | '.join(f'{own:.1f}' for own in table[graph])} |", flush=True)
