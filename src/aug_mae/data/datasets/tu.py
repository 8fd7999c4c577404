"""Any set of the TU collection (Morris et al., 2020)."""

from pathlib import Path

import numpy as np
import scipy.sparse as sp

from aug_mae.arrays import degree_cap, one_hot, one_hot_degree
from aug_mae.data.datasets.parsing import read_numbers
from aug_mae.data.datasets.raw import RawFiles
from aug_mae.graph import Graph, build_adjacency

URL = "https://www.chrsmrrs.com/graphkerneldatasets"


def locate(root: Path, name: str) -> RawFiles:
    folder = root / "TUDataset"
    names = tuple(f"{name}_{part}.txt" for part in ("A", "graph_indicator", "graph_labels"))
    return RawFiles(folder / name / "raw", names, (f"{URL}/{name}.zip",), folder / f"{name}.zip")


def parse(raw: RawFiles) -> Graph:
    edge_file, indicator_file, label_file = raw.names
    graph_index = raw.read(indicator_file, read_numbers)[:, 0] - 1
    labels = raw.read(label_file, read_numbers)[:, 0]
    edges = raw.read(edge_file, read_numbers)
    edges -= 1

    with raw.blame(indicator_file):
        steps = np.diff(graph_index, prepend=-1)
        if ((steps < 0) | (steps > 1)).any():
            raise ValueError("its graphs are not numbered in order from 1")
        if edges.max() >= len(graph_index):
            raise ValueError(f"it has {len(graph_index)} nodes, and {edge_file} names more")
    with raw.blame(label_file):
        if len(labels) != graph_index[-1] + 1:
            raise ValueError(f"{len(labels)} labels for {graph_index[-1] + 1} graphs")
    with raw.blame(edge_file):
        adjacency = build_adjacency(edges[:, 0], edges[:, 1], len(graph_index), undirected=False)
        _require_complete(edges, adjacency, graph_index)

    node_label_file = label_file.replace("_graph_labels", "_node_labels")
    if raw.has(node_label_file):
        node_labels = raw.read(node_label_file, read_numbers)
        with raw.blame(node_label_file):
            if len(node_labels) != len(graph_index):
                raise ValueError(f"{len(node_labels)} labels for {len(graph_index)} nodes")
        columns = (node_labels - node_labels.min(0)).T
        features = sp.hstack([one_hot(codes, codes.max() + 1) for codes in columns], format="csr")
    else:
        features = one_hot_degree(adjacency, degree_cap(adjacency))

    return Graph.from_arrays(
        features,
        adjacency,
        level="graph",
        offsets=np.searchsorted(graph_index, np.arange(len(labels) + 1)),
        labels=np.unique(labels, return_inverse=True)[1],
    )


def _require_complete(edges: np.ndarray, adjacency: sp.csr_array, graph_index: np.ndarray) -> None:
    """The format has no count of edges, so a file cut at a line's end shows only in its shape."""
    if (graph_index[edges[:, 0]] != graph_index[edges[:, 1]]).any():
        raise ValueError("an edge joins two graphs")
    if graph_index[edges.max()] != graph_index[-1] and graph_index[-2] == graph_index[-1]:
        raise ValueError("its edges stop before the last graph")
    # A directed set is one-way throughout; a cut undirected one only in its last graph.
    one_way = np.flatnonzero(np.diff(adjacency.indptr) != np.diff(adjacency.T.tocsr().indptr))
    if len(one_way) and graph_index[one_way[0]] == graph_index[-1] > 0:
        raise ValueError("the last graph lacks the reverse of some edges")
