"""Calling a user's own PyG module wherever a built-in network would stand."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing, Sequential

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
    """A user's module gets dense rows, and `edge_weight`, `edge_attr` and `batch` by name."""
    if isinstance(network, Stack):
        return network(x, adjacency)
    x, edges = to_dense(x), adjacency.pyg_edges
    batch = {} if adjacency.graph_index is None else {"batch": adjacency.graph_index}
    try:
        return _call(network, x, edges | batch)
    except _MISFITS:
        _require_fit(network, x, edges)
        raise  # It takes such edges, so the fault lies elsewhere.


def _call(module: nn.Module, x: Tensor, graph: dict[str, Tensor]) -> Tensor:
    plain, required = compat.uncompiled(module), inspect.Parameter.empty
    if isinstance(plain, Sequential):
        defaults = dict.fromkeys(plain.signature.param_dict, required)
    else:
        defaults = {k: v.default for k, v in inspect.signature(plain.forward).parameters.items()}
    options = {}
    for name, default in list(defaults.items())[2:]:
        if name in ("edge_weight", "edge_attr", "batch") and (name in graph or default is required):
            options[name] = graph.get(name)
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
    for attributes in _possible_edge_attributes(module, x):
        try:
            return _trial(module, x, attributes).shape[1]
        except _MISFITS as error:
            errors.append(error)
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
        raise ValueError(f"two nodes gave the shape {tuple(out.shape)}")
    return out


def _require_fit(module: nn.Module, x: Tensor, edges: dict[str, Tensor]) -> None:
    """A layer may need edge attributes that the data lacks, or fail on those that it has."""
    values = {k: v.new_ones(2, *v.shape[1:]) for k, v in edges.items() if k != "edge_index"}
    try:
        _trial(module, x.new_zeros(2, x.shape[1]), values)
    except _MISFITS as error:
        rows = values.get("edge_attr")
        has = "no edge_attr" if rows is None else f"edge_attr of width {rows[0].numel()}"
        raise InputError(
            f"{type(module).__name__} fails on this data, which has {has} ({first_line(error)}). "
            "Give its layers an edge_dim that fits, or change the data's edge_attr."
        ) from error


def _possible_edge_attributes(module: nn.Module, x: Tensor) -> Iterator[dict[str, Tensor]]:
    """None, then each width that one of the module's layers reads, then whole-number codes."""
    yield {}
    sizes = (getattr(m, k, 0) for m in module.modules() for k in ("in_channels", "in_features"))
    widths = {1, x.shape[1], *(size for size in sizes if isinstance(size, int) and size > 0)}
    for width in sorted(widths):
        yield {"edge_attr": x.new_zeros(2, width), "edge_weight": x.new_ones(2)}
    for shape in ((2,), (2, 1), (2, 2), (2, 3)):
        yield {"edge_attr": x.new_zeros(shape, dtype=torch.long)}
