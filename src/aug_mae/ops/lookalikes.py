"""An operator that averages each node's look-alikes: the nodes with the most similar features."""

import torch
import torch.nn.functional as F
from torch import Tensor

from aug_mae.errors import InputError
from aug_mae.ops.rows import Rows, to_dense
from aug_mae.ops.sparse import Pattern, SparseMatrix

MAX_NODES = 50_000
_BLOCK_VALUES = 2**23
# It counts only where no other node stands out, and beats rounding errors there.
_OWN_WEIGHT = 1e-3


def require_few_nodes(count: int) -> None:
    if count > MAX_NODES:
        raise InputError(
            f"`smoothing_lookalikes` compares all pairs of up to {MAX_NODES:,} nodes, and the data "
            f"has {count:,}. Set it to 0."
        )


def lookalike_means(x: Rows, count: int, graph_index: Tensor | None = None) -> SparseMatrix:
    """Row i weighs the `count` other nodes of its graph with the largest cosines to it in `x`.

    A weight is the lead over the next largest cosine, or over zero. So a tie for the last place
    has no weight, and the order of the nodes changes nothing.
    """
    require_few_nodes(len(x))
    values, width = (x, x.shape[1]) if isinstance(x, Tensor) else (x.values, x.pattern.width)
    nodes, kept = torch.arange(len(x), device=values.device), min(count + 1, len(x))
    blocks = nodes.split(max(1, _BLOCK_VALUES // max(len(x), width)))
    weights, columns = [], []
    with torch.no_grad(), torch.autocast(values.device.type, enabled=False):
        lengths = torch.cat([to_dense(x[rows]).norm(dim=1) for rows in blocks]).clamp(min=1e-12)
        for rows in blocks:
            cosines = (x @ F.normalize(to_dense(x[rows])).T).T / lengths
            cosines.scatter_(1, rows[:, None], 0)
            if graph_index is not None:
                cosines *= graph_index[rows, None] == graph_index
            largest, found = cosines.clamp_(min=0).topk(kept)
            leads = largest - largest[:, -1:]
            leads[:, -1], found[:, -1] = _OWN_WEIGHT, rows
            weights.append(F.normalize(leads, p=1))
            columns.append(found)
    pattern = Pattern(F.pad(nodes + 1, (1, 0)) * kept, torch.cat(columns).flatten(), len(x))
    return SparseMatrix(pattern, torch.cat(weights).flatten())
