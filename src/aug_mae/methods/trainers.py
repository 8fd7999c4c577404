"""What our models need from a Trainer, on one process or several."""

import atexit
import inspect
from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import GradientAccumulationScheduler
from lightning.pytorch.strategies import DDPStrategy, DeepSpeedStrategy, SingleDeviceStrategy
from torch import distributed, nn

from aug_mae import compat
from aug_mae.errors import InputError


def adapt_trainer(trainer: Trainer, model: LightningModule) -> None:
    """Refuse settings that cannot work, and make plain DDP cope with two optimisers."""
    strategy = trainer.strategy
    if isinstance(strategy, DDPStrategy) and not isinstance(strategy, DeepSpeedStrategy):
        # Each update leaves the other network unused. Buffers are averaged by `average_buffers`.
        compat.set_ddp_options(strategy, find_unused_parameters=True, broadcast_buffers=False)
        atexit.register(_end_process_group)
    elif not isinstance(strategy, SingleDeviceStrategy):
        raise unsupported_strategy(type(strategy).__name__)
    if strategy.root_device.type not in ("cpu", "cuda"):
        raise InputError(
            f"On {strategy.root_device.type}, the sparse products are untried and the steps would "
            "not follow the seed. Give the Trainer accelerator='cpu'."
        )
    if trainer.precision not in ("32-true", "bf16-mixed"):
        raise InputError(
            f"The precision {trainer.precision} is not supported. Use 32-true or bf16-mixed."
        )
    if compat.is_compiled(model):
        raise InputError(
            "torch.compile cannot trace Lightning's part of a step. Give AugMAE "
            "`compile_step=True`, or compile your own encoder before you pass it in."
        )
    if not model.automatic_optimization and trainer.gradient_clip_val:
        raise InputError("gradient_clip_val cannot work with two optimisers. Set `gradient_clip`.")
    is_scheduled = any(isinstance(c, GradientAccumulationScheduler) for c in trainer.callbacks)  # type: ignore[attr-defined]
    if not model.automatic_optimization and (is_scheduled or trainer.accumulate_grad_batches != 1):
        raise InputError(
            "Accumulating gradients cannot work with two optimisers that take turns on each "
            "batch. Raise `batch_size`, or set `adversarial=False`."
        )


def _end_process_group() -> None:
    """Lightning leaves gloo's threads running, and one may abort a process that is exiting."""
    if distributed.is_initialized() and distributed.get_backend() == "gloo":
        distributed.destroy_process_group()


def unsupported_strategy(name: str) -> InputError:
    return InputError(
        f"The strategy {name} cannot alternate two optimisers. Use ddp; "
        "for a graph too large for one device, add `mode='clusters'`."
    )


def log_settings(trainer: Trainer) -> None:
    """Give each logger the options of the model, the data and our callbacks."""
    model = trainer.lightning_module
    settings = {f"model.{name}": value for name, value in model.hparams.items()}
    settings |= {f"trainer.{name}": getattr(trainer, name) for name in ("max_epochs", "max_steps")}
    for part in (trainer.datamodule, *trainer.callbacks):  # type: ignore[attr-defined]
        if section := getattr(part, "config_section", None):
            settings |= {f"{section}.{name}": value for name, value in _options_of(part).items()}
    for logger in trainer.loggers:
        logger.log_hyperparams(settings | getattr(model, "run_settings", {}))


def _options_of(part: Any) -> dict[str, Any]:
    classes = (cls for cls in type(part).__mro__ if cls.__module__.startswith("aug_mae."))
    names = (name for cls in classes for name in inspect.signature(cls).parameters)
    values = {name: getattr(part, name, None) for name in names}
    return {k: v for k, v in values.items() if isinstance(v, str | float | int | list)}


def average_buffers(module: nn.Module, trainer: Trainer) -> None:
    """Keep normalisation statistics equal across ranks, which DDP does not do here."""
    if trainer.world_size == 1:
        return
    if buffers := [buffer for buffer in module.buffers() if buffer.is_floating_point()]:
        mean = trainer.strategy.reduce(torch.cat([buffer.view(-1) for buffer in buffers]))
        for buffer, part in zip(buffers, mean.split([b.numel() for b in buffers]), strict=True):
            buffer.copy_(part.view_as(buffer))
