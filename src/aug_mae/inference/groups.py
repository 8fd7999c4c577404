"""The clusters of a model's graph, and a line about each."""

import logging

import numpy as np
import pandas as pd

from aug_mae.answers import clusters
from aug_mae.arrays import with_skipped_rows
from aug_mae.data.base_module import BaseDataModule
from aug_mae.errors import InputError
from aug_mae.graph import Graph
from aug_mae.inference.embedding import embeddings
from aug_mae.io.table import listed
from aug_mae.methods import Method

log = logging.getLogger(__name__)

MAX_CLUSTERS = 1000
_DESCRIBED = 50
_MEMBERS = 3


def require_count(data: BaseDataModule, count: int | None) -> None:
    if (count or 0) > (most := min(data.graph.num_examples, MAX_CLUSTERS)):
        raise InputError(f"There can be {most:,} clusters at most. Lower `num_clusters`.")


def cluster_tables(
    model: Method, data: BaseDataModule, count: int | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each example's cluster, and each cluster's size, traits and some of its members."""
    require_count(data, count)
    graph = data.graph
    groups = clusters.cluster(embeddings(model, data).numpy(), graph.kinds, count, data.seed)
    summary = _summary(graph, groups)
    log.info(
        "%d clusters%s:", len(summary), "" if count else ", a number that `num_clusters` changes"
    )
    for row in summary.head(_DESCRIBED).itertuples():
        log.info(
            "%4d: %s rows. %sSuch as %s.",
            row.Index,
            f"{row.size:,}",
            row.traits and f"{row.traits}. ",
            row.members,
        )
    (ids, order, kinds), (groups,) = with_skipped_rows(
        graph.examples(), graph.skipped, groups.astype(float)
    )
    table = pd.DataFrame({"id": ids[order], "cluster": pd.array(groups[order], "Int64")})
    return (table if kinds is None else table.assign(type=kinds[order])).infer_objects(), summary


def _summary(graph: Graph, groups: np.ndarray) -> pd.DataFrame:
    """The members that it names have the most edges."""
    sizes, traits = np.bincount(groups), [list[str]()] * (groups.max() + 1)
    if (sample := graph.column_sample) is not None:
        owners = sample.nodes if graph.level == "node" else graph.graph_index[sample.nodes]
        kinds = np.zeros(len(owners), int) if graph.kinds is None else graph.kinds[sample.nodes]
        traits = list(
            clusters.traits(groups[owners], kinds, sample.values, sample.meanings, len(sizes))
        )
    degrees = graph.degrees if graph.level == "node" else np.zeros(len(groups))
    ids, members = graph.examples().ids, []
    for rows in np.split(np.lexsort((-degrees, groups)), sizes.cumsum()[:-1]):
        names = (
            [""] * _MEMBERS
            if graph.names is None
            else graph.names.take(rows[:_MEMBERS]).to_pylist()
        )
        members.append(listed(name or ids[row] for name, row in zip(names, rows, strict=False)))
    texts = ["; ".join(" ".join(trait.split())[:60] for trait in own) for own in traits]
    return pd.DataFrame({"size": sizes, "traits": texts, "members": members}).rename_axis("cluster")
