"""Running a frozen model over a DataModule, for the callbacks that need it."""

from collections.abc import Callable
from typing import TypeVar

import torch
from lightning.pytorch import Trainer
from torch import Tensor

from aug_mae.data.base_module import BaseDataModule
from aug_mae.data.graph import TRAIN, Graph
from aug_mae.errors import AugMAEError, InputError
from aug_mae.methods import AugMAE, Method

Result = TypeVar("Result")


def model_and_data(trainer: Trainer) -> tuple[Method, BaseDataModule]:
    model, data = trainer.lightning_module, getattr(trainer, "datamodule", None)
    if not isinstance(model, Method) or not isinstance(data, BaseDataModule):
        raise InputError(
            "aug-mae's callbacks read the whole graph from its DataModule. Pass one as "
            "trainer.fit(model, datamodule=...), or leave the callback out."
        )
    return model, data


def embed_graph(model: Method, data: BaseDataModule, graph: Graph) -> Tensor:
    """One row for each example of `graph`, in order."""
    parts = [model.embed(batch) for batch in data.whole_batches(graph)]
    z = parts[0] if len(parts) == 1 else torch.cat(parts)
    if not torch.stack(z.aminmax()).isfinite().all():
        raise AugMAEError(
            "The embeddings are not finite. Lower model.lr, or look for huge feature values."
        )
    return z


def embed_for_scoring(model: Method, data: BaseDataModule) -> Tensor:
    """In an inductive set, training nodes are embedded without the others around them."""
    graph = data.graph
    z = embed_graph(model, data, graph)
    if graph.inductive and graph.offsets is None:
        z[torch.from_numpy(graph.split == TRAIN)] = embed_graph(model, data, data.pretraining_graph)
    return z


def reconstruction_errors(model: Method, data: BaseDataModule) -> Tensor:
    """One error for each example: a node's own, or the mean over a graph's nodes."""
    if not isinstance(model, AugMAE):
        raise InputError(f"{type(model).__name__} rebuilds no features, so it has no such error.")
    graph = data.graph
    errors = torch.cat([model.reconstruction_error(b) for b in data.step_sized_batches(graph)])
    if graph.level == "node":
        return errors
    return torch.segment_reduce(errors, "mean", offsets=torch.as_tensor(graph.offsets))


def on_rank_zero(trainer: Trainer, work: Callable[[], Result]) -> Result:
    """Do `work` once, and give every rank its result or its error."""
    if trainer.world_size == 1:
        return work()
    outcome: Result | str | None = None
    failed = False
    if trainer.is_global_zero:
        try:
            outcome = work()
        except AugMAEError as error:
            outcome, failed = str(error), True
    outcome, failed = trainer.strategy.broadcast((outcome, failed))
    if failed:
        raise AugMAEError(outcome)
    return outcome  # type: ignore[return-value]


def is_due(trainer: Trainer, every_n_epochs: int) -> bool:
    return every_n_epochs > 0 and (trainer.current_epoch + 1) % every_n_epochs == 0


def publish(trainer: Trainer, values: dict[str, float]) -> None:
    """Log outside an epoch, where `self.log` is not allowed."""
    trainer.callback_metrics.update({name: torch.tensor(value) for name, value in values.items()})
    if values and trainer.is_global_zero:
        step = trainer.fit_loop.epoch_loop.total_batch_idx
        epoch = max(trainer.current_epoch - 1, 0)
        for logger in trainer.loggers:
            logger.log_metrics({**values, "epoch": epoch}, max(step, 0))
            logger.save()
