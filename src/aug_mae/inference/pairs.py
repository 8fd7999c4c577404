"""Look-alikes and missing links of a model's graph."""

import logging
from functools import partial

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch.nn.functional as F

from aug_mae.answers import search
from aug_mae.answers.link_evidence import Evidence
from aug_mae.answers.link_graph import MASKED_SHARE, LinkGraph
from aug_mae.answers.links import RECALL_AT, Scorer
from aug_mae.answers.tables import pair_table
from aug_mae.arrays import as_dense
from aug_mae.data.base_module import BaseDataModule
from aug_mae.errors import InputError
from aug_mae.inference.embedding import embed_graph, embeddings
from aug_mae.memory import require_memory
from aug_mae.methods import Method

log = logging.getLogger(__name__)

_BYTES_A_PAIR = 200
_MAX_COLUMNS = 2048  # The default recipe reduces the features to fewer.


def require_links(data: BaseDataModule) -> None:
    if data.graph.offsets is not None:
        raise InputError("`links` is for the nodes of one graph, and this is a collection.")
    if not data.graph.adjacency.nnz:
        raise InputError("`links` learns from the edges between nodes, and there are none.")


def require_room(data: BaseDataModule, top: int, sources: np.ndarray | None = None) -> None:
    count = data.graph.num_examples
    rows = (count if sources is None else len(sources)) * min(top, count)
    require_memory(_BYTES_A_PAIR * rows, f"A table of {rows:,} pairs", "Lower `top`.")


def similar_table(
    model: Method, data: BaseDataModule, top: int, sources: np.ndarray | None = None
) -> pd.DataFrame:
    require_room(data, top, sources)
    examples = data.graph.examples()
    sources = examples.order if sources is None else sources
    found = search.similar(
        embeddings(model, data).numpy(), sources, data.graph.kinds, top, data.seed
    )
    return pair_table(examples, sources, *found)


class Links:
    """Suggests links in one graph. It trains a scorer for a side only if it was given none."""

    def __init__(self, model: Method, data: BaseDataModule, scorers: list[Scorer]) -> None:
        require_links(data)
        graph, schema, self.data, self.scorers = data.graph, data.schema, data, list(scorers)
        if graph.timed_edges is None and any(scorer.has_times for scorer in scorers):
            raise InputError(
                "The model's links go by the edges' times. Name their column with `time`."
            )
        if graph.timed_edges is not None:
            self.scorers = [scorer for scorer in scorers if scorer.has_times]
        width = 0 if schema is None else schema.feature_width(graph.x.shape[1])
        self.graph = LinkGraph.of(
            graph.adjacency,
            np.zeros(graph.num_nodes, int) if graph.kinds is None else graph.kinds,
            bool(schema and schema.is_bipartite),
            as_dense(graph.features[:, :width]) if 0 < width <= _MAX_COLUMNS else None,
            graph.timed_edges,
            graph.refused_edges,
        )
        self.describe = partial(_embed_under, model, data)
        self._evidence: dict[int, Evidence] = {}

    def scorer(self, side: int = 0) -> Scorer:
        if not (found := [scorer for scorer in self.scorers if scorer.side == side]):
            found = [Scorer.fit(self.graph, self.describe, side, self.data.seed)]
            self.scorers += found
            log.info(
                "Links: with %s %.0f%% of the edges hidden, recall@%d is %.3f, and %.3f by "
                "popularity.%s",
                "the latest" if found[0].has_times else "a random",
                100 * MASKED_SHARE,
                RECALL_AT,
                *(found[0].scores[name] for name in ("recall", "popularity_recall")),
                "" if found[0].has_times else " Later edges are harder: `time` scores those.",
            )
        return found[0]

    def table(
        self, top: int, sources: np.ndarray | None = None, allowed: np.ndarray | None = None
    ) -> pd.DataFrame:
        """By default for every node or, of two sides, for the first."""
        require_room(self.data, top, sources)
        examples, sides = self.data.graph.examples(), self.graph.kinds * self.graph.is_bipartite
        sources = examples.order[sides[examples.order] == 0] if sources is None else sources
        if (
            allowed is not None
            and len(sources)
            and not np.isin(allowed, self.graph.side(1 - sides[sources[0]])).any()
        ):
            raise InputError("`candidates` has no node that these ids could link to. Give others.")
        width = min(top, len(sides))
        targets, shares = np.full((len(sources), width), -1), np.zeros((len(sources), width), "f4")
        for side in np.unique(sides[sources]).tolist():
            scorer, rows = self.scorer(side), sides[sources] == side
            if side not in self._evidence:
                self._evidence[side] = scorer.evidence(self.graph, self.describe)
            found = scorer.suggest(self._evidence[side], sources[rows], top, allowed)
            targets[rows, : found[0].shape[1]], shares[rows, : found[0].shape[1]] = found
        return pair_table(examples, sources, targets, shares)


def _embed_under(model: Method, data: BaseDataModule, edges: sp.csr_array) -> np.ndarray | None:
    """From the user's features alone: the built ones would give the masked edges away."""
    graph, x = data.graph, data.graph.x
    if data.schema is None or not (width := data.schema.feature_width(x.shape[1])):
        return None
    if width < x.shape[1]:
        x = F.pad(x[:, :width], (0, x.shape[1] - width))
    kept = edges[tuple(graph.edge_index.numpy())] != 0
    return embed_graph(model, data, graph.with_edges(kept).replaced(x=x)).numpy()
