"""Parsers that several sets share."""

import io
from typing import IO, Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from aug_mae.splits import NO_SPLIT, TEST, TRAIN, VAL


def read_numbers(file: IO[bytes], dtype: Any = np.int32, gzipped: bool = False) -> np.ndarray:
    """Lines of comma-separated numbers, as rows x columns."""
    compression = "gzip" if gzipped else None
    chunks = pd.read_csv(
        file, header=None, dtype=dtype, compression=compression, na_filter=False, chunksize=2**20
    )
    return np.concatenate([chunk.to_numpy() for chunk in chunks])


def seekable(file: IO[bytes]) -> IO[bytes]:
    """A zip inside a zip is read by seeking, which would inflate the outer one again and again."""
    return file if isinstance(file, io.BufferedReader) else io.BytesIO(file.read())


def read_arrays(file: IO[bytes], *names: str) -> list[np.ndarray]:
    with np.load(seekable(file)) as arrays:
        return [arrays[name] for name in names]


def csr_from_parts(
    data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, shape: np.ndarray
) -> sp.csr_array:
    matrix = sp.csr_array((data, indices, indptr), shape=tuple(shape))
    matrix.check_format(full_check=True)
    return matrix


def split_from_indices(size: int, train: Any, val: Any, test: Any) -> np.ndarray:
    split = np.full(size, NO_SPLIT, np.int8)
    split[train], split[val], split[test] = TRAIN, VAL, TEST
    return split
