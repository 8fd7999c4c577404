"""Scoring the frozen encoder, beside the raw features and the encoder before training."""

from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor

from aug_mae.data.base_module import BaseDataModule
from aug_mae.errors import InputError, require_choice, require_count, require_range
from aug_mae.evaluation.probe import ProbeSettings
from aug_mae.inference.embedding import (
    embed_for_scoring,
    embed_together,
    embeddings,
    model_and_data,
    on_rank_zero,
    on_root_device,
    publish,
)
from aug_mae.inference.scoring import Protocol, Scorer, pooled_features, require_scorable
from aug_mae.inference.untrained import untrained_embeddings, weights_of
from aug_mae.methods import Method
from aug_mae.summary import with_source


class LinearProbe(Callback):
    """Scores the embeddings: a linear layer for nodes, a ten-fold SVM for graphs.

    During training only the validation split is scored. The test split is scored once, at the
    end, and `scores` then holds every result. Held-out edges, if the data has any, are scored too.

    Args:
        lr: The linear layer's learning rate.
        weight_decay: Its weight decay.
        epochs: Its epochs.
        every_n_epochs: Run Lightning's validation loop this often during training. With 0 it runs
            at the Trainer's own interval, if that was set or some callback monitors a `val/` score.
        clustering: Also score k-means clusters against the labels.
        baselines: Also score the raw features and the untrained encoder, at the end.
        score_test: Turn off while choosing settings, to leave the test split unseen.
        protocol: `fair` fits a logistic regression whose scaling and penalty are chosen on
            validation, and adds the best cheap reference to the baselines. It reads neither `lr`
            nor `weight_decay` nor `epochs`. A numeric label is always scored this way.
    """

    config_section = "probe"
    is_probe = True  # The DataModule sets the Trainer's interval by it.

    def __init__(
        self,
        lr: float = 0.01,
        weight_decay: float = 1e-4,
        epochs: int = 300,
        every_n_epochs: int = 0,
        clustering: bool = False,
        baselines: bool = True,
        score_test: bool = True,
        protocol: Protocol = "paper",
    ) -> None:
        require_range("probe.lr", lr, 0, ends="(]")
        require_range("probe.weight_decay", weight_decay, 0)
        require_count("probe.epochs", epochs)
        require_count("probe.every_n_epochs", every_n_epochs, 0)
        self.settings = ProbeSettings(lr, weight_decay, epochs)
        self.every_n_epochs, self.clustering = every_n_epochs, clustering
        require_choice("probe.protocol", protocol, Protocol)
        self.baselines, self.score_test, self.protocol = baselines, score_test, protocol
        self.scores: dict[str, float] = {}
        self._untrained: dict[str, Tensor] | None = None
        self._is_scored = False

    @property
    def _final_parts(self) -> tuple[str, ...]:
        return ("val", "test") if self.score_test else ("val",)

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        graph = model_and_data(trainer)[1].graph
        if stage == "predict":
            return
        require_scorable(graph, self.protocol, self._final_parts)
        if self.clustering and not graph.has_classes:
            raise InputError("probe.clustering needs one class for each example. Turn it off.")
        if stage == "fit":
            self._is_scored = False
            self.take_untrained(model_and_data(trainer)[0])

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.scores, self._is_scored = self._evaluate(trainer, None, self.baselines), True
        publish(trainer, self.scores)

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not self._is_scored:  # Resumed after the last epoch, so that no training began or ended.
            with on_root_device(trainer):
                self.on_train_end(trainer, pl_module)

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.state.fn == "validate":
            self._report(trainer, pl_module, "val")
        elif not trainer.sanity_checking:
            pl_module.log_dict(self._evaluate(trainer, ("val",), False), sync_dist=True)

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._report(trainer, pl_module, "test")

    def state_dict(self) -> dict[str, Any]:
        return {"untrained_encoder": self._untrained}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._untrained = state_dict["untrained_encoder"]

    def take_untrained(self, model: Method) -> None:
        self._untrained = weights_of(model.encoder)

    def take_untrained_from(self, saved: dict[str, Any]) -> None:
        """Take a checkpoint's starting weights, if it has them."""
        self._untrained = (
            saved.get("callbacks", {}).get(self.state_key, {}).get("untrained_encoder")
        )

    def score(
        self,
        model: Method,
        data: BaseDataModule,
        parts: tuple[str, ...] | None = None,
        baselines: bool = True,
    ) -> dict[str, float]:
        """By default on the validation split and, unless `score_test` is off, the test split."""
        if data.graph.labels is None and data.held_out_links is None:
            return {}
        parts = parts or self._final_parts
        require_scorable(data.graph, self.protocol, parts)
        scorer = Scorer(data, parts, self.settings, self.clustering, model.device, self.protocol)
        with torch.inference_mode(False):
            z = embed_for_scoring(model, data, embeddings(model, data))
            scores = scorer(z.numpy(), with_references=baselines)
            if baselines:
                scores |= with_source(
                    "raw", scorer(pooled_features(data.graph, model.pooling), True)
                )
            if baselines and self._untrained is not None:
                untrained = untrained_embeddings(model, data, self._untrained)
                scores |= with_source("untrained", scorer(untrained))
        return scores

    def _evaluate(self, trainer: Trainer, *options: Any) -> dict[str, float]:
        model, data = model_and_data(trainer)
        if data.graph.labels is not None:
            embed_together(trainer)
        return on_rank_zero(trainer, lambda: self.score(model, data, *options))

    def _report(self, trainer: Trainer, pl_module: LightningModule, part: str) -> None:
        scores = self._evaluate(trainer, (part,), self.baselines)
        self.scores = {name: value for name, value in scores.items() if name.startswith(part)}
        pl_module.log_dict(self.scores, sync_dist=True)
