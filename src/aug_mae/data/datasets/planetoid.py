"""Cora, CiteSeer and PubMed with their public splits (Yang et al., 2016)."""

import codecs
import collections
import pickle
from pathlib import Path
from typing import IO, Any

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from aug_mae.data.datasets.parsing import csr_from_parts, read_numbers, split_from_indices
from aug_mae.data.datasets.raw import RawFiles
from aug_mae.graph import Graph, build_adjacency

URL = "https://github.com/kimiyoung/planetoid/raw/master/data"
_PARTS = ("y", "tx", "ty", "allx", "ally", "graph", "test.index")
_VALIDATION_NODES = 500


def locate(root: Path, name: str) -> RawFiles:
    names = tuple(f"ind.{name.lower()}.{part}" for part in _PARTS)
    return RawFiles(root / "Planetoid" / name / "raw", names, tuple(f"{URL}/{n}" for n in names))


def parse(raw: RawFiles) -> Graph:
    train_y, test_x, test_y, known_x, known_y, neighbours = (
        raw.read(name, _unpickle) for name in raw.names[:-1]
    )
    with raw.blame(raw.names[-1]):
        test = raw.read(raw.names[-1], read_numbers)[:, 0]
        if len(test) != len(test_y) or test.min() < len(known_y):
            raise ValueError(f"its {len(test)} lines do not fit the {len(test_y)} test nodes")

    # Some of CiteSeer's nodes are in neither part, and keep empty rows.
    size = test.max() + 1
    places = np.concatenate([np.arange(len(known_y)), test])
    rows = sp.vstack([known_x, test_x]).tocoo()
    features = sp.csr_array((rows.data, (places[rows.row], rows.col)), (size, rows.shape[1]))
    labels = np.zeros(size, np.int64)
    labels[places] = np.concatenate([known_y, test_y]).argmax(1)

    edges = np.array([(node, other) for node, others in neighbours.items() for other in others]).T
    train = len(train_y)
    val = slice(train, min(train + _VALIDATION_NODES, len(known_y)))
    return Graph.from_arrays(
        sp.csr_array(normalize(features, "l1"), dtype=np.float32),
        build_adjacency(edges[0], edges[1], size, undirected=True),
        labels=labels,
        split=split_from_indices(size, slice(train), val, test),
    )


class _StoredMatrix:
    """Takes the state of a pickled CSR matrix, which is then checked before SciPy sees it."""


class _AllowListUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        allowed = {
            ("numpy", "ndarray"): np.ndarray,
            ("numpy", "dtype"): np.dtype,
            ("numpy", "_reconstruct"): np.empty(0).__reduce__()[0],
            ("scipy", "csr_matrix"): _StoredMatrix,
            ("collections", "defaultdict"): collections.defaultdict,
            ("__builtin__", "list"): list,
            ("_codecs", "encode"): codecs.encode,
        }
        if (key := (module.partition(".")[0], name)) not in allowed:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is not allowed")
        return allowed[key]


def _unpickle(file: IO[bytes]) -> Any:
    value = _AllowListUnpickler(file, encoding="latin1").load()
    if isinstance(value, _StoredMatrix):
        return csr_from_parts(*(vars(value)[k] for k in ("data", "indices", "indptr", "_shape")))
    return value
