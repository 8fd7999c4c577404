"""What manual optimisation needs from a Trainer, on one process or several."""

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.strategies import DDPStrategy, DeepSpeedStrategy, SingleDeviceStrategy
from torch import nn

from aug_mae.errors import InputError


def adapt_trainer(trainer: Trainer) -> None:
    """Refuse settings that cannot work, and make plain DDP cope with two optimisers."""
    strategy = trainer.strategy
    if isinstance(strategy, DDPStrategy) and not isinstance(strategy, DeepSpeedStrategy):
        # Each update leaves the other network unused. Buffers are averaged by `average_buffers`.
        strategy._ddp_kwargs.update(find_unused_parameters=True, broadcast_buffers=False)
    elif not isinstance(strategy, SingleDeviceStrategy):
        raise unsupported_strategy(type(strategy).__name__)
    if trainer.precision not in ("32-true", "bf16-mixed"):
        raise InputError(
            f"trainer.precision {trainer.precision} is not supported. Use 32-true or bf16-mixed."
        )
    if trainer.gradient_clip_val:
        raise InputError("trainer.gradient_clip_val cannot work here. Set model.gradient_clip.")
    if trainer.accumulate_grad_batches != 1:
        raise InputError("trainer.accumulate_grad_batches cannot work here. Raise data.batch_size.")


def unsupported_strategy(name: str) -> InputError:
    return InputError(
        f"trainer.strategy {name} cannot alternate two optimisers. Use ddp; "
        "for a graph too large for one device, add data.mode sampled."
    )


def average_buffers(module: nn.Module, trainer: Trainer) -> None:
    """Keep normalisation statistics equal across ranks, which DDP does not do here."""
    if trainer.world_size == 1:
        return
    if buffers := [buffer for buffer in module.buffers() if buffer.is_floating_point()]:
        mean = trainer.strategy.reduce(torch.cat([buffer.view(-1) for buffer in buffers]))
        for buffer, part in zip(buffers, mean.split([b.numel() for b in buffers]), strict=True):
            buffer.copy_(part.view_as(buffer))
