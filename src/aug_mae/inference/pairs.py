"""Look-alikes and missing links of a model's graph."""

import logging
from functools import partial

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch.nn.functional as F

from aug_mae.answers import search
from aug_mae.answers.links import MASKED_SHARE, RECALL_AT, LinkModel
from aug_mae.answers.tables import pair_table
from aug_mae.data.base_module import BaseDataModule
from aug_mae.errors import InputError
from aug_mae.inference.embedding import embed_graph, embeddings
from aug_mae.memory import require_memory
from aug_mae.methods import Method

log = logging.getLogger(__name__)

_BYTES_A_PAIR = 200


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
    found = search.similar(embeddings(model, data).numpy(), sources, data.graph.kinds, top)
    return pair_table(examples, sources, *found)


def link_table(
    links: LinkModel, data: BaseDataModule, top: int, sources: np.ndarray | None = None
) -> pd.DataFrame:
    require_room(data, top, sources)
    examples = data.graph.examples()
    sources = examples.order if sources is None else sources
    sources = sources[np.isin(sources, links.sources)]
    return pair_table(examples, sources, *links.suggest(sources, top))


def fit_links(model: Method, data: BaseDataModule) -> LinkModel:
    graph, schema = data.graph, data.schema
    require_links(data)
    kinds = np.zeros(graph.num_nodes, int) if graph.kinds is None else graph.kinds
    links = LinkModel(
        graph.adjacency,
        partial(_embed_under, model, data),
        kinds,
        bool(schema and schema.is_bipartite),
        data.seed,
        graph.refused_edges,
    )
    log.info(
        "Links: with %.0f%% of the edges hidden, recall@%d is %.3f, and %.3f by popularity.",
        100 * MASKED_SHARE,
        RECALL_AT,
        links.scores["recall"],
        links.scores["popularity_recall"],
    )
    return links


def _embed_under(model: Method, data: BaseDataModule, edges: sp.csr_array) -> np.ndarray | None:
    """From the user's features alone: the built ones would give the masked edges away."""
    graph, x = data.graph, data.graph.x
    if data.schema is None or not (width := data.schema.feature_width(x.shape[1])):
        return None
    if width < x.shape[1]:
        x = F.pad(x[:, :width], (0, x.shape[1] - width))
    kept = edges[tuple(graph.edge_index.numpy())] != 0
    return embed_graph(model, data, graph.with_edges(kept).replaced(x=x)).numpy()
