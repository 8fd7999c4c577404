"""The directions in which rows vary most, followed while the rows are still being learned."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

MOMENTUM = 0.1
SETTLING_TURNS = 100
_LEAST_VARIANCE = 1e-3  # Of the mean column's, so that a constant block is not blown up.


class PrincipalDirections(nn.Module):
    """Keeps running moments, as a BatchNorm does: one batch may hold only a few communities.

    The rows are blocks of `widths` columns, and each block is first scaled to the same variance a
    column. A mean over neighbours varies far less than a node's own noise, which would else take
    every direction.
    """

    mean: Tensor
    products: Tensor

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.widths, width = list(widths), sum(widths)
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("products", torch.zeros(width, width))

    @torch.no_grad()
    def observe(self, rows: Tensor, is_counted: Tensor, momentum: float = MOMENTUM) -> None:
        rows, count = rows * is_counted[:, None], is_counted.sum().clamp(min=1)
        with torch.autocast(rows.device.type, enabled=False):
            self.mean.lerp_(rows.sum(0) / count, momentum)
            self.products.lerp_(rows.T @ rows / count, momentum)

    @torch.no_grad()
    def turn(self, basis: Tensor) -> None:
        """Move the columns of `basis` towards the main directions, by one subspace iteration."""
        with torch.autocast(basis.device.type, enabled=False):
            covariance = self.products - self.mean.outer(self.mean)
            scale = self._scale(covariance.diagonal())[:, None]
            turned, lengths = torch.linalg.qr(scale * (covariance @ basis))
        basis.copy_(scale * torch.where(lengths.diagonal() < 0, -turned, turned))  # None flips.

    def _scale(self, variances: Tensor) -> Tensor:
        blocks = variances.clamp(min=1e-30).split(self.widths)
        by_block = torch.cat([block.mean().expand_as(block) for block in blocks])
        return (by_block / by_block.mean()).clamp(min=_LEAST_VARIANCE).rsqrt()
