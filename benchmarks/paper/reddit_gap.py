"""Why sums score badly on REDDIT-BINARY: a recipe's embeddings, scored in other ways.

With no argument that is the lighter recipe. `baselines/graphmae/reddit-binary` takes far longer.
The scores are means of five folds that are not the protocol's, so this is a diagnosis.
"""

import argparse

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.svm import SVC

from aug_mae import recipes
from benchmarks.paper.search import FIRST_SEED, try_settings

LIGHTER = ["model.hidden_dim=64", "model.lr=0.001", "trainer.max_epochs=3"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", nargs="?")
    recipe = parser.parse_args().recipe
    changes = [] if recipe else LIGHTER
    run = try_settings(recipes.find(recipe or "reddit-binary"), changes, FIRST_SEED)
    sums, graph = run.embeddings(), run.data.graph
    sizes, folds = np.diff(graph.offsets), StratifiedKFold(5, shuffle=True, random_state=1)
    variance = np.square(sums - sums.mean(0)).sum(1)
    share = variance[sizes >= np.quantile(sizes, 0.95)].sum() / variance.sum()
    print(f"{sizes.min()} to {sizes.max()} nodes. The largest 5% hold {share:.0%} of the variance.")
    for name, z in (("sum", sums), ("sqrt", sums / np.sqrt(sizes)[:, None])):
        for penalty in (10, 100, 1000):
            score = cross_val_score(SVC(C=penalty), z, graph.labels, cv=folds).mean()
            print(f"{name} pooling, C = {penalty}: {score:.1%}")
