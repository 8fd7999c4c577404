"""One function for each term of each objective."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from aug_mae.nn.decoder import Reconstruction
from aug_mae.ops.dense import matmul
from aug_mae.ops.rows import Rows, to_dense
from aug_mae.ops.selection import count
from aug_mae.ops.sparse import SparseMatrix

_MIN_SQUARED_NORM = 1e-24  # as in F.normalize
_RATE_GUARD = 1e-4
_PAIR_BLOCK = 1024
MIN_NCE_TEMPERATURE = 0.025  # Below it, the kernel of opposite rows underflows.


def cosine_error(rebuilt: Reconstruction, target: Rows) -> Tensor:
    """`1 - cos` between each rebuilt row and its target. A zero row has cosine 0."""
    rows, width = rebuilt.code.shape
    features = 0 if rebuilt.weight is None else len(rebuilt.weight)
    with torch.autocast(rebuilt.code.device.type, enabled=False):
        # Take the way that needs fewer multiplications, forward and back together.
        if isinstance(target, SparseMatrix) and 3 * width * (features + rows) < 5 * rows * features:
            dot, squared_norm = _products_without_decoding(rebuilt, target)
            target_squared_norm = target.pattern.row_sums(target.values.square())
        else:
            out, dense = rebuilt.to_dense(), to_dense(target)
            dot, squared_norm = (out * dense).sum(1), out.square().sum(1)
            target_squared_norm = dense.square().sum(1)
    norms = [s.clamp(min=_MIN_SQUARED_NORM).sqrt() for s in (squared_norm, target_squared_norm)]
    return (1 - dot / norms[1] / norms[0]).clamp(min=0)


def _products_without_decoding(
    rebuilt: Reconstruction, target: SparseMatrix
) -> tuple[Tensor, Tensor]:
    """Each rebuilt row's product with its target and with itself, all at the hidden width."""
    code, weight, bias = rebuilt.code, rebuilt.weight, rebuilt.bias
    assert weight is not None
    assert bias is not None
    dot = (target.times(weight) * code).sum(1) + target.times(bias[:, None]).squeeze(1)
    return dot, _SquaredNorms.apply(code, weight) + 2 * (code @ (bias @ weight)) + bias @ bias


class _SquaredNorms(torch.autograd.Function):
    """Squared row lengths of `code @ weight.T`, through the weight's Gram matrix."""

    @staticmethod
    def forward(ctx: Any, code: Tensor, weight: Tensor) -> Tensor:
        mapped = matmul(code, matmul(weight.T, weight))
        ctx.save_for_backward(code, weight, mapped)
        return (mapped * code).sum(1)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        code, weight, mapped = ctx.saved_tensors
        doubled = 2 * grads[0][:, None]
        weight_grad = None
        if ctx.needs_input_grad[1]:
            weight_grad = matmul(weight, matmul(code.T, code * doubled))
        return mapped * doubled, weight_grad


def code_error(rebuilt: Reconstruction, target: Rows, counts: list[int]) -> Tensor:
    """Each row's cross-entropy, as a mean over its codes, which `target` holds one-hot."""
    chances = torch.cat([own.log_softmax(1) for own in rebuilt.to_dense().split(counts, 1)], dim=1)
    return -(chances * to_dense(target)).sum(1) / len(counts)


def scaled_cosine_error(errors: Tensor, weights: Tensor, exponent: float) -> Tensor:
    """The weighted mean of `errors ** exponent`, which is zero when nothing is hidden."""
    total = weights.sum()
    return (weights * errors.pow(exponent)).sum() / torch.where(total > 0, total, 1)


def ratio_penalty(probability: Tensor) -> Tensor:
    """`1 / sin(pi * mean)`: least at half the nodes, and large but finite at none or all."""
    rate = probability.mean()
    # The guard bounds the value and keeps the gradient, so that a stuck generator can return.
    guarded = rate + (rate.clamp(_RATE_GUARD, 1 - _RATE_GUARD) - rate).detach()
    return 1 / torch.sin(math.pi * guarded)


def uniformity(z: Tensor, temperature: float = 2.0, counted: Tensor | None = None) -> Tensor:
    """`log mean exp(-t * |z_i - z_j|^2)` over all pairs of unit-length rows; zero for no rows.

    `counted` flags the rows to take, if not all.
    """
    if not len(z):
        return z.sum()
    with torch.autocast(z.device.type, enabled=False):
        return _LogMeanKernel.apply(F.normalize(z, dim=1), temperature, counted)


class _LogMeanKernel(torch.autograd.Function):
    """Takes the gradient along block by block, so that no rows x rows matrix is ever held."""

    @staticmethod
    def forward(ctx: Any, z: Tensor, temperature: float, counted: Tensor | None) -> Tensor:
        squares, count = z.square().sum(1), len(z) if counted is None else counted.sum()
        if counted is not None:  # A row that is infinitely far away adds nothing.
            squares = squares.where(counted, torch.inf)
        total, pull = z.new_zeros(()), torch.zeros_like(z)
        for start in range(0, len(z), _PAIR_BLOCK):
            rows = slice(start, start + _PAIR_BLOCK)
            kernel = matmul(2 * z[rows], z.T).sub_(squares).sub_(squares[rows, None])
            kernel.clamp_(max=0).mul_(temperature).exp_()
            sums = kernel.sum(1, keepdim=True)
            total += sums.sum()
            if ctx.needs_input_grad[0]:
                pull[rows] = matmul(kernel, z) - sums * z[rows]
        is_any = total > 0
        ctx.save_for_backward(pull.mul_((4 * temperature / total).where(is_any, 0)))
        return (total / count**2).log().where(is_any | total.isnan(), 0)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        return grads[0] * ctx.saved_tensors[0], None, None


def info_nce(first: Tensor, second: Tensor, temperature: float, within_views: bool) -> Tensor:
    """Each row picks its twin among the other view's rows, and its own view's if `within_views`."""
    first, second = F.normalize(first, dim=1), F.normalize(second, dim=1)

    def kernel(rows: Tensor, columns: Tensor, with_diagonal: bool = True) -> Tensor:
        # A cosine is at most 1, so this shift does the work of logsumexp's several passes.
        logits = matmul(rows / temperature, columns.T).sub_(1 / temperature)
        return (logits if with_diagonal else logits.fill_diagonal_(-torch.inf)).exp_()

    across = kernel(first, second)
    totals = [across.sum(1), across.sum(0)]
    if within_views:
        totals = [
            t + kernel(z, z, False).sum(1) for t, z in zip(totals, (first, second), strict=True)
        ]
    twins = ((first * second).sum(1) - 1) / temperature
    return (torch.stack(totals).log().sum() / 2 - twins.sum()) / max(len(twins), 1)


def discrimination(positive: Tensor, negative: Tensor) -> Tensor:
    """Logistic loss with equal weight on true and false pairs: the Jensen-Shannon bound."""
    return sum(
        F.softplus(logits).sum() / max(logits.numel(), 1) for logits in (-positive, negative)
    )  # type: ignore[return-value]


def cosine_distance(predicted: Tensor, target: Tensor) -> Tensor:
    return 1 - F.cosine_similarity(predicted, target).mean()


def canonical_correlation(first: Tensor, second: Tensor, decorrelation_weight: float) -> Tensor:
    """Standardised views agree, and each one's correlation matrix is near the identity."""
    views = [
        (z - z.mean(0)) * (z.var(0, correction=0) + 1e-12).rsqrt() / math.sqrt(len(z))
        for z in (first, second)
    ]
    identity = torch.eye(first.shape[1], device=first.device)
    redundancy = sum((matmul(z.T, z) - identity).square().sum() for z in views)
    return decorrelation_weight * redundancy - (views[0] * views[1]).sum()


def squared_error(rebuilt: Reconstruction, target: Rows, counted: Tensor | None = None) -> Tensor:
    """Each row's squared distance from its target, where the targets' mean squared length is 1.

    `counted` flags the targets, if rows of zeros stand among them.
    """
    dense = to_dense(target)
    typical = dense.square().sum() / (max(len(dense), 1) if counted is None else count(counted))
    return (rebuilt.to_dense() - dense).square().sum(1) / torch.where(typical > 0, typical, 1)
