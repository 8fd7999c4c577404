"""What a few lines of SciPy give with no training. Our embeddings are worth having if they win."""

from collections.abc import Callable, Iterator

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.utils.extmath import randomized_svd

from aug_mae.arrays import Matrix, as_dense, degree_cap, one_hot_degree, sample_rows, take_columns
from aug_mae.features import continuous, patterns, spectral
from aug_mae.features.blocks import incident_means, outgoing_means
from aug_mae.features.components import relative_sizes
from aug_mae.features.condensing import FEW_COLUMNS, are_measurements
from aug_mae.features.degrees import averaging, degree_profile

DIRECTIONS, EIGENVECTORS, SINGULAR_VECTORS, PATTERN_ROUNDS = 256, 64, 32, 3
_EXACT_NODES, _BLOCK_COLUMNS, _FITTED_ROWS = 30_000, 32, 50_000
_SINGULAR_NODES = 10**6  # Its tables are all in memory.

Named = Iterator[tuple[str, Matrix]]


def node_references(
    features: Matrix | None,
    adjacency: sp.csr_array,
    rows: np.ndarray,
    groups: dict[str, np.ndarray] | None = None,
    edge_attr: np.ndarray | None = None,
) -> Named:
    """Each reference's `rows`. The whole graph is held for a few columns at a time.

    Each of the `groups` of features is also tried alone, since one may drown another.
    """
    reverse = adjacency.T.tocsr() if _is_directed(adjacency) else None
    ways = [adjacency] if reverse is None else [adjacency, reverse]
    yield "degrees", np.hstack([degree_profile(way)[rows, :3] for way in ways])
    if edge_attr is not None:
        means = [incident_means] if reverse is None else [incident_means, outgoing_means]
        yield "edges", np.hstack([mean(edge_attr, adjacency)[rows] for mean in means])
    matrix = spectral.regularised(adjacency)
    if 10 * EIGENVECTORS < matrix.shape[0] <= _EXACT_NODES and matrix.nnz:
        start = np.random.default_rng(0).random(matrix.shape[0])
        vectors = sp.linalg.eigsh(
            matrix.astype(float), EIGENVECTORS, which="LA", tol=1e-3, v0=start
        )[1]
    else:
        vectors = spectral.leading_eigenvectors(matrix, EIGENVECTORS)[1]
    yield "spectral", normalize(vectors[rows]).astype(np.float32)
    del matrix, vectors
    if adjacency.shape[0] <= _SINGULAR_NODES:
        yield "singular", _singular_vectors(adjacency, rows, is_directed=reverse is not None)
    if features is None:
        return

    mean = averaging(adjacency)
    looped = adjacency.astype(np.float32) + sp.eye_array(adjacency.shape[0], dtype=np.float32)
    root = sp.diags_array(looped.sum(1) ** -0.5)
    symmetric = (root @ looped @ root).tocsr()
    steps: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "own": lambda x: x[rows],
        "near": lambda x: mean[rows] @ x,
        "far": lambda x: mean[rows] @ (mean @ x),
        "propagated": lambda x: symmetric[rows] @ (symmetric @ x),
    }
    if reverse is not None:
        target_mean = averaging(reverse[rows])
        steps["targets"] = lambda x: target_mean @ x
    parts = {"": None, **{f"-{name}": columns for name, columns in (groups or {}).items()}}
    for suffix, columns in parts.items():
        part = take_columns(features, columns)
        blocks = [[step(x) for step in steps.values()] for x in _feature_blocks(part)]
        own, near, far, propagated, *targets = map(np.hstack, zip(*blocks, strict=True))
        yield f"features{suffix}", own
        yield f"propagated{suffix}", propagated
        yield f"hops{suffix}", np.hstack([own, near, far, *targets])


def relation_references(
    features: Matrix | None, relations: list[sp.csr_array], rows: np.ndarray
) -> Named:
    """Those of each relation alone, and the features beside every relation's mean of them."""
    own, means = [], []
    for number, relation in enumerate(relations, start=1):
        for name, matrix in node_references(features, relation, rows):
            if name == "features":
                own = [matrix]
                continue
            yield f"{name}-relation{number}", matrix
            if name == "hops":
                means.append(np.hsplit(matrix, matrix.shape[1] // own[0].shape[1])[1].copy())
    if means:
        yield "hops-relations", np.hstack(own + means)


def _singular_vectors(adjacency: sp.csr_array, rows: np.ndarray, is_directed: bool) -> np.ndarray:
    """Unlike the leading eigenvectors, they also show groups that link to each other."""
    matrix = adjacency.astype(np.float32)
    left, right = (sp.diags_array((d + d.mean() + 1e-6) ** -0.5) for d in map(matrix.sum, (1, 0)))
    count = min(SINGULAR_VECTORS, *matrix.shape)
    targets, _, sources = randomized_svd(left @ matrix @ right, count, n_iter=15, random_state=0)
    return normalize(np.hstack([targets[rows], *[sources.T[rows]] * is_directed]))


def _is_directed(adjacency: sp.csr_array) -> bool:
    """By one product with random numbers, since a transposed copy would take memory."""
    probe = np.random.default_rng(0).random(adjacency.shape[0], np.float32)
    return not np.allclose(adjacency @ probe, probe @ adjacency, rtol=1e-3)


def _feature_blocks(features: Matrix) -> Iterator[np.ndarray]:
    """Scaled columns if they are few, else main directions. Counts get unit length first."""
    if features.shape[1] <= FEW_COLUMNS:
        standardised = StandardScaler().fit_transform(as_dense(features))
        yield (standardised * relative_sizes(features)).astype(np.float32)
        return
    sample = sample_rows(features.shape[0], _FITTED_ROWS)
    rows = features if are_measurements(features[sample]) else normalize(features)
    fitted = rows[sample]
    directions = randomized_svd(fitted, min(DIRECTIONS, *fitted.shape), random_state=0)[2]
    for start in range(0, len(directions), _BLOCK_COLUMNS):
        yield (rows @ directions[start : start + _BLOCK_COLUMNS].T).astype(np.float32)


def collection_references(
    features: Matrix | None,
    adjacency: sp.csr_array,
    graph_index: np.ndarray,
    rows: np.ndarray,
    edge_attr: np.ndarray | None = None,
) -> Named:
    """Pooled features, and Weisfeiler-Lehman counts up to each depth, plain and as logs."""

    def or_degrees(matrix: Matrix | None, way: sp.csr_array = adjacency) -> Matrix:
        return one_hot_degree(way, degree_cap(way)) if matrix is None else matrix

    given, features = features, or_degrees(features)
    offsets = np.searchsorted(graph_index, np.arange(graph_index[-1] + 2))
    nodes = np.arange(len(graph_index))
    members = sp.csr_array((np.ones(len(nodes), np.float32), (graph_index, nodes)))[rows]
    sums = as_dense(members @ features)
    yield "pooled", np.hstack([sums, sums / members.sum(1)[:, None]])
    is_number = continuous.are_continuous_on(edge_attr)
    if (of_edges := continuous.edge_summaries(adjacency, edge_attr, is_number, offsets)).shape[1]:
        yield "edges", of_edges[rows]
    starts = {"": (features, adjacency, edge_attr)}
    if (is_continuous := continuous.are_continuous(features)).any():
        numbers = as_dense(take_columns(features, is_continuous))
        yield "summaries", continuous.summaries(numbers, adjacency, offsets[:-1])[rows]
        discrete = or_degrees(continuous.without(features, is_continuous))
        starts["-discrete"] = discrete, adjacency, edge_attr
    if _is_directed(adjacency):
        others = {"-reversed": adjacency.T.tocsr(), "-undirected": spectral.symmetric(adjacency)}
        starts |= {name: (or_degrees(given, way), way, None) for name, way in others.items()}
    for suffix, (start, way, attributes) in starts.items():
        found = patterns.node_patterns(start, way, PATTERN_ROUNDS, attributes)
        for depth in range(1, PATTERN_ROUNDS + 1):
            known = patterns.common_patterns(found[: depth + 1], graph_index, limit=50_000)
            counts = patterns.pattern_counts(found[: depth + 1], graph_index, known)[rows]
            yield f"wl{depth}{suffix}", counts
            yield f"wl{depth}{suffix}-log", counts.log1p()
