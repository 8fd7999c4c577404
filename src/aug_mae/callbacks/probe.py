"""Scoring the frozen encoder, beside the raw features and the encoder before training."""

import copy
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor

from aug_mae.callbacks.inference import (
    embed_for_scoring,
    is_due,
    model_and_data,
    on_rank_zero,
    publish,
)
from aug_mae.callbacks.scoring import Scorer, require_scorable
from aug_mae.checkpoint import KEY
from aug_mae.data.base_module import BaseDataModule
from aug_mae.errors import InputError, require_count, require_range
from aug_mae.evaluation.probe import ProbeSettings
from aug_mae.methods import Method


class LinearProbe(Callback):
    """Scores the embeddings: a linear layer for nodes, a ten-fold SVM for graphs.

    During training only the validation split is scored. The test split is scored once, at the
    end, and `scores` then holds every result. Held-out edges, if the data has any, are scored too.

    Args:
        lr: The linear layer's learning rate.
        weight_decay: Its weight decay.
        epochs: Its epochs.
        every_n_epochs: Also score the validation split this often during training. 0 never does.
        clustering: Also score k-means clusters against the labels.
        baselines: Also score the raw features and the untrained encoder, at the end.
        score_test: Turn off while choosing settings, to leave the test split unseen.
    """

    def __init__(
        self,
        lr: float = 0.01,
        weight_decay: float = 1e-4,
        epochs: int = 300,
        every_n_epochs: int = 0,
        clustering: bool = False,
        baselines: bool = True,
        score_test: bool = True,
    ) -> None:
        require_range("probe.lr", lr, 0, ends="(]")
        require_range("probe.weight_decay", weight_decay, 0)
        require_count("probe.epochs", epochs)
        require_count("probe.every_n_epochs", every_n_epochs, 0)
        self.settings = ProbeSettings(lr, weight_decay, epochs)
        self.every_n_epochs, self.clustering = every_n_epochs, clustering
        self.baselines, self.score_test = baselines, score_test
        self.scores: dict[str, float] = {}
        self._untrained: dict[str, Tensor] | None = None
        self._is_scored = False

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        graph = model_and_data(trainer)[1].graph
        if stage == "predict":
            return
        if graph.labels is not None:
            require_scorable(graph)
        if self.clustering and (graph.labels is None or graph.labels.ndim > 1):
            raise InputError("probe.clustering needs one label for each example. Turn it off.")
        if stage == "fit":
            self._is_scored = False
            weights = model_and_data(trainer)[0].encoder.state_dict()
            self._untrained = {name: value.cpu().clone() for name, value in weights.items()}

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if is_due(trainer, self.every_n_epochs):
            pl_module.log_dict(self._evaluate(trainer, ("val",), baselines=False), sync_dist=True)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        parts = ("val", "test") if self.score_test else ("val",)
        self.scores, self._is_scored = self._evaluate(trainer, parts, self.baselines), True
        publish(trainer, self.scores)

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not self._is_scored:  # Resumed after the last epoch, so that no training began or ended.
            self.on_train_end(trainer, pl_module)

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.state.fn == "validate":
            self._report(trainer, pl_module, "val")

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._report(trainer, pl_module, "test")

    def state_dict(self) -> dict[str, Any]:
        return {"untrained_encoder": self._untrained}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._untrained = state_dict["untrained_encoder"]

    def _report(self, trainer: Trainer, pl_module: LightningModule, part: str) -> None:
        scores = self._evaluate(trainer, (part,), self.baselines)
        self.scores = {name: value for name, value in scores.items() if name.startswith(part)}
        pl_module.log_dict(self.scores, sync_dist=True)

    def _evaluate(
        self, trainer: Trainer, parts: tuple[str, ...], baselines: bool
    ) -> dict[str, float]:
        model, data = model_and_data(trainer)
        if data.graph.labels is None and data.held_out_links is None:
            return {}

        return on_rank_zero(trainer, lambda: self._score(model, data, parts, baselines))

    def _score(
        self, model: Method, data: BaseDataModule, parts: tuple[str, ...], baselines: bool
    ) -> dict[str, float]:
        scorer = Scorer(data, parts, self.settings, self.clustering, model.device)
        with torch.inference_mode(False):
            scores = scorer(embed_for_scoring(model, data).numpy())
            if baselines:
                scores |= _named("raw", scorer(data.graph.pooled_features(model.pooling), True))
            if baselines and self._untrained is not None:
                scores |= _named("untrained", scorer(self._embed_untrained(model, data)))
        return scores

    def _embed_untrained(self, model: Method, data: BaseDataModule) -> np.ndarray:
        assert self._untrained is not None
        trained = model.encoder
        try:
            model.encoder = copy.deepcopy(trained)
            model.encoder.load_state_dict(self._untrained)
            return embed_for_scoring(model, data).numpy()
        finally:
            model.encoder = trained


def score_checkpoint(
    saved: dict[str, Any], model: Method, data: BaseDataModule
) -> dict[str, float]:
    """The scores on labelled `data`, by the probe that the checkpoint's run had."""
    require_scorable(data.graph)
    probe = LinearProbe(**saved[KEY].get("config", {}).get("probe", {}))
    if state := saved.get("callbacks", {}).get(probe.state_key):
        probe.load_state_dict(state)
    return probe._score(model, data, ("val", "test"), baselines=True)


def _named(baseline: str, scores: dict[str, float]) -> dict[str, float]:
    return {name.replace("/", f"/{baseline}_"): value for name, value in scores.items()}
