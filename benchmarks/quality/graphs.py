"""The portfolio's real graphs, read as a user's files would be."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from aug_mae import FileDataModule, GraphDataModule, NodeDataModule
from aug_mae.data.datasets.raw import data_root
from aug_mae.ingest.raw_graph import RawGraph, Values
from aug_mae.io.numbers import NumberReader
from aug_mae.splits import is_labelled

KINDS = {
    "Words or text": [
        *("cora_ml", "cora", "cora_text", "blogcatalog", "photo"),
        *("pubmed", "facebook", "citeseer_m10"),
    ],
    "Neighbours differ": ["wisconsin", "chameleon_filtered", "actor"],
    "Tables": ["minesweeper", "reddit_banned", "us_counties", "california_houses", "twitch_engb"],
    "Kinds, relations, directions": [
        *("acm_hetero", "imdb_hetero", "aifb", "codex_s", "email_eu", "bitcoin_otc"),
        "freebase_movies",
    ],
    "No features": ["lastfm", "usa_airports", "dblp_coauthors_317k", "polblogs", "yelpchi_users"],
    "Collections": ["MUTAG", "PROTEINS", "IMDB-MULTI", "Mutagenicity", "IMDB-BINARY"],
}
NAMES = [name for names in KINDS.values() for name in names]
# No setting is chosen on these.
SET_ASIDE = [
    *("pubmed", "facebook", "citeseer_m10", "actor", "california_houses", "twitch_engb"),
    *("freebase_movies", "polblogs", "yelpchi_users", "IMDB-BINARY"),
]
LARGE = "dblp_coauthors_317k"
DEVELOPMENT = [name for name in NAMES if name not in (*SET_ASIDE, LARGE)]
# For leaving blocks out: no collection above has words, numbers or values on its edges.
NEIGHBOURHOODS = [f"{name}/neighbourhoods" for name in ("cora_ml", "us_counties", "bitcoin_otc")]
GROUPS = {
    "nodes": [name for name in NAMES if name not in KINDS["Collections"]],
    "collections": KINDS["Collections"],
    "development": DEVELOPMENT,
}
DIRECTED = ("aifb", "codex_s", "email_eu", "bitcoin_otc")

_EDGE_FEATURES = {
    **{
        name: ["relation"]
        for name in ("acm_hetero", "imdb_hetero", "freebase_movies", "aifb", "codex_s")
    },
    "bitcoin_otc": ["weight", "time"],
}


def is_collection(name: str) -> bool:
    return name in (*KINDS["Collections"], *NEIGHBOURHOODS)


def read(name: str) -> RawGraph:
    if name in NEIGHBOURHOODS:
        return _neighbourhoods(read(name.partition("/")[0]))
    if name == "acm_hetero":
        return _with_papers_words(files_of(name))
    if files := files_of(name):
        return FileDataModule(**files).read()
    graph = (GraphDataModule if is_collection(name) else NodeDataModule)(name).graph
    raw = RawGraph(
        *graph.edge_index.numpy(),
        np.arange(graph.num_nodes),
        np.arange(graph.num_examples),
        matrix=None if name.startswith("IMDB") else graph.features,  # Theirs are only degrees.
        offsets=graph.offsets,
        labels=graph.labels,
    )
    return replace(raw, matrix=(raw.matrix > 0).astype(np.float32)) if name == "cora" else raw


def _neighbourhoods(raw: RawGraph, count: int = 1000, size: int = 12) -> RawGraph:
    """Labelled nodes with some of their neighbours, each a graph with its centre's label."""
    rng, members, rows, ends = np.random.default_rng(0), [], [], []
    centres = rng.permutation(np.flatnonzero(is_labelled(raw.labels)))[:count]
    for centre in centres:
        near = np.union1d(raw.sources[raw.targets == centre], raw.targets[raw.sources == centre])
        nodes = np.union1d(rng.permutation(near)[:size], [centre])
        rows.append(np.flatnonzero(np.isin(raw.sources, nodes) & np.isin(raw.targets, nodes)))
        own = np.searchsorted(nodes, [raw.sources[rows[-1]], raw.targets[rows[-1]]])
        ends.append(own + sum(map(len, members)))
        members.append(nodes)
    nodes, values = np.concatenate(members), raw.edge_values

    def taken(reader: NumberReader | None, rows: np.ndarray) -> NumberReader | None:
        return reader and NumberReader(reader.table.take(rows), reader.reading)

    return RawGraph(
        *np.hstack(ends),
        np.arange(len(nodes)),
        np.arange(len(centres)),
        attributes=taken(raw.attributes, nodes),
        matrix=None if raw.matrix is None else raw.matrix[nodes],
        edge_values=values and Values(taken(values.attributes, np.concatenate(rows))),
        offsets=np.cumsum([0, *map(len, members)]),
        labels=raw.labels[centres],
    )


def _with_papers_words(files: dict[str, Any]) -> RawGraph:
    """A matrix of features is for all nodes, so the papers' words go into their table as tags."""
    papers = pd.read_csv(path := files["nodes"][1])
    words = sp.load_npz(path.with_name("features_paper.npz")).tolil().rows
    papers["words"] = ["|".join(f"w{word}" for word in row) for row in words]
    with tempfile.TemporaryDirectory() as folder:
        files["nodes"][1] = Path(folder, "nodes_paper.csv")
        papers.to_csv(files["nodes"][1], index=False)
        return FileDataModule(**files).read()


def files_of(name: str) -> dict[str, Any]:
    """The options of FileDataModule, unless the graph is a benchmark set."""
    root = data_root(None)
    if name == "facebook":
        ends = {"edges": "_edges.csv", "nodes": "_target.csv", "features": ".json"}
        files = {k: root / f"own/facebook_pages/facebook{end}" for k, end in ends.items()}
        return files | {"label": "page_type"}
    if not (folder := next(root.glob(f"[pr]*/{name}"), None)):
        return {}
    nodes = sorted(folder.glob("nodes*"))
    return {
        "edges": next(folder.glob("edges.*")),
        "nodes": nodes,
        "features": next(folder.glob("features.np?"), None),
        "label": "label",
        "ignore": ["split"] * (name in ("acm_hetero", "freebase_movies", "aifb")),
        "edge_features": _EDGE_FEATURES.get(name),
        "directed": name in DIRECTED,
    }
