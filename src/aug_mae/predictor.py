"""Predictions in three lines, in scikit-learn's style."""

from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.utils.validation import check_is_fitted

from aug_mae.data.base_module import MemoryDataModule
from aug_mae.errors import InputError, require_choice
from aug_mae.estimator import GraphEmbedder
from aug_mae.features.schema import Schema
from aug_mae.graph import Graph
from aug_mae.inference.predictions import Predictor
from aug_mae.ingest.given_labels import read_y
from aug_mae.ingest.raw_graph import RawGraph
from aug_mae.io.reading import Reading
from aug_mae.options import Task


@dataclass(eq=False, repr=False)
class GraphPredictor(GraphEmbedder):
    """A `GraphEmbedder` that also learns labels, as `aug-mae embed --predictions` does.

    `y` has None or NaN where a label is unknown. It is a column of the `features`' table, a Series
    with the ids as its index, or an array in the order of a PyG, networkx or SciPy graph's nodes.

    Attributes:
        classes_: The class of each column of `predict_proba`, or None in a regression.
        scores_: Its score on held-out labels, beside those of trees without the embeddings.

    Args:
        task: Either classification or regression, if that is told wrongly.
    """

    _: KW_ONLY
    task: Task | None = None

    def predict(self, graph: Any = None, *, features: Any = None) -> Any:
        """A label for each row of `transform`: of the fitted graph, a grown one or a new one."""
        data, values, is_labelled = self._values(graph, features)
        found: Any = self._predictor.decide(values)
        found = found if self.classes_ is None else self.classes_[found]
        if not is_labelled.all():
            found = np.where(is_labelled, found, np.nan if self.classes_ is None else None)
        output = self._as_output(data, found[:, None], ["prediction"])
        return output[:, 0] if isinstance(output, np.ndarray) else output["prediction"]

    def predict_proba(self, graph: Any = None, *, features: Any = None) -> Any:
        """A column for each of `classes_`. A kind of node that had no labels gets NaN."""
        if self.classes_ is None:
            raise InputError("A regression has no probabilities. Use predict.")
        data, values, is_labelled = self._values(graph, features)
        return self._as_output(
            data, np.where(is_labelled[:, None], values, np.nan), list(self.classes_)
        )

    @property
    def classes_(self) -> np.ndarray | None:
        classes = self._predictor.classes or self._predictor.class_names
        return None if classes is None else pd.Series(classes).to_numpy()

    @property
    def scores_(self) -> dict[str, float]:
        return self._predictor.scores

    @classmethod
    def load(cls, path: str | Path, device: str | None = None, **modules: torch.nn.Module) -> Self:
        """Read what `save` or `aug-mae embed --predictions` wrote. No code in the file is run."""
        if (loaded := super().load(path, device, **modules))._answers.predictor is None:
            raise InputError(f"{path} holds no predictor. Load it with GraphEmbedder.")
        return loaded

    @property
    def _predictor(self) -> Predictor:
        check_is_fitted(self)
        assert self._answers.predictor is not None
        return self._answers.predictor

    def _encode_for_fitting(
        self, raw: RawGraph, graph: Any, y: Any, features: Any, schema: Schema | None
    ) -> tuple[Graph, Schema]:
        """A fault in the labels shows before any training."""
        require_choice("task", self.task or "regression", Task)
        self._labels = read_y(raw, y, graph, features, self.task, self._told(Reading()))
        return super()._encode_for_fitting(raw, graph, y, features, schema)

    def _fit(self, graph: Any, y: Any, features: Any) -> MemoryDataModule:
        data = super()._fit(graph, y, features)
        labels, names, classes = self.__dict__.pop("_labels")
        labelled = data.graph.replaced(y=torch.from_numpy(labels), class_names=names)
        with self._logging():
            self._answers.predictor = replace(
                Predictor.fit(self.model_, data, labelled), classes=classes
            )
        return data

    def _values(self, graph: Any, features: Any) -> tuple[MemoryDataModule, np.ndarray, np.ndarray]:
        """Also whether each example is of a kind that had labels."""
        data = self._asked_about(graph, features)
        values, (_, _, kinds) = self._predictor(self.model_, data)[0], data.graph.examples()
        wanted = self._predictor.labelled_kinds
        if kinds is None or wanted is None:
            return data, values, np.ones(len(values), bool)
        return data, values, np.isin(kinds, wanted)
