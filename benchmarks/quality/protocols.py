"""Five ways to score embeddings, from one label a class to none at all.

Of at most 10,000 labelled rows, 60% are for the test. Whatever is chosen, for our embeddings and
for a reference alike, is chosen on the other 40%.
"""

import math
import warnings
from collections.abc import Iterator

import numpy as np
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import normalized_mutual_info_score, roc_auc_score
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.utils.extmath import randomized_svd

from aug_mae.arrays import Matrix, as_dense, sample_rows
from aug_mae.evaluation.fair_probe import fit_probe
from aug_mae.evaluation.metrics import Metric
from aug_mae.graph import Graph
from aug_mae.splits import TEST, TRAIN, stratified_split

PROTOCOLS = ("1 label", "5 labels", "20%", "clusters", "nearest")
MAX_ROWS = 10_000
MAX_DENSE_WIDTH = 1024
DRAWS = 10
NEAREST = 10
QUANTILES = 5
RARE = 0.35


class Protocols:
    """A score is accuracy, or ROC-AUC if one of two classes is rare.

    A numeric label is scored by R² with 20% of the labels, and else by its quintile as a class.
    """

    def __init__(self, graph: Graph, with_test: bool) -> None:
        is_numeric = graph.labels.dtype.kind == "f"
        labelled = np.flatnonzero(np.isfinite(graph.labels) if is_numeric else graph.labels >= 0)
        self.rows = labelled[sample_rows(len(labelled), MAX_ROWS)]
        self.labels = self.classes = graph.labels[self.rows]
        self.metric = "accuracy"
        if is_numeric:
            cuts = np.quantile(self.labels, np.arange(1, QUANTILES) / QUANTILES)
            self.classes = np.searchsorted(cuts, self.labels)
        elif set(self.labels) == {0, 1} and abs(self.labels.mean() - 0.5) > 0.5 - RARE:
            self.metric = "roc_auc"
        is_test = stratified_split(self.classes, 0, 0.2, 0.2) == TEST
        self.seen = np.flatnonzero(~is_test)
        self.parts = {"val": self.seen} | ({"test": np.flatnonzero(is_test)} if with_test else {})

    def __call__(self, z: Matrix) -> dict[str, float]:
        """`z` has a row for each of `rows`."""
        with warnings.catch_warnings(action="ignore"):  # Of classes with one member, and the like.
            found = {"20%": self._fifth(z)}
            scalings = list(_scalings(z))
            for name, shots in (("1 label", 1), ("5 labels", 5)):
                found[name] = _best([self._few_labels(x, shots) for x in scalings])
            unit = [normalize(x) for x in scalings[:2]]
            found["clusters"] = _best([self._clusters(x) for x in unit])
            found["nearest"] = _best([self._nearest(x) for x in unit])
        return {
            f"{part}/{name}": round(100 * found[name][part], 2)
            for name in PROTOCOLS
            for part in self.parts
        }

    def _fifth(self, z: Matrix) -> dict[str, float]:
        """The fair probe. A small graph has up to five splits of the rows that are seen."""
        metric, found = Metric("r2" if self.labels.dtype.kind == "f" else self.metric), []
        for seed in range(min(5, math.ceil(1500 / len(self.seen)))):
            is_train = stratified_split(self.classes[self.seen], seed, 0.5, 0.25) == TRAIN
            parts = self.parts | {"val": self.seen[~is_train]}
            probe = fit_probe(z, self.labels, self.seen[is_train], parts["val"], metric)
            found.append({k: metric(self.labels[v], probe.outputs(z[v])) for k, v in parts.items()})
        return _mean(found)

    def _few_labels(self, x: np.ndarray, shots: int) -> dict[str, float]:
        rng, found = np.random.default_rng(shots), []
        members = [
            self.seen[self.classes[self.seen] == k] for k in np.unique(self.classes[self.seen])
        ]
        for _ in range(DRAWS):
            train = np.concatenate([rng.permutation(own)[:shots] for own in members])
            model = LogisticRegression(C=3, tol=1e-3).fit(x[train], self.classes[train])
            parts = self.parts | {"val": np.setdiff1d(self.seen, train)}
            found.append({name: self._score(model, x, rows) for name, rows in parts.items()})
        return _mean(found)

    def _score(self, model: LogisticRegression, x: np.ndarray, rows: np.ndarray) -> float:
        if self.metric == "roc_auc":
            return roc_auc_score(self.classes[rows], model.decision_function(x[rows]))
        return np.mean(model.predict(x[rows]) == self.classes[rows])

    def _clusters(self, x: np.ndarray) -> dict[str, float]:
        """The NMI of k-means, with as many clusters as there are classes."""
        means = KMeans(len(np.unique(self.classes)), n_init=5, random_state=0)
        found = means.fit(x[sample_rows(len(x), 3000)]).predict(x)
        return {
            name: normalized_mutual_info_score(self.classes[rows], found[rows])
            for name, rows in self.parts.items()
        }

    def _nearest(self, x: np.ndarray) -> dict[str, float]:
        """The share of a row's ten nearest in its part that have its class."""
        found = {}
        for name, rows in self.parts.items():
            asked, classes = sample_rows(len(rows), 1000), self.classes[rows]
            cosines = x[rows[asked]] @ x[rows].T
            cosines += np.random.default_rng(0).random(len(rows), np.float32) * 1e-6  # Breaks ties.
            cosines[np.arange(len(asked)), asked] = -2
            nearest = np.argpartition(-cosines, NEAREST)[:, :NEAREST]
            found[name] = np.mean(classes[nearest] == classes[asked, None])
        return found


def _scalings(z: Matrix) -> Iterator[np.ndarray]:
    """Centred rows of mean length 1: as they are, with standardised columns, and of unit length."""
    if z.shape[1] > MAX_DENSE_WIDTH:
        z = z @ randomized_svd(z, min(256, *z.shape), random_state=0)[2].T
    z = as_dense(z).astype(np.float32)
    centred = z - z.mean(0)
    for x in (centred, StandardScaler().fit_transform(z), normalize(centred)):
        yield x / max(np.linalg.norm(x, axis=1).mean(), 1e-12)


def _best(scores: list[dict[str, float]]) -> dict[str, float]:
    return max(scores, key=lambda own: own["val"])


def _mean(scores: list[dict[str, float]]) -> dict[str, float]:
    return {name: float(np.mean([own[name] for own in scores])) for name in scores[0]}
