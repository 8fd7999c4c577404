"""Parsed sets, kept as plain arrays. The cache only saves time: a fault in it is never fatal."""

import hashlib
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from aug_mae.data.datasets.raw import RawFiles, user_cache
from aug_mae.errors import DAMAGE
from aug_mae.graph import Graph
from aug_mae.storage.atomic import WriteError, atomic_write

log = logging.getLogger(__name__)

_VERSION = 3  # Raise it when a reader's output changes.
_FIELDS = ("features", "adjacency", "level", "offsets", "labels", "split", "inductive")
_CSR_PARTS = ("data", "indices", "indptr", "shape")


def cached(name: str, raw: RawFiles, parse: Callable[[RawFiles], Graph]) -> Graph:
    """Runs that miss at once each write the same file, atomically, so none needs a lock."""
    raw.fetch()
    stamps = [(str(p.resolve()), p.stat().st_size, p.stat().st_mtime_ns) for p in raw.paths]
    digest = hashlib.sha256(repr((_VERSION, stamps)).encode()).hexdigest()[:16]
    folder = Path(os.environ.get("AUG_MAE_CACHE") or user_cache() / "processed").expanduser()
    path = folder / f"{name}-{digest}.npz"
    with suppress(*DAMAGE):
        return _load(path)
    with raw.blame():
        graph = parse(raw)
        _require_consistent(graph)
    try:
        _save(graph, path)
    except WriteError as error:
        log.warning("Going on with no cache, which AUG_MAE_CACHE places. %s", error)
    return graph


def _require_consistent(graph: Graph) -> None:
    assert graph.labels is not None
    sizes = [("feature rows", graph.num_nodes, graph.adjacency.shape[0])]
    sizes.append(("labels", len(graph.labels), graph.num_examples))
    for what, found, expected in sizes:
        if found != expected:
            raise ValueError(f"{found} {what} where {expected} are expected")


def _save(graph: Graph, path: Path) -> None:
    arrays: dict[str, Any] = {}
    for field in _FIELDS:
        value = getattr(graph, field)
        if sp.issparse(value):
            arrays |= {f"{field}.{part}": getattr(value, part) for part in _CSR_PARTS}
        elif value is not None:
            arrays[field] = value
    with atomic_write(path) as file:
        np.savez(file, **arrays)


def _load(path: Path) -> Graph:
    fields = {}
    with path.open("rb") as file, np.load(file) as arrays:
        for field in _FIELDS:
            if f"{field}.data" in arrays:
                *parts, shape = (arrays[f"{field}.{part}"] for part in _CSR_PARTS)
                fields[field] = sp.csr_array(tuple(parts), shape=tuple(shape))
            elif field in arrays:
                value = arrays[field]
                fields[field] = value if value.ndim else value.item()
    return Graph.from_arrays(**fields)
