"""Fine-tuning a checkpoint on labels, beside its probe and the same model from scratch."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from jsonargparse import Namespace

from aug_mae.answers.tables import prediction_table
from aug_mae.callbacks.best import KeepBest
from aug_mae.data.base_module import BaseDataModule
from aug_mae.errors import InputError
from aug_mae.graph import Graph
from aug_mae.inference.fair_scoring import FairScorer
from aug_mae.methods import FineTune, Method
from aug_mae.methods.restoring import model_checkpoint
from aug_mae.methods.trainers import adapt_trainer
from aug_mae.run import resume
from aug_mae.run.config import plain
from aug_mae.run.recorder import RunRecorder
from aug_mae.run.training import (
    Run,
    assemble,
    fit_on,
    make_trainer,
    recorded_trainer,
    set_optimizer,
)
from aug_mae.seeding import seeded
from aug_mae.splits import TEST, TRAIN, VAL, is_known
from aug_mae.storage.checkpoint import KEY, write_checkpoint
from aug_mae.storage.run_folder import RunFolder
from aug_mae.summary import with_source

FINE_TUNING_EPOCHS = 100


@dataclass
class FineTuned:
    model: FineTune
    data: BaseDataModule
    scores: dict[str, float]
    folder: RunFolder


def fine_tune(config: Namespace, saved: dict[str, Any]) -> FineTuned:
    """Each model is scored with the weights of its best validation epoch, on one split."""
    resume.require_same_model(saved, plain(config))
    config.trainer.enable_checkpointing = False  # The best epoch is written once, at the end.
    with RunRecorder(config, resumes=False) as recorder:
        run = assemble(config, saved=saved, may_transfer=True)
        run.data.require_split()
        from_scratch = copy.deepcopy(run.model)
        run.load_weights(saved)
        probed = run.parts.probe.score(run.model, run.data, baselines=False)

        model, scores = _train(config, run, run.model, recorder)
        scores |= with_source("probe", probed) | with_source(
            "scratch", _train(config, run, from_scratch)[1]
        )
        if (graph := run.data.graph).fingerprints is not None:
            parts = ("val", "test") if run.parts.probe.score_test else ("val",)
            scores |= FairScorer.of(graph, parts, run.data.seed).references()
        stored = model_checkpoint(run.model, run.data.state_dict())
        head = {name: value.cpu() for name, value in model.head.state_dict().items()}
        stored[KEY] |= {
            "config": recorder.config,
            "head": head,
            "head_options": dict(model.hparams),
            "class_names": model.class_names,
            "labelled_kinds": model.labelled_kinds,
        }
        write_checkpoint(stored, recorder.folder.checkpoint)
        recorder.finish(run.model, run.data, scores)
    return FineTuned(model, run.data, scores, recorder.folder)


def _train(
    config: Namespace, run: Run, backbone: Method, recorder: RunRecorder | None = None
) -> tuple[FineTune, dict[str, float]]:
    with seeded(config.seed_everything):
        model = FineTune(backbone, **task_of(run.data), **vars(config.finetune))
    model.class_names = run.data.graph.class_names
    model.labelled_kinds = run.data.graph.labelled_kinds
    _drop_undefined_scores(model, run.data.graph)
    set_optimizer(model, config)
    best = KeepBest(f"val/{_deciding_score(model, run.data.graph)}")
    if recorder is None:
        run.parts.trainer.callbacks = None  # They have kept the state of the first training.
        trainer = make_trainer(run.parts, [best], alone=True)
    else:
        trainer = recorded_trainer(run, recorder, [best])
    if trainer.num_devices * trainer.num_nodes > 1:
        raise InputError(
            "finetune uses one device. For several, give FineTune to your own Trainer."
        )
    adapt_trainer(trainer, model)
    fit_on(run.data, trainer, model)
    scores = best.scores
    if run.parts.probe.score_test:
        scores |= trainer.test(model, datamodule=run.data, verbose=False)[0]
    return model.to(trainer.strategy.root_device), scores


def _deciding_score(model: FineTune, graph: Graph) -> str:
    if model.task == "regression":
        return "r2"
    is_ranked = (
        graph.fingerprints is not None or not is_known(graph.labels[graph.split == VAL]).all()
    )
    if is_ranked and "roc_auc" in model.val_scores:
        return "roc_auc"
    return "micro_f1" if model.task == "multilabel" else "accuracy"


def _drop_undefined_scores(model: FineTune, graph: Graph) -> None:
    """A part that lacks one of two classes has no ROC-AUC, and torchmetrics would give 0."""
    assert graph.labels is not None
    for scores, part in ((model.val_scores, VAL), (model.test_scores, TEST)):
        if "roc_auc" in scores and len(np.unique(graph.labels[graph.split == part])) < 2:
            del scores["roc_auc"]


def task_of(data: BaseDataModule) -> dict[str, Any]:
    labels = data.graph.labels
    assert labels is not None
    if labels.dtype.kind != "f":
        if labels.ndim == 2:
            return {"task": "multilabel", "num_outputs": labels.shape[1]}
        return {"num_outputs": int(labels.max()) + 1}
    known = np.ma.masked_invalid(labels[data.graph.split == TRAIN])
    center, spread = (np.ma.filled(own, 0) for own in (known.mean(0), known.std(0)))
    scale = {
        "target_center": center.tolist(),
        "target_spread": np.where(spread, spread, 1).tolist(),
    }
    return {"task": "regression", "num_outputs": labels[:1].size, **scale}


def predictions(model: FineTune, data: BaseDataModule) -> pd.DataFrame:
    """Each example's class and its probability, or its value in a regression."""
    with torch.no_grad():
        batches = [model.eval().predict_step(batch).cpu() for batch in data.predict_dataloader()]
    values = predicted = torch.cat(batches).numpy()
    if model.task != "regression":
        predicted = (values > 0.5).astype(int) if model.task == "multilabel" else values.argmax(1)
    graph = data.graph
    examples = data.predicted_examples(len(values)).of_kinds(model.labelled_kinds)
    known = np.zeros(len(values), bool)
    if graph.split is not None and len(graph.split) == len(values):
        known = graph.split == TRAIN
    return prediction_table(examples, predicted, values, known, model.class_names, graph.skipped)
