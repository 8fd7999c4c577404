"""What a node's outgoing edges say, which in a directed graph no message brings to it."""

import numpy as np
import scipy.sparse as sp

from aug_mae.arrays import side_by_side
from aug_mae.features.columns.values import outgoing_means
from aug_mae.features.reducers import Condenser
from aug_mae.features.sources.degrees import degree_profile, neighbour_means

# Each part's largest width, and its deviation where the features' is 1.
_WIDTHS = {"degrees": 6, "features": 32, "edges": 16}
_SHARES = {"degrees": 0.3, "features": 1.0, "edges": 0.3}


def describe(
    adjacency: sp.csr_array,
    features: np.ndarray | None,
    edge_attr: np.ndarray | None,
    fitted: dict[str, Condenser],
) -> tuple[np.ndarray, dict[str, Condenser]]:
    """Out-degrees, and means of the targets' features and of the edges' attributes.

    Also returns the condensers: those of `fitted`, or new ones if that is empty.
    """
    reverse = adjacency.T.tocsr().astype(np.float32)
    parts = {"degrees": degree_profile(reverse), "features": features}
    if edge_attr is not None:
        parts["edges"] = outgoing_means(edge_attr, adjacency)
    fitted = fitted or {
        name: Condenser.fit(part, _WIDTHS[name]) for name, part in parts.items() if part is not None
    }
    blocks = {name: condense(parts[name]) * _SHARES[name] for name, condense in fitted.items()}
    if "features" in blocks:  # Averaged only now that they are narrow.
        blocks["features"] = neighbour_means(reverse, blocks["features"])
    return side_by_side(list(blocks.values())), fitted
