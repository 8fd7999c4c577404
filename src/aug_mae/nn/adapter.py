"""Calling a user's own PyG module wherever a built-in network would stand."""

import inspect
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice, product
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing, Sequential

from aug_mae import compat
from aug_mae.errors import InputError, first_line
from aug_mae.nn.stack import Stack
from aug_mae.ops.adjacency import Adjacency
from aug_mae.ops.rows import Features, to_dense

_MISFITS = (AssertionError, AttributeError, IndexError, RuntimeError, TypeError, ValueError)
_MAY_BE_NONE = ("edge_weight", "edge_attr", "batch")
_MAX_TRIALS = 3000


class _NotByNode(ValueError):
    """A module ran, and gave no row for each node."""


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
    """A user's module gets dense rows, and by name each attribute that its `forward` has."""
    if isinstance(network, Stack):
        return network(x, adjacency)
    x, graph = to_dense(x), adjacency.pyg_edges | adjacency.others
    batch = {} if adjacency.graph_index is None else {"batch": adjacency.graph_index}
    required = (name for name, is_required in arguments_of(network).items() if is_required)
    if absent := [name for name in required if name not in (*graph, *_MAY_BE_NONE)]:
        raise InputError(
            f"{type(network).__name__} takes {absent[0]}, which the data does not have for its "
            "nodes, edges or graphs. Add it, as by a PyG transform. Labels are never given."
        )
    try:
        return _call(network, x, graph | batch)
    except _MISFITS:
        _require_fit(network, x, graph)
        raise  # It takes such a graph, so the fault lies elsewhere.


def arguments_of(module: nn.Module) -> dict[str, bool]:
    """Those after `x` and `edge_index`, and whether each is required."""
    if isinstance(plain := compat.uncompiled(module), Sequential):
        return dict.fromkeys(list(plain.signature.param_dict)[2:], True)
    parameters = list(inspect.signature(plain.forward).parameters.values())[2:]
    named = (own for own in parameters if own.kind not in (own.VAR_POSITIONAL, own.VAR_KEYWORD))
    return {own.name: own.default is own.empty for own in named}


def _call(module: nn.Module, x: Tensor, graph: dict[str, Tensor]) -> Tensor:
    arguments = arguments_of(module).items()
    options = {name: graph.get(name) for name, needed in arguments if needed or name in graph}
    if "batch" in options and "batch" not in graph:
        options["batch"] = graph["edge_index"].new_zeros(len(x))
    out = module(x, graph["edge_index"], **options)
    return out.to(x.dtype)  # Autocast may have narrowed it, and the losses need all its bits.


def output_width(module: nn.Module, in_features: int, role: str) -> int:
    """Found by a trial, which also gives lazy layers their sizes."""
    if isinstance(module, Stack):
        return module.out_features
    for layer in module.modules():
        if isinstance(layer, MessagePassing) and getattr(layer, "cached", False):
            raise InputError(
                f"The {role}'s {type(layer).__name__} would keep the first graph that it meets, "
                "and masks and batches change the graph. Build it with cached=False."
            )
    like = next(module.parameters(), torch.empty(0))
    x = torch.zeros(2, in_features, dtype=like.dtype, device=like.device)
    errors = []
    for attributes in islice(_possible_attributes(module, x), _MAX_TRIALS):
        try:
            return _trial(module, x, attributes).shape[1]
        except _MISFITS as error:
            errors.append(error)
    if pooled := [error for error in errors if isinstance(error, _NotByNode)]:
        errors = [*pooled]
    elif any(arguments_of(module).values()) and hasattr(module, "out_channels"):
        return int(module.out_channels)  # type: ignore[arg-type]
    raise InputError(
        f"The {role} must take (x, edge_index) with {in_features} columns in x, and give a row for "
        f"each node. On a trial, {type(module).__name__} raised: {first_line(errors[0])}"
    ) from errors[0]


def _trial(module: nn.Module, x: Tensor, attributes: dict[str, Tensor]) -> Tensor:
    """On two nodes, with an edge each way."""
    edges = {"edge_index": torch.tensor([[0, 1], [1, 0]], device=x.device)}
    with torch.no_grad(), in_eval_mode(module):
        out = _call(compat.uncompiled(module), x, edges | attributes)
    if out.ndim != 2 or len(out) != 2:
        raise _NotByNode(f"two nodes gave the shape {tuple(out.shape)}")
    return out


def _require_fit(module: nn.Module, x: Tensor, graph: dict[str, Tensor]) -> None:
    """A layer may need attributes that the data lacks, or fail on those that it has."""
    values = {k: v.new_ones(2, *v.shape[1:]) for k, v in graph.items() if k != "edge_index"}
    values |= {
        k: v.amax(0).expand_as(values[k]) for k, v in graph.items() if k in values and len(v)
    }
    try:
        _trial(module, x.new_zeros(2, x.shape[1]), values)
    except _MISFITS as error:
        names = dict.fromkeys(["edge_attr", *arguments_of(module)])
        has = [
            f"{name} of width {values[name][0].numel()}" if name in values else f"no {name}"
            for name in names
            if name in values or re.match("edge_(attr|type)", name)
        ]
        raise InputError(
            f"{type(module).__name__} fails on this data, which has {', '.join(has)} "
            f"({first_line(error)}). Give its layers sizes that fit, such as an edge_dim, or "
            "change those attributes."
        ) from error


def _possible_attributes(module: nn.Module, x: Tensor) -> Iterator[dict[str, Tensor]]:
    """For each argument: nothing, each width that one of the layers reads, or whole numbers."""
    named = ("in_channels", "in_features", "num_features")
    sizes = (getattr(own, name, 0) for own in module.modules() for name in named)
    widths = {1, 2, 3, x.shape[1], *(size for size in sizes if isinstance(size, int) and size > 0)}
    numbers = [*(x.new_ones(2, width) for width in sorted(widths)), x.new_ones(2)]
    codes = [x.new_zeros(shape, dtype=torch.long) for shape in ((2,), (2, 1), (2, 2), (2, 3))]
    choices: dict[str, list[Any]] = {}
    for name, is_required in reversed(arguments_of(module).items()):  # The first varies fastest.
        own = {"edge_weight": numbers[-1:], "batch": [], "edge_type": codes[:1]}.get(name)
        may_lack = not is_required or name in _MAY_BE_NONE
        choices[name] = [None] * may_lack + (numbers + codes if own is None else own)
    for values in product(*choices.values()):
        yield {k: v for k, v in zip(choices, values, strict=True) if v is not None}
