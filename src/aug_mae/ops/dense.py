"""Dense operations, with faster CPU kernels than torch's defaults where those are slow."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from aug_mae import compat


def encourage_heap_reuse() -> None:
    """Spare a step the page faults of memory that the last one gave back to the system.

    glibc raises its thresholds to the largest block freed so far, up to 32 MiB. Elsewhere this
    does nothing.
    """
    torch.empty(2**25 - 2**13, dtype=torch.uint8)


def matmul(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right` in the inputs' own type. Under autocast only the product itself is narrow."""
    if torch.is_autocast_enabled(left.device.type):
        # Cast here: autocast's cached copy of a weight would outlive an optimiser step.
        narrow = torch.get_autocast_dtype(left.device.type)
        return (left.to(narrow) @ right.to(narrow)).to(left.dtype)
    return left @ right


def dropout(x: Tensor, rate: float) -> Tensor:
    """Dropout from 16-bit draws on the CPU, where torch spends far more bits on each value."""
    if rate == 0:
        return x
    if not x.is_cpu or torch.compiler.is_compiling():
        return F.dropout(x, rate)
    bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(x.numel() // 4 + 1)
    draws = torch.from_numpy(bits.view(np.int16))[: x.numel()].view(x.shape)
    dropped = min(round(rate * 2**16), 2**16 - 1)
    return _Dropout.apply(x, draws, dropped)


class _Dropout(torch.autograd.Function):
    """Keeps the draws for the backward pass, which take half the memory of the factors."""

    @staticmethod
    def apply_factors(x: Tensor, draws: Tensor, dropped: int) -> Tensor:
        kept = torch.ge(draws, dropped - 2**15, out=x.new_empty(x.shape))
        return kept.mul_(x).mul_(2**16 / (2**16 - dropped))

    @staticmethod
    def forward(ctx: Any, x: Tensor, draws: Tensor, dropped: int) -> Tensor:
        ctx.save_for_backward(draws)
        ctx.dropped = dropped
        return _Dropout.apply_factors(x, draws, dropped)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        return _Dropout.apply_factors(grads[0], ctx.saved_tensors[0], ctx.dropped), None, None


class PReLU(nn.PReLU):
    """torch's one-slope PReLU, whose own backward pass is not vectorised on the CPU."""

    def forward(self, input: Tensor) -> Tensor:
        if input.is_cpu and not torch.compiler.is_compiling():
            return _PReLU.apply(input, self.weight)
        with torch.autocast(input.device.type, enabled=False):  # CUDA's would narrow the rows.
            return super().forward(input)


class _PReLU(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, slope: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        ctx.slope = slope.item()
        return F.leaky_relu(x, ctx.slope)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (x,) = ctx.saved_tensors
        out, slope_grad = torch.empty_like(x), None
        if ctx.needs_input_grad[1]:
            slope_grad = torch.clamp(x, max=0, out=out).mul_(grads[0]).sum().view(1)
        return compat.leaky_relu_gradient(grads[0], x, ctx.slope, out), slope_grad


class BatchNorm(nn.BatchNorm1d):
    """Falls back on the running statistics for a single row, which has none of its own."""

    def forward(self, input: Tensor) -> Tensor:
        if torch.compiler.is_compiling() or len(input) > 1:
            return super().forward(input)
        assert self.running_mean is not None
        assert self.running_var is not None
        scale = self.weight * (self.running_var + self.eps).rsqrt()
        return (input - self.running_mean) * scale + self.bias
