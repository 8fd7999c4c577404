"""Calling a user's own PyG module wherever a built-in network would stand."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch_geometric.nn import Sequential

from aug_mae import compat
from aug_mae.errors import InputError, first_line
from aug_mae.nn.stack import Stack
from aug_mae.ops.adjacency import Adjacency
from aug_mae.ops.rows import Features, to_dense

_MISFITS = (AssertionError, AttributeError, IndexError, RuntimeError, TypeError, ValueError)


@contextmanager
def in_eval_mode(module: nn.Module) -> Iterator[None]:
    """Afterwards each part has its own mode again: a user may keep a frozen one in eval mode."""
    modes = {part: part.training for part in module.modules()}
    try:
        module.eval()
        yield
    finally:
        module.train(modes[module])
        for part, mode in modes.items():
            part.training = mode


def run_network(network: nn.Module, x: Features, adjacency: Adjacency) -> Tensor:
    """A user's module gets dense rows, and `edge_weight` and `edge_attr` if it names them."""
    if isinstance(network, Stack):
        return network(x, adjacency)
    return _call(network, to_dense(x), adjacency.pyg_edges)


def _call(module: nn.Module, x: Tensor, edges: dict[str, Tensor]) -> Tensor:
    plain = compat.uncompiled(module)
    options = {}
    if isinstance(plain, Sequential):
        wanted = dict.fromkeys(plain.signature.param_dict, inspect.Parameter.empty)
    else:
        wanted = {k: v.default for k, v in inspect.signature(plain.forward).parameters.items()}
    for name in ("edge_weight", "edge_attr"):
        if name in wanted and (name in edges or wanted[name] is inspect.Parameter.empty):
            options[name] = edges.get(name)
    out = module(x, edges["edge_index"], **options)
    return out.to(x.dtype)  # Autocast may have narrowed it, and the losses need all its bits.


def output_width(module: nn.Module, in_features: int, role: str) -> int:
    """Found by a trial on two nodes, which also gives lazy layers their sizes."""
    if isinstance(module, Stack):
        return module.out_features
    like = next(module.parameters(), torch.empty(0))
    x = torch.zeros(2, in_features, dtype=like.dtype, device=like.device)
    edges = {"edge_index": torch.tensor([[0, 1], [1, 0]], device=like.device)}
    errors = []
    for attributes in _possible_edge_attributes(module, x):
        try:
            with torch.no_grad(), in_eval_mode(module):
                return _call(compat.uncompiled(module), x, edges | attributes).shape[1]
        except _MISFITS as error:
            errors.append(error)
    raise InputError(
        f"The {role} must take (x, edge_index) with {in_features} columns in x, and give a row for "
        f"each node. On a trial, {type(module).__name__} raised: {first_line(errors[0])}"
    ) from errors[0]


def _possible_edge_attributes(module: nn.Module, x: Tensor) -> Iterator[dict[str, Tensor]]:
    """None, then each width that one of the module's layers reads, then whole-number codes."""
    yield {}
    sizes = (getattr(m, k, 0) for m in module.modules() for k in ("in_channels", "in_features"))
    widths = {1, x.shape[1], *(size for size in sizes if isinstance(size, int) and size > 0)}
    for width in sorted(widths):
        yield {"edge_attr": x.new_zeros(2, width), "edge_weight": x.new_ones(2)}
    for shape in ((2,), (2, 1), (2, 2), (2, 3)):
        yield {"edge_attr": x.new_zeros(shape, dtype=torch.long)}
