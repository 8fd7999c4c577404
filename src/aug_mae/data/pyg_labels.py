"""The labels and the split of PyG data: its `y` and its masks."""

import logging
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from aug_mae.errors import InputError
from aug_mae.graph import MASKS, Graph, Level, masks_of
from aug_mae.ingest.labels import MAX_CLASSES
from aug_mae.splits import NO_SPLIT, TEST, UNLABELLED, VAL, completed, default_split, is_labelled

log = logging.getLogger(__name__)

Kind = Literal["numbers", "classes", "signs"]


def labelled(graph: Graph, data: Data, seed: int) -> Graph:
    if data.y is None:
        return graph
    if len(data.y) != graph.num_examples:
        other = "GraphDataModule" if graph.level == "node" else "NodeDataModule"
        raise InputError(
            f"y has {len(data.y):,} rows for {graph.num_examples:,} {graph.level}s. "
            f"Mend it, or use {other}."
        )
    labels = coded(data.y, kind_of(data.y))
    if labels.ndim == 1 and labels.dtype.kind == "i" and not _can_be_scored(labels):
        return graph
    split = _split(data, labels, graph.level, seed)
    return graph.replaced(y=torch.from_numpy(labels), **masks_of(split))


def kind_of(y: Tensor) -> Kind:
    """With `signs` there are two classes, where else -1 marks no label."""
    values = y.reshape(len(y), -1).double().numpy()
    known = values[~np.isnan(values)]
    distinct = np.unique(known)
    if distinct.tolist() == [-1, 1]:
        return "signs"
    if values.shape[1] > 1:
        return "classes" if np.isin(distinct, (-1, 0, 1)).all() else "numbers"
    is_measured = (distinct % 1).any() or len(distinct) > len(known) / 5
    return "numbers" if y.is_floating_point() and is_measured else "classes"


def coded(y: Tensor, kind: Kind) -> np.ndarray:
    """Class numbers, a 0/1 column for each of several labels, or measurements as floats."""
    values = y.reshape(len(y), -1).double().numpy()
    if kind != "numbers":
        values = np.nan_to_num(values.clip(0 if kind == "signs" else UNLABELLED), nan=UNLABELLED)
        values = values.astype(np.int64 if values.shape[1] == 1 else np.int8)
    return values[:, 0] if values.shape[1] == 1 else values


def _can_be_scored(classes: np.ndarray) -> bool:
    if (count := len(np.unique(classes[classes != UNLABELLED]))) < 2:
        log.warning("y has fewer than two classes, so nothing is scored.")
        return False
    if classes.max() >= max(MAX_CLASSES, 2 * count):  # A probe has an output for each number.
        log.warning(
            "y goes up to %d, so nothing is scored. Number classes from 0, or make it floats.",
            classes.max(),
        )
        return False
    return True


def _split(data: Data, labels: np.ndarray, level: Level, seed: int) -> np.ndarray | None:
    """The masks. If there are several splits, seed k takes the k-th, as on WikiCS."""
    if "train_mask" not in data:
        is_for_svm = level == "graph" and labels.ndim == 1 and labels.dtype.kind == "i"
        return None if is_for_svm else default_split(labels, level, seed)
    split = np.full(len(labels), NO_SPLIT, np.int8)
    for code, name in MASKS.items():
        if (mask := data.get(name)) is not None:
            mask = mask if mask.ndim == 1 else mask[:, seed % mask.shape[1]]
            split[(mask.bool() if len(mask) == len(labels) else mask).numpy()] = code
    if TEST not in split:
        rest = np.flatnonzero((split == NO_SPLIT) & is_labelled(labels))
        split[rest] = TEST
        if VAL not in split:
            split[np.random.default_rng(seed).permutation(rest)[: len(rest) // 5]] = VAL
    return completed(split, labels, seed)
