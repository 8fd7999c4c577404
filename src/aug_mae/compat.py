"""The few private names of Lightning, torch and scikit-learn that we need. Each has a test."""

from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.strategies import DDPStrategy
from torch import Tensor, nn
from torch.utils.data import DataLoader

# CUDA gives each entry 32 threads, and counts the threads in 32 bits.
MAX_KERNEL_ENTRIES = 2**25


def attached_trainer(module: LightningModule) -> Trainer | None:
    return module._trainer


def is_compiled(module: LightningModule) -> bool:
    return module._compiler_ctx is not None


def uncompiled(module: nn.Module) -> nn.Module:
    return getattr(module, "_orig_mod", module)


def set_ddp_options(strategy: DDPStrategy, **options: Any) -> None:
    strategy._ddp_kwargs.update(options)


def batches_done(trainer: Trainer) -> tuple[int, int]:
    """The training batches that have begun: in this epoch, and in the whole run."""
    progress = trainer.fit_loop.epoch_loop.batch_progress
    return progress.current.ready, progress.total.ready


def logged_step(trainer: Trainer) -> int:
    """The step under which Lightning logs the batch that is being trained on."""
    return trainer.fit_loop.epoch_loop._batches_that_stepped


def last_logged_step(trainer: Trainer) -> int:
    """The step under which Lightning logs the end of the latest epoch."""
    return max(logged_step(trainer) - 1, 0)


def count_update(trainer: Trainer) -> None:
    """Raise `global_step` for an update that Lightning did not see."""
    progress = trainer.fit_loop.epoch_loop.manual_optimization.optim_step_progress
    progress.increment_ready()
    progress.increment_completed()


def epochs_begun(saved: dict[str, Any]) -> int:
    return saved["loops"]["fit_loop"]["epoch_progress"]["total"]["started"]


def close_finished_epoch(saved: dict[str, Any]) -> None:
    """Have a checkpoint from an epoch's end resume at the start of the next.

    Under `max_steps`, Lightning would go back into that epoch, and repeat its end or add a step.
    """
    loop = saved["loops"]["fit_loop"]
    epochs, batches = loop["epoch_progress"], loop["epoch_loop.batch_progress"]
    if epochs["total"]["ready"] == epochs["total"]["processed"]:
        for counts in epochs.values():
            counts["completed"] = counts["processed"]
        batches.update(current=dict.fromkeys(batches["current"], 0), is_last_batch=False)


def restart_only_within_an_epoch(trainer: Trainer) -> None:
    """Under `max_steps`, Lightning takes every resumed run to be in the middle of one."""
    if not batches_done(trainer)[0]:
        trainer.fit_loop.epoch_loop.restarting = False


def pending_epoch_metrics(trainer: Trainer) -> dict[str, float]:
    """What Lightning would log once the hooks at the epoch's end have returned."""
    return {name: float(value) for name, value in trainer._logger_connector.metrics["log"].items()}


def writes_to(tensor: Tensor) -> int:
    """How often it was changed in place."""
    return 0 if tensor.is_inference() else tensor._version


def stop_workers(loader: DataLoader) -> None:
    if loader._iterator is not None:
        loader._iterator._shutdown_workers()  # type: ignore[attr-defined]


def stored_values(sparse: Tensor) -> int:
    return sparse._nnz()


def sampled_product(
    left: Tensor, right: Tensor, rows: Tensor, columns: Tensor, offsets: Tensor
) -> Tensor:
    """`(left @ right.T)[rows, columns]`, by the kernel for the gradient of a bag's weights."""
    kernel = torch.ops.aten._embedding_bag_per_sample_weights_backward
    pieces = zip(rows.split(MAX_KERNEL_ENTRIES), columns.split(MAX_KERNEL_ENTRIES), strict=True)
    products = [
        kernel(left, right, own_columns, offsets, own_rows, 0) for own_rows, own_columns in pieces
    ]
    return products[0] if len(products) == 1 else torch.cat(products)


def leaky_relu_gradient(gradient: Tensor, x: Tensor, slope: float, out: Tensor) -> Tensor:
    return torch.ops.aten.leaky_relu_backward(gradient, x, slope, False, grad_input=out)


def boosted_trees(model: Any) -> tuple[list[list[Any]], Any]:
    """Of histogram boosting: each round's tables of nodes, and the starting values."""
    return [[tree.nodes for tree in own] for own in model._predictors], model._baseline_prediction
