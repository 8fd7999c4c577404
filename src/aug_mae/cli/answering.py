"""The files that `aug-mae embed` writes once it has a model."""

from argparse import Namespace
from functools import partial
from pathlib import Path

from aug_mae.arrays import with_skipped_rows
from aug_mae.data.base_module import BaseDataModule
from aug_mae.inference import groups, pairs
from aug_mae.inference.anomalies import anomaly_scores
from aug_mae.inference.embedding import embeddings
from aug_mae.inference.predictions import Predictor
from aug_mae.inference.stored_answers import Answers
from aug_mae.methods import Method
from aug_mae.storage.atomic import written_together
from aug_mae.storage.outputs import write_embeddings, write_table

TOP = 10


def require_answerable(options: Namespace, data: BaseDataModule) -> None:
    if options.links:
        pairs.require_links(data)
    if options.links or options.similar:
        pairs.require_room(data, options.top or TOP)
    groups.require_count(data, options.num_clusters)


def write_results(
    options: Namespace,
    model: Method,
    data: BaseDataModule,
    answers: Answers | None = None,
    checkpoint: Path | None = None,
) -> None:
    """Fits what `answers` lack, and a new predictor to any labels. `checkpoint` then gets them."""
    z, top = embeddings(model, data).numpy(), options.top or TOP
    answers = answers or Answers()
    write = partial(write_table, exact_ids=options.exact_ids)
    extra = {}
    if options.errors:
        extra["reconstruction_error"], worst = anomaly_scores(model, data)
        if worst is not None:
            extra["worst_columns"] = worst
    graph = data.graph
    examples, (z, *more) = with_skipped_rows(graph.examples(), graph.skipped, z, *extra.values())
    extra = dict(zip(extra, more, strict=True))
    with written_together():
        write_embeddings(options.out, z, examples, extra, options.exact_ids)
        if options.predictions:
            if options.label is not None or answers.predictor is None:
                answers.predictor = Predictor.fit(model, data)
            write(options.predictions, answers.predictor.table(model, data))
        if options.similar:
            write(options.similar, pairs.similar_table(model, data, top))
        if options.links:
            links = pairs.Links(model, data, answers.scorers)
            write(options.links, links.table(top))
            answers.scorers = links.scorers
        if options.clusters:
            write(options.clusters, groups.cluster_tables(model, data, options.num_clusters)[0])
    if checkpoint is not None:
        answers.store(checkpoint)
