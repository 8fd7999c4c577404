"""Anomalies: nodes whose features their neighbours predict badly, and in which columns."""

from typing import NamedTuple

import numpy as np
import torch

from aug_mae.arrays import Matrix, one_hot, sample_rows
from aug_mae.data.base_module import BaseDataModule
from aug_mae.errors import InputError
from aug_mae.features.blocks import Layout
from aug_mae.methods import AugMAE, Method
from aug_mae.methods.anomaly_scores import rebuilt_features

_NAMED = 3
_BLOCK_VALUES = 2**24


class AnomalyScores(NamedTuple):
    """For each example an error from 0 to 2 and, if they can be named, its worst columns."""

    errors: np.ndarray
    columns: np.ndarray | None = None


def require_decoder(method: type) -> None:
    if not issubclass(method, AugMAE):
        raise InputError(f"{method.__name__} rebuilds no features. Leave out `errors`.")


def anomaly_scores(model: Method, data: BaseDataModule) -> AnomalyScores:
    """A graph's error is the mean of its nodes'."""
    require_decoder(type(model))
    assert isinstance(model, AugMAE)
    graph, schema, columns = data.graph.to_data(), data.schema, None
    batches = data.step_sized_batches(graph)
    if schema is None or schema.layout is None or not schema.layout.feature_blocks:
        x: Matrix = graph.features
        errors = torch.cat([model.reconstruction_error(batch) for batch in batches]).numpy()
    else:
        x = graph.features[:, : schema.layout.feature_width]
        rebuilt = torch.cat(
            [rebuilt_features(model, batch)[:, : x.shape[1]] for batch in batches]
        ).numpy()
        # Add the mean squared length, so that a short row's direction alone gives no high score.
        sizes = _squares(x) + _squares(rebuilt) + _squares(x).mean()
        misses = np.subtract(x, rebuilt, out=rebuilt)
        errors = _squares(misses) / sizes.clip(1e-12)
        columns = _worst_columns(misses, schema.layout, schema.sources)
    errors = _with_lone_nodes_ranked(errors, x, graph.degrees == 0)
    if graph.level == "node":
        return AnomalyScores(errors, columns)
    offsets = graph.ptr.numpy()
    return AnomalyScores(np.add.reduceat(errors, offsets[:-1]) / np.diff(offsets).astype("f4"))


def _squares(rows: Matrix) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows) if isinstance(rows, np.ndarray) else (rows**2).sum(1)


def _with_lone_nodes_ranked(errors: np.ndarray, x: Matrix, is_lone: np.ndarray) -> np.ndarray:
    """A node with no neighbour ranks among the errors as it does by its distance from the mean."""
    if is_lone.any() and not is_lone.all():
        distances = _squares(x) - 2 * (x @ x.mean(0))
        ranked = np.sort(distances)
        ends = [ranked.searchsorted(distances[is_lone], side) for side in ("left", "right")]
        places = (np.mean(ends, axis=0) / len(ranked) * (~is_lone).sum()).astype(int)
        errors[is_lone] = np.sort(errors[~is_lone])[places]
    return errors


def _worst_columns(misses: np.ndarray, layout: Layout, sources: list[str]) -> np.ndarray:
    """Up to three, by how many times its usual miss each column's is."""
    names, codes = np.unique(sources, return_inverse=True)
    members = one_hot(codes, len(names))

    def by_column(rows: np.ndarray) -> np.ndarray:
        return np.square(layout.in_columns(rows)) @ members

    step = max(1, _BLOCK_VALUES // len(sources))
    usual = by_column(misses[sample_rows(len(misses), max(step, 1000))]).mean(0)
    usual += 0.1 * usual.mean() + 1e-12
    found = []
    for start in range(0, len(misses), step):
        ratios = torch.from_numpy(by_column(misses[start : start + step]) / usual)
        values, columns = (part.numpy() for part in ratios.topk(min(_NAMED, len(names))))
        is_bad = values >= values[:, :1] / 2
        found += ["; ".join(names[row[bad]]) for row, bad in zip(columns, is_bad, strict=True)]
    return np.array(found, object)
