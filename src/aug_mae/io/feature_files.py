"""Features from a file of their own: `.npy`, `.npz`, or JSON lists of indices."""

import io
import json
from collections import Counter
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from aug_mae.arrays import Matrix, row_blocks
from aug_mae.errors import DAMAGE, InputError, first_line
from aug_mae.io.content import Content, as_utf8, require_room_for_archive
from aug_mae.io.table import listed
from aug_mae.memory import require_memory

_MAPPED_BYTES = 2**27


@dataclass(frozen=True, eq=False)
class FeatureRows:
    """`ids` names the rows if the file does. `indices` is as in `RawGraph`."""

    origin: str
    matrix: Matrix
    ids: list[str] | None = None
    indices: np.ndarray | None = None


def read_features(path: Path) -> FeatureRows:
    is_mapped = path.suffix == ".npy" and path.is_file() and path.stat().st_size > _MAPPED_BYTES
    content, origin = b"" if is_mapped else Content(path).whole(), str(path)
    if not is_mapped and not content.startswith((b"\x93NUMPY", b"PK")):
        return _read_index_lists(content, origin)
    try:
        matrix = np.load(path, mmap_mode="r") if is_mapped else load_array(content, origin)
    except (InputError, MemoryError):
        raise
    except DAMAGE as error:
        raise InputError(
            f"Cannot read {origin} ({first_line(error)}). Save a matrix of numbers with "
            "numpy.save or scipy.sparse.save_npz."
        ) from error
    return FeatureRows(origin, checked_matrix(matrix, origin))


def load_array(content: bytes, origin: str) -> Any:
    stored = np.load(io.BytesIO(content))
    if isinstance(stored, np.ndarray):
        return stored
    require_room_for_archive(content, origin, bytes_a_byte=8)
    if "format" in stored:
        matrix = sp.load_npz(io.BytesIO(content))
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)
        return matrix
    if len(stored.files) != 1:
        raise InputError(
            f"{origin} holds the arrays {listed(stored.files)}. Save the matrix alone."
        )
    return stored[stored.files[0]]


def checked_matrix(matrix: Any, origin: str) -> Matrix:
    matrix = matrix if sp.issparse(matrix) else np.asarray(matrix)
    if matrix.ndim == 1:
        matrix = matrix.reshape(-1, 1)
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or not matrix.shape[1]:
        raise InputError(
            f"{origin} must be numbers with a row for each node, and is {matrix.dtype} "
            f"of shape {matrix.shape}."
        )
    if sp.issparse(matrix):
        require_memory(16 * matrix.shape[0], f"Reading {origin}", "Check its shape.")
        matrix = sp.csr_array(matrix, dtype=np.float64, copy=True)
        matrix.sum_duplicates()
    values = matrix.data[:, None] if sp.issparse(matrix) else matrix
    if any(np.isinf(values[rows]).any() for rows in row_blocks(*values.shape)):
        raise InputError(f"There is an infinite value in {origin}. Replace it by a number or NaN.")
    return matrix


def _read_index_lists(content: bytes, origin: str) -> FeatureRows:
    def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        counts = Counter(key.strip() for key, _ in pairs)
        if repeated := [key for key, count in counts.items() if count > 1]:
            raise InputError(f"{origin} repeats the ids {listed(repeated)}. Keep one of each.")
        return {key.strip(): value for key, value in pairs}

    wanted = 'It must be .npy, .npz, or JSON such as {"ann": [0, 7], "bo": [3]}.'
    text = as_utf8(content, origin)
    try:
        stored = json.loads(text, object_pairs_hook=unique_keys)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"Cannot read {origin} ({first_line(error)}). {wanted}") from error
    lists = list(stored.values()) if isinstance(stored, dict) else stored
    if not isinstance(lists, list) or not all(isinstance(row, list | None) for row in lists):
        raise InputError(f"{origin} does not hold a list for each node. {wanted}")
    lists = [row or [] for row in lists]
    entries = list(chain.from_iterable(lists))
    if not entries:
        raise InputError(f"{origin} lists no features. {wanted}")
    for entry in entries:
        if type(entry) not in (int, float) or not 0 <= entry < 2**53 or entry % 1:
            raise InputError(f"{str(entry)[:40]!r} in {origin} is not an index. {wanted}")

    indices, columns = np.unique(np.array(entries, np.int64), return_inverse=True)
    lengths = np.array([len(row) for row in lists])
    rows = np.repeat(np.arange(len(lists)), lengths)
    matrix = sp.csr_array((np.ones(len(rows), bool), (rows, columns)), (len(lists), len(indices)))
    if (lengths == lengths[0]).all() and matrix.nnz < 0.75 * len(entries):
        raise InputError(
            f"The lists in {origin} are equally long and repeat their numbers, like vectors and "
            "unlike indices. Save vectors as .npy."
        )
    ids = list(stored) if isinstance(stored, dict) else None
    return FeatureRows(origin, matrix.astype(np.float64), ids, indices)
