"""What a few lines of SciPy give with no training. Our embeddings are worth having if they win."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.utils.extmath import randomized_svd

from aug_mae.arrays import Matrix, as_dense, degree_cap, one_hot_degree, sample_rows, take_columns
from aug_mae.features.columns.components import relative_sizes
from aug_mae.features.columns.values import means_each_way
from aug_mae.features.defaults import FEW_COLUMNS, WALK_MIN_NODES
from aug_mae.features.reducers import Reducer, are_measurements
from aug_mae.features.sources import continuous, edge_attributes, spectral, walk, wl_labels
from aug_mae.features.sources.degrees import averaging, degree_profile

DIRECTIONS = 256
EIGENVECTORS = 64
SINGULAR_VECTORS = 32
EDGE_VECTORS = 16
WL_ROUNDS = 3
WALK_WIDTH = 256
WALK_STEPS = (10, 40)
WALK_STEPS_ON_LARGE_GRAPHS = (40, 80)
TABLE_DIRECTIONS = 64
_EXACT_NODES = 30_000
_BLOCK_COLUMNS = 32
_FITTED_ROWS = 50_000
_SINGULAR_NODES = 10**6  # Up to which the singular vectors and the walk are cheap.

Named = Iterator[tuple[str, Matrix]]
Step = Callable[[np.ndarray], np.ndarray]
Blocks = Callable[[], Iterable[np.ndarray]]  # Each call goes through the columns anew.


def node_references(
    features: Matrix | None,
    adjacency: sp.csr_array,
    rows: np.ndarray,
    groups: dict[str, np.ndarray] | None = None,
    edge_attr: np.ndarray | None = None,
) -> Named:
    """Each reference's `rows`. The whole graph is held for a few columns at a time.

    Each of the `groups` of features is also tried alone, since one may outweigh another.
    """
    reverse = _reverse_of(adjacency)
    yield from _of_structure(adjacency, reverse, rows, edge_attr)
    if features is None:
        return
    steps = _steps(adjacency, reverse, rows)
    parts = {"": None, **{f"-{name}": columns for name, columns in (groups or {}).items()}}
    for suffix, columns in parts.items():
        own, near, far, propagated, *targets = _after(
            steps, _blocks(take_columns(features, columns))
        )
        yield f"features{suffix}", own
        yield f"propagated{suffix}", propagated
        yield f"hops{suffix}", np.hstack([own, near, far, *targets])


def relation_references(
    features: Matrix | None, relations: list[sp.csr_array], rows: np.ndarray
) -> Named:
    """Those of each relation alone, and the features beside every relation's mean of them."""
    blocks, means = None if features is None or not relations else _blocks(features), []
    for number, relation in enumerate(relations, start=1):
        suffix, reverse = f"-relation{number}", _reverse_of(relation)
        yield from ((name + suffix, z) for name, z in _of_structure(relation, reverse, rows))
        if blocks is not None:
            own, near, far, propagated, *targets = _after(_steps(relation, reverse, rows), blocks)
            yield f"propagated{suffix}", propagated
            yield f"hops{suffix}", np.hstack([own, near, far, *targets])
            means.append(near)
    if means:
        yield "hops-relations", np.hstack([own, *means])


def _reverse_of(adjacency: sp.csr_array) -> sp.csr_array | None:
    return None if spectral.is_symmetric(adjacency) else adjacency.T.tocsr()


def _of_structure(
    adjacency: sp.csr_array,
    reverse: sp.csr_array | None,
    rows: np.ndarray,
    edge_attr: np.ndarray | None = None,
) -> Named:
    ways = [adjacency] if reverse is None else [adjacency, reverse]
    yield "degrees", np.hstack([degree_profile(way)[rows, :3] for way in ways])
    if edge_attr is not None:
        means = (own[rows] for own in means_each_way(edge_attr, adjacency, reverse is not None))
        yield "edges", np.hstack(list(means))
        for place, column in enumerate(
            edge_attributes.number_columns(adjacency, edge_attr), start=1
        ):
            yield (
                f"singular-number{place}",
                edge_attributes.embedding(adjacency, edge_attr[:, column], EDGE_VECTORS)[rows],
            )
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
    if (size := adjacency.shape[0]) <= _SINGULAR_NODES:
        yield "singular", _singular_vectors(adjacency, rows, is_directed=reverse is not None)
        stops = WALK_STEPS if size < WALK_MIN_NODES else WALK_STEPS_ON_LARGE_GRAPHS
        stages = walk.stages(adjacency, np.arange(size), min(WALK_WIDTH, size // 2 + 1), stops)
        yield from ((f"walk{steps}", z[rows]) for steps, z in zip(stops, stages, strict=True))


def _steps(adjacency: sp.csr_array, reverse: sp.csr_array | None, rows: np.ndarray) -> list[Step]:
    """A node's own row, its means over one and two hops, GCN's two steps, and its targets' mean."""
    mean = averaging(adjacency)
    looped = adjacency.astype(np.float32) + sp.eye_array(adjacency.shape[0], dtype=np.float32)
    root = sp.diags_array(looped.sum(1) ** -0.5)
    symmetric = (root @ looped @ root).tocsr()
    steps: list[Step] = [
        lambda x: x[rows],
        lambda x: mean[rows] @ x,
        lambda x: mean[rows] @ (mean @ x),
        lambda x: symmetric[rows] @ (symmetric @ x),
    ]
    return steps if reverse is None else [*steps, averaging(reverse[rows]).dot]


def _after(steps: list[Step], blocks: Blocks) -> Iterator[np.ndarray]:
    return map(np.hstack, zip(*([step(x) for step in steps] for x in blocks()), strict=True))


def _singular_vectors(adjacency: sp.csr_array, rows: np.ndarray, is_directed: bool) -> np.ndarray:
    """Unlike the leading eigenvectors, they also show groups that link to each other."""
    matrix = adjacency.astype(np.float32)
    left, right = (sp.diags_array((d + d.mean() + 1e-6) ** -0.5) for d in map(matrix.sum, (1, 0)))
    count = min(SINGULAR_VECTORS, *matrix.shape)
    targets, _, sources = randomized_svd(left @ matrix @ right, count, n_iter=15, random_state=0)
    return normalize(np.hstack([targets[rows], *[sources.T[rows]] * is_directed]))


def _blocks(features: Matrix) -> Blocks:
    """Scaled columns if they are few, else main directions. Counts get unit length first."""
    if features.shape[1] <= FEW_COLUMNS:
        standardised = StandardScaler().fit_transform(as_dense(features))
        scaled = (standardised * relative_sizes(features)).astype(np.float32)
        return lambda: [scaled]
    sample = sample_rows(features.shape[0], _FITTED_ROWS)
    rows = features if are_measurements(features[sample]) else normalize(features)
    fitted = rows[sample]
    directions = randomized_svd(fitted, min(DIRECTIONS, *fitted.shape), random_state=0)[2]
    parts = np.split(directions, range(_BLOCK_COLUMNS, len(directions), _BLOCK_COLUMNS))
    return lambda: ((rows @ part.T).astype(np.float32) for part in parts)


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
    if (reverse := _reverse_of(adjacency)) is not None:
        others = {"-reversed": reverse, "-undirected": spectral.symmetric(adjacency)}
        starts |= {name: (or_degrees(given, way), way, None) for name, way in others.items()}
    for suffix, (start, way, attributes) in starts.items():
        found = wl_labels.refine(start, way, WL_ROUNDS, attributes)
        for depth in range(1, WL_ROUNDS + 1):
            known = wl_labels.most_common(found[: depth + 1], graph_index, limit=50_000)
            counts = wl_labels.counts(found[: depth + 1], graph_index, known)[rows]
            yield f"wl{depth}{suffix}", counts
            yield f"wl{depth}{suffix}-log", counts.log1p()


def table_references(tables: dict[str, Matrix], rows: np.ndarray) -> Named:
    """Each table as it is and, if it is sparse, by its main directions."""
    for name, table in tables.items():
        yield name, table[rows]
        if sp.issparse(table):
            yield f"{name}-svd", Reducer.fit(table, TABLE_DIRECTIONS)(table[rows])
