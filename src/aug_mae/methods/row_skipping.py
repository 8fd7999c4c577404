"""`encode_masked`, sped up by leaving out the rows that no loss reads."""

from dataclasses import replace
from typing import TYPE_CHECKING

import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import Data

from aug_mae.masking import Mask
from aug_mae.methods import projection
from aug_mae.methods.heads import subclass_reads_codes
from aug_mae.nn.decoder import Decoder
from aug_mae.nn.stack import Stack

if TYPE_CHECKING:
    from aug_mae.methods.aug_mae import AugMAE


def encode_for_loss(model: "AugMAE", graph: Data, mask: Mask) -> Tensor:
    """A sample's codes end after the last row that is read. A collection's hidden rows are zero."""
    encoder, decoder = model.encoder, model.decoder
    is_built_in = isinstance(encoder, Stack) and isinstance(decoder, Decoder)
    if graph.adjacency.is_real is not None:  # Static shapes.
        return model.encode_masked(graph, mask)
    # A BatchNorm reads every row, and so may a user's module or subclass.
    if not is_built_in or model.layer_options.norm == "batch" or subclass_reads_codes(model):
        return model.encode_masked(graph, mask)
    assert isinstance(encoder, Stack)
    reads_neighbours = bool(decoder.reads_neighbours)

    if graph.hop_ends is not None:
        x, adjacency = model.corrupt(graph, mask)
        needed = graph.hop_ends[reads_neighbours:]
        return projection.codes(model, x, replace(adjacency, needed=needed))
    is_worth_it = mask.values.is_cpu and len(mask.visible)  # A GPU would wait for the counts.
    if graph.batch is not None and reads_neighbours and is_worth_it:
        x, adjacency = model.corrupt(graph, mask)
        adjacency, order = adjacency.around(mask.visible, len(encoder.layers))
        z = projection.codes(model, replace(x, weights=x.weights[order]), adjacency)
        return z.new_zeros(graph.num_nodes, z.shape[1]).index_copy_(0, mask.visible, z)
    return model.encode_masked(graph, mask)


def with_skipped_rows_hidden(mask: Mask, z: Tensor) -> Mask:
    """So that the decoder reads no row beyond the codes of a sample."""
    if not (skipped := len(mask.values) - len(z)):
        return mask
    return Mask(F.pad(mask.values.detach()[: len(z)], (0, skipped), value=1))
