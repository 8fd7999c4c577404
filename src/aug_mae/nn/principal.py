"""The directions in which rows vary most, followed while the rows are still being learned."""

import torch
from torch import Tensor, nn

MOMENTUM = 0.1


class PrincipalDirections(nn.Module):
    """Keeps running moments, as a BatchNorm does: one batch may hold only a few communities."""

    mean: Tensor
    products: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("products", torch.zeros(width, width))

    @torch.no_grad()
    def observe(self, rows: Tensor, is_counted: Tensor) -> None:
        rows, count = rows * is_counted[:, None], is_counted.sum().clamp(min=1)
        with torch.autocast(rows.device.type, enabled=False):
            self.mean.lerp_(rows.sum(0) / count, MOMENTUM)
            self.products.lerp_(rows.T @ rows / count, MOMENTUM)

    @torch.no_grad()
    def turn(self, basis: Tensor) -> None:
        """Move the columns of `basis` towards the main directions, by one subspace iteration."""
        with torch.autocast(basis.device.type, enabled=False):
            covariance = self.products - self.mean.outer(self.mean)
            turned, lengths = torch.linalg.qr(covariance @ basis)
        basis.copy_(torch.where(lengths.diagonal() < 0, -turned, turned))  # So that none flips.
