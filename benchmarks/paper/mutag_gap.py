"""How much of MUTAG's score is decided by the SVM: the published recipe, scored in other ways.

Only the first column follows the protocol, so this is a diagnosis and not a result.
"""

import numpy as np
from sklearn.preprocessing import StandardScaler

from aug_mae import recipes
from aug_mae.benchmark.tabulation import markdown
from aug_mae.evaluation.svm import svm_test_accuracy
from aug_mae.inference.untrained import untrained_embeddings
from benchmarks.paper.search import try_settings

SEEDS = range(10)


def scores(seed: int) -> list[list[float]]:
    """For the trained encoder and an untrained one: as they are, and with standardised columns."""
    run = try_settings(recipes.find("mutag"), [], seed)
    trained, data = run.model, run.data
    found = []
    for z in (run.embeddings(), untrained_embeddings(type(trained)(**trained.hparams), data)):
        versions = (z, StandardScaler().fit_transform(z))
        found.append([svm_test_accuracy(version, data.graph.labels) for version in versions])
    return found


if __name__ == "__main__":
    percent = 100 * np.array([scores(seed) for seed in SEEDS])
    rows = [
        [name, *(f"{column.mean():.1f} ± {column.std(ddof=1):.1f}" for column in runs.T)]
        for name, runs in zip(("trained", "untrained"), percent.swapaxes(0, 1), strict=True)
    ]
    print(markdown(["encoder", "as it is", "standardised columns"], rows))
