"""Projecting the blocks of `hops` onto their principal directions, with `narrowing="principal"`.

The losses then read the blocks themselves, and the projection follows them with no gradient.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, cast

import torch
from torch import Tensor
from torch_geometric.data import Data

from aug_mae.masking import Mask
from aug_mae.nn.hops import HopStack
from aug_mae.nn.principal import MOMENTUM, SETTLING_TURNS
from aug_mae.ops.adjacency import Adjacency
from aug_mae.ops.rows import Features
from aug_mae.ops.selection import take

if TYPE_CHECKING:
    from aug_mae.methods.aug_mae import AugMAE


def codes(model: "AugMAE", x: Features, adjacency: Adjacency) -> Tensor:
    """The encoder's output as the losses read it."""
    if model.principal is None:
        return model.encode(x, adjacency)
    return torch.cat(cast(HopStack, model.encoder).blocks(x, adjacency), dim=1)


def observe(
    model: "AugMAE", graph: Data, mask: Mask, z: Tensor, momentum: float = MOMENTUM
) -> None:
    if model.principal is not None:
        seeds = graph.adjacency.first_nodes(graph.num_seeds)
        model.principal.observe(take(z, seeds), take(mask.is_visible, seeds), momentum)


def turn(model: "AugMAE", times: int = 1) -> None:
    if model.principal is not None:
        (basis,) = model.encoder.get_submodule("mix").parameters()  # Pruning may rename it.
        for _ in range(times):
            model.principal.turn(basis)


def fit(model: "AugMAE", batches: Iterable[Data]) -> None:
    """With no training, for the untrained control."""
    if model.principal is None:
        return
    for count, graph in enumerate(map(model.prepare, batches), start=1):
        mask = model.first_mask(graph)
        observe(model, graph, mask, model.encode_masked(graph, mask), momentum=1 / count)
    turn(model, SETTLING_TURNS)
