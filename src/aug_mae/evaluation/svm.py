"""The graph protocol: an RBF SVM in ten folds, with C chosen inside each.

The same fits as `GridSearchCV(SVC())`, but all of them share one matrix of squared distances,
and the five values of C share each kernel.
"""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import sklearn
import torch
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC

PENALTIES = (1e-3, 1e-2, 0.1, 1.0, 10.0)
OUTER_FOLDS = 10
INNER_FOLDS = 5
TEST_FOLD_SEED = 0
VALIDATION_FOLD_SEED = 1
MIN_LARGEST_CLASS = OUTER_FOLDS
MIN_SECOND_CLASS = 3


def svm_bytes(num_graphs: int) -> int:
    """The distances, and a kernel with its slices for each thread."""
    return 8 * num_graphs**2 * (1 + 2 * _threads())


def svm_test_accuracy(z: np.ndarray, labels: np.ndarray) -> float:
    """Mean accuracy on the ten held-out folds."""
    return _NestedSearch(z, labels).run(TEST_FOLD_SEED, score_held_out=True)


def svm_validation_accuracy(z: np.ndarray, labels: np.ndarray) -> float:
    """Mean of the best inner scores, under other folds than the test's. The graphs are the same."""
    return _NestedSearch(z, labels).run(VALIDATION_FOLD_SEED, score_held_out=False)


def _threads() -> int:
    return min(torch.get_num_threads(), OUTER_FOLDS)


class _NestedSearch:
    def __init__(self, z: np.ndarray, labels: np.ndarray) -> None:
        z = z.astype(np.float64)
        self.labels = labels
        self.distances = euclidean_distances(z - z.mean(0), squared=True)
        self.width, self.means, self.squares = z.shape[1], z.mean(1), np.square(z).mean(1)

    def run(self, fold_seed: int, score_held_out: bool) -> float:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            outer = StratifiedKFold(OUTER_FOLDS, shuffle=True, random_state=fold_seed)
            folds = [
                (train, test, list(StratifiedKFold(INNER_FOLDS).split(train, self.labels[train])))
                for train, test in outer.split(self.labels, self.labels)
            ]

        def score(fold: tuple[np.ndarray, np.ndarray, list]) -> float:
            train, test, inner = fold
            means = np.mean([self.accuracies(train[a], train[b], PENALTIES) for a, b in inner], 0)
            if not score_held_out:
                return means.max()
            return self.accuracies(train, test, (PENALTIES[means.argmax()],))[0]

        with ThreadPoolExecutor(_threads()) as pool:  # libsvm releases the interpreter's lock.
            return float(np.mean(list(pool.map(score, folds))))

    def accuracies(
        self, train: np.ndarray, test: np.ndarray, penalties: tuple[float, ...]
    ) -> list[float]:
        variance = self.squares[train].mean() - self.means[train].mean() ** 2
        gamma = 1 / (self.width * variance) if variance > 0 else 1  # SVC's gamma="scale"
        fit_kernel, test_kernel = (
            np.exp(-gamma * self.distances.take(rows, 0).take(train, 1)) for rows in (train, test)
        )
        scores = []
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            for penalty in penalties:
                # With a random_state of its own, SVC leaves NumPy's global generator alone.
                svm = SVC(C=penalty, kernel="precomputed", random_state=0)
                predicted = svm.fit(fit_kernel, self.labels[train]).predict(test_kernel)
                scores.append(float(np.mean(predicted == self.labels[test])))
        return scores
