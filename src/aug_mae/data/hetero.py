"""A `HeteroData` as one graph, whose `node_type` and `edge_type` an encoder may read."""

import copy
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch_geometric.data import Data, HeteroData

from aug_mae.data.coding import counts_of
from aug_mae.errors import InputError, first_line
from aug_mae.graph import to_matrix, to_tensor
from aug_mae.ops.codes import are_codes, one_hot_codes


def as_one_graph(hetero: HeteroData) -> tuple[Data, dict[str, Any]]:
    """The types follow each other in their order. Also gives `Graph`'s attributes for them.

    Each type's features get columns of their own, and one more that marks the type.
    """
    if len(labelled := [name for name in hetero.node_types if "y" in hetero[name]]) > 1:
        raise InputError(f"The types {labelled} all have a y. Keep the one that is to be scored.")
    bare, blocks = copy.copy(hetero), []
    for name, store in bare.node_items():
        if (size := store.num_nodes) is None:
            raise InputError(f"The type {name!r} has neither x nor num_nodes. Give it one.")
        x = store.pop("x").detach().cpu() if "x" in store else torch.empty(size, 0)
        x, store.num_nodes = x[:, None] if x.ndim == 1 else x, size
        x = one_hot_codes(x, counts_of(x)) if are_codes(x) else x.float()
        blocks.append(sp.hstack([sp.csr_array(to_matrix(x)), np.ones((size, 1), np.float32)]))
        if "y" in store:  # The other types then get NaN, which no class can be taken for.
            is_class, store.y = not store.y.is_floating_point(), store.y.double()
    try:
        data = bare.to_homogeneous()
    except (RuntimeError, ValueError, TypeError) as error:
        raise InputError(f"PyG cannot join the types of `dataset`: {first_line(error)}") from error
    if labelled and is_class and (data.y.nan_to_num() >= 0).all():
        data.y = data.y.nan_to_num(-1).long()
    for name, neutral in (("edge_attr", 0), ("edge_weight", 1)):
        if name in data and data[name].is_floating_point():
            data[name] = data[name].nan_to_num(neutral)
    data.x = to_tensor(sp.csr_array(sp.block_diag(blocks, "csr")))
    ids = np.concatenate([np.arange(block.shape[0]) for block in blocks])
    return data, {"kinds": data.node_type.numpy(), "kind_names": hetero.node_types, "ids": ids}
