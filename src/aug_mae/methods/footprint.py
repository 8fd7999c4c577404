"""How much memory a method's training step takes."""

from aug_mae.methods.base import Method
from aug_mae.nn.stack import Stack


def training_bytes(model: Method, num_nodes: int, num_edges: int) -> int:
    """A generous estimate for one step on a graph of this size."""
    if not isinstance(model.encoder, Stack):  # PyG's layers keep a row for each edge.
        return 4 * (40 * num_nodes + 6 * num_edges) * max(model.in_features, model.out_features)
    widths = sum(layer.width for layer in model.encoder)
    per_node = 4 * (20 * widths + 4 * min(model.in_features, 2 * widths))
    per_edge = 100 + 70 * model.layer_options.heads * len(model.encoder.layers)
    return num_nodes * per_node + (num_nodes + num_edges) * per_edge
