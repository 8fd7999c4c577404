"""The predicted label of each example of a model's graph."""

import logging

import numpy as np
import pandas as pd

from aug_mae.answers.labels import predict_labels
from aug_mae.answers.tables import prediction_table
from aug_mae.data.base_module import BaseDataModule
from aug_mae.inference.embedding import embeddings
from aug_mae.methods import Method
from aug_mae.splits import TEST, UNLABELLED

log = logging.getLogger(__name__)


def predicted_labels(model: Method, data: BaseDataModule) -> pd.DataFrame:
    """For the kinds of node that have labels. The user's test rows teach nothing."""
    graph, labels = data.graph, data.graph.labels
    if graph.has_own_split:
        unknown = np.nan if labels.dtype.kind == "f" else UNLABELLED
        labels = np.where(graph.split == TEST, unknown, labels)
    values, summary = predict_labels(embeddings(model, data).numpy(), labels, data.seed)
    log.info(summary)
    examples = graph.examples().of_kinds(graph.labelled_kinds)
    return prediction_table(examples, values, graph.class_names)
