"""Running a frozen model over a DataModule."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from lightning.pytorch import Trainer
from torch import Tensor

from aug_mae import compat
from aug_mae.arrays import sample_rows
from aug_mae.data.base_module import BaseDataModule
from aug_mae.errors import AugMAEError, InputError
from aug_mae.graph import Graph
from aug_mae.methods import Method, by_layer
from aug_mae.nn.share import among_ranks

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_ROUNDING = 3e-5  # Of the largest value: what single precision gathers in sums and roots.


def model_and_data(trainer: Trainer) -> tuple[Method, BaseDataModule]:
    model, data = trainer.lightning_module, getattr(trainer, "datamodule", None)
    if not isinstance(model, Method) or not isinstance(data, BaseDataModule):
        raise InputError(
            "aug-mae's callbacks read the whole graph from its DataModule. Pass one as "
            "trainer.fit(model, datamodule=...), or leave the callback out."
        )
    return model, data


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def embeddings(model: Method, data: BaseDataModule) -> Tensor:
    """One row for each example. Everything that reads the same weights shares one computation."""
    if not _is_embedded(model, data):
        data.embedded = None  # Free the old table first.
        with torch.inference_mode(False):
            data.embedded = _state_of(model), without_jitter(embed_graph(model, data, data.graph))
    assert data.embedded is not None
    return data.embedded[1]


def embed_together(trainer: Trainer) -> None:
    """Each rank embeds its share of a large graph, so that rank zero has `embeddings` at hand."""
    model, data = model_and_data(trainer)
    graph = data.graph.to_data()
    if trainer.world_size == 1 or graph.offsets is not None or not by_layer.applies(model, graph):
        return
    if on_rank_zero(trainer, lambda: _is_embedded(model, data)):
        return
    data.embedded = None
    with among_ranks(), torch.inference_mode(False):
        z = model.embed(graph)

    def keep() -> None:
        data.embedded = _state_of(model), without_jitter(joined([z]))

    on_rank_zero(trainer, keep)


def _is_embedded(model: Method, data: BaseDataModule) -> bool:
    return data.embedded is not None and data.embedded[0] == _state_of(model)


def _state_of(model: Method) -> tuple[object, ...]:
    sums = torch.stack([value.sum().double() for value in model.state_dict().values()]).tolist()
    smoothing = model.smoothing_steps, model.smoothing_share, model.smoothing_lookalikes
    return id(model), smoothing, model.own_weight, model.pooling, model.embedding_length, sums


def embed_graph(model: Method, data: BaseDataModule, graph: Graph) -> Tensor:
    return joined([model.embed(batch) for batch in data.whole_batches(graph.to_data())])


def joined(batches: list[Tensor]) -> Tensor:
    """The batches' embeddings as one table, which is checked to be finite."""
    z = batches[0] if len(batches) == 1 else torch.cat(batches)
    if not torch.stack(z.aminmax()).isfinite().all():
        raise AugMAEError("The embeddings are not finite. Lower `lr`, or look for huge features.")
    return z


def without_jitter(z: Tensor) -> Tensor:
    """Make constant each column that varies by rounding alone, which a scaler would blow up."""
    low, high = z.aminmax(dim=0)
    noise = _ROUNDING * torch.maximum(-low, high).max()
    columns = ((high > low) & (high - low <= noise)).nonzero()[:, 0]
    if len(columns):
        middle = (low + high)[columns] / 2
        with torch.inference_mode(z.is_inference()):
            z[:, columns] = torch.where(middle.abs() <= noise, 0, middle)
    return z


def warn_if_collapsed(z: Tensor) -> None:
    """For embeddings that a user is about to get."""
    rows = z[sample_rows(len(z), 2000)]
    distinct = len((rows / rows.abs().max().clamp(min=1e-30)).round(decimals=4).unique(dim=0))
    if distinct < len(rows) and distinct <= max(1, len(rows) // 100):
        log.warning(
            "The embeddings have collapsed: %s of them take only %d distinct values. Nothing in "
            "the features or the edges tells them apart, or `lr` is too high.",
            f"{len(rows):,}",
            distinct,
        )


def embed_for_scoring(model: Method, data: BaseDataModule, z: Tensor) -> Tensor:
    """`z`, but with an inductive set's training nodes embedded without the others around them."""
    if not data.graph.inductive or data.graph.offsets is not None:
        return z
    return z.index_put([data.graph.train_mask], embed_graph(model, data, data.pretraining_graph))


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


@contextmanager
def on_root_device(trainer: Trainer) -> Iterator[None]:
    """Before `on_fit_end`, Lightning moves the model to the CPU, whose tensors NCCL refuses."""
    model, before = trainer.lightning_module, trainer.lightning_module.device
    model.to(trainer.strategy.root_device)
    try:
        yield
    finally:
        model.to(before)


def publish(trainer: Trainer, values: dict[str, float], epoch: int | None = None) -> None:
    """Log outside an epoch, where `self.log` is not allowed. By default for the last one."""
    trainer.callback_metrics.update({name: torch.tensor(value) for name, value in values.items()})
    if values and trainer.is_global_zero:
        epoch = max(trainer.current_epoch - 1, 0) if epoch is None else epoch
        for logger in trainer.loggers:
            logger.log_metrics({**values, "epoch": epoch}, compat.last_logged_step(trainer))
            logger.save()
