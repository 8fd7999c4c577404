"""Choosing the nodes to hide, and hiding them. Everywhere, a mask value of 1 means hidden."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from aug_mae.nn.adapter import output_width, run_network
from aug_mae.ops.caching import cached
from aug_mae.ops.rows import Linear, Mixture, Rows
from aug_mae.ops.sparse import Pattern, SparseMatrix

_LOGIT_GUARD = 1e-6


class MaskGenerator(nn.Module):
    """A GNN that gives each node a probability of being hidden."""

    def __init__(self, stack: nn.Module, in_features: int) -> None:
        super().__init__()
        self.stack = stack
        self.head = Linear(output_width(stack, in_features, "generator"), 1)

    def forward(self, batch: Data) -> Tensor:
        hidden = run_network(self.stack, batch.features, batch.adjacency)
        return self.head(hidden).squeeze(1).sigmoid()


@dataclass(eq=False)
class Mask:
    """`values` are exactly 0 or 1 and may carry a gradient. The sets of rows are constants."""

    values: Tensor

    @cached
    def is_visible(self) -> Tensor:
        return self.values.detach() == 0

    @cached
    def visible(self) -> Tensor:
        return self.is_visible.nonzero().squeeze(1)

    def reversed(self) -> "Mask":
        """The same values, through which a gradient changes its sign."""
        return Mask(2 * self.values.detach() - self.values)

    def hidden(self, among_first: int) -> Tensor:
        return self.values.detach()[:among_first].nonzero().squeeze(1)


def blend(mask_rate: float, adversarial: Tensor, alpha: float) -> Tensor:
    """From easy (every node alike, alpha 0) to hard (the generator's choice, alpha 1)."""
    return (1 - alpha) * mask_rate + alpha * adversarial


def sample_mask(probability: Tensor, temperature: float = 1.0) -> Mask:
    """Gumbel straight-through: a Bernoulli draw going forward, its relaxation going back."""
    # The difference of two Gumbel draws is a logistic one.
    noise = torch.rand_like(probability).logit(_LOGIT_GUARD / 10)
    soft = ((probability.logit(_LOGIT_GUARD) + noise) / temperature).sigmoid()
    return Mask((soft > 0.5).to(soft.dtype) + (soft - soft.detach()))


def draw_substitutes(
    num_nodes: int, replace_rate: float, device: torch.device, is_real: Tensor | None = None
) -> Tensor:
    """What each node shows if hidden: a random node's row, or row `num_nodes`, the token."""
    replaced = torch.rand(num_nodes, device=device) < replace_rate
    drawn = torch.randint(num_nodes if is_real is None else 2**62, (num_nodes,), device=device)
    # The padding comes after the real nodes.
    return torch.where(replaced, drawn if is_real is None else drawn % is_real.sum(), num_nodes)


def corrupt(features: Rows, mask: Mask, token: Tensor, substitutes: Tensor) -> Mixture:
    """`(1 - m) * x + m * substitute`, as a sparse matrix with two entries a row."""
    num_nodes = len(features)
    steps = torch.arange(num_nodes + 1, device=token.device)
    columns = torch.stack([steps[:-1], substitutes], dim=1).view(-1)
    weights = torch.stack([1 - mask.values, mask.values], dim=1).view(-1)
    pattern = Pattern(2 * steps, columns, num_nodes + 1)
    return Mixture(SparseMatrix(pattern, weights), features, token)
