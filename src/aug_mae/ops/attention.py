"""GAT's attention, for all heads at once."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from aug_mae.ops.dense import dropout, matmul
from aug_mae.ops.sparse import Pattern, SparseMatrix, row_softmax

GAT_GAIN = math.sqrt(2)
LEAK = 0.2


def attention_parameter(heads: int, channels: int) -> nn.Parameter:
    """Source and target vectors, each Xavier-normal as a tensor of 1 x heads x channels."""
    deviation = GAT_GAIN * math.sqrt(2 / ((heads + 1) * channels))
    return nn.Parameter(torch.randn(2, heads, channels) * deviation)


def attention_matrix(
    scores: Tensor, edges: Pattern, weights: Tensor | None, dropout_rate: float
) -> SparseMatrix:
    """Weights on the graph folded by head, from `scores` of (source, target) x heads x nodes."""
    pattern, entries = edges.fold(scores.shape[1])
    as_source, as_target = scores.transpose(1, 2).reshape(2, -1)
    logits = as_source.gather(0, pattern.columns) + as_target.gather(0, pattern.rows)
    logits = F.leaky_relu(logits, LEAK)
    if weights is not None:
        logits = logits + weights.log().gather(0, entries)
    return SparseMatrix(pattern, dropout(row_softmax(pattern, logits), dropout_rate))


def with_scores(messages: Tensor, attention: Tensor) -> tuple[Tensor, Tensor]:
    """The messages again, for use in one sparse product, and each head's scores of them."""
    # One thin product with block-diagonal rows scores every head on both sides.
    heads = attention.shape[1]
    own_head = torch.eye(heads, dtype=messages.dtype, device=messages.device)
    blocks = (own_head[:, :, None] * attention[:, None]).view(2 * heads, -1)
    if torch.compiler.is_compiling():
        scores = matmul(blocks, messages.T)
    else:
        messages, scores = _Scores.apply(messages, blocks)
    return messages, scores.view(2, heads, -1)


class _Scores(torch.autograd.Function):
    """Passes the messages through, so that their two gradients add up in place."""

    @staticmethod
    def forward(ctx: Any, messages: Tensor, blocks: Tensor) -> tuple[Tensor, Tensor]:
        ctx.save_for_backward(messages, blocks)
        return messages, matmul(blocks, messages.T)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (messages, blocks), (messages_grad, scores_grad) = ctx.saved_tensors, grads
        blocks_grad = scores_grad @ messages if ctx.needs_input_grad[1] else None
        return messages_grad.addmm_(scores_grad.T, blocks), blocks_grad
