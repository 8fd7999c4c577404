"""Dense operations, with faster CPU kernels than torch's defaults where those are slow."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from aug_mae import compat
from aug_mae.ops import selection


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


def has_own_kernels(x: Tensor) -> bool:
    """Ours read values into Python, which neither a GPU nor a compiler should wait for."""
    return x.is_cpu and not torch.compiler.is_compiling()


def dropout(x: Tensor, rate: float) -> Tensor:
    """Dropout from 16-bit draws on the CPU, where torch spends far more bits on each value."""
    if rate == 0:
        return x
    if not has_own_kernels(x):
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
        if has_own_kernels(input):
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

    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor

    def forward(self, input: Tensor, counted: Tensor | None = None) -> Tensor:
        """`counted` flags the rows that make the statistics, if not all do."""
        if counted is not None and self.training:
            mean, variance = self._statistics(input, counted)
        elif torch.compiler.is_compiling() or len(input) > 1:
            return super().forward(input)
        else:
            mean, variance = self.running_mean, self.running_var
        return (input - mean) * (self.weight * (variance + self.eps).rsqrt()) + self.bias

    def _statistics(self, x: Tensor, counted: Tensor) -> tuple[Tensor, Tensor]:
        count, mean = counted.sum().to(x.dtype), selection.mean(x, counted)
        variance, has_own = selection.mean((x - mean).square(), counted), count > 1
        used = mean.where(has_own, self.running_mean), variance.where(has_own, self.running_var)
        with torch.no_grad():
            rate = has_own.to(x.dtype) * (self.momentum or 0)
            self.running_mean.lerp_(mean, rate)
            self.running_var.lerp_(variance * count / (count - 1).clamp(min=1), rate)
            self.num_batches_tracked.add_(has_own)
        return used
