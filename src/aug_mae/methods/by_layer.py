"""Embedding a large graph one layer at a time, so that few tables are in memory at once."""

from typing import TYPE_CHECKING, cast

from torch import Tensor
from torch_geometric.data import Data

from aug_mae import devices
from aug_mae.graph import EDGE_VALUES
from aug_mae.methods import smoothing
from aug_mae.methods.learner import is_overridden
from aug_mae.nn.layerwise import BLOCK_VALUES, layerwise_forward
from aug_mae.nn.stack import Stack
from aug_mae.ops.pooling import with_length

if TYPE_CHECKING:
    from aug_mae.methods.base import Method


def applies(model: "Method", batch: Data) -> bool:
    if not isinstance(encoder := model.encoder, Stack) or not encoder.is_layerwise:
        return False
    width = max(model.out_features, *(layer.width for layer in encoder))
    return (
        len(batch.x) * width > BLOCK_VALUES
        and "batch_size" not in batch
        and not model.pools(batch)
        and not model.smoothing_lookalikes
        and not is_overridden(model, "forward", "prepare", "encode", "readout")
    )


def embed(model: "Method", batch: Data) -> Tensor:
    """If its tables fit on the model's device they stay there, also for the smoothing."""
    encoder = cast(Stack, model.encoder)
    widths = model.out_features + sum(layer.width for layer in encoder)
    needed = 8 * len(batch.x) * widths + 2 * devices.bytes_of(batch)
    device = devices.with_room(model.device, needed) if batch.x.is_cpu else batch.x.device
    read = {name: batch[name].to(device) for name in ("edge_index", *EDGE_VALUES) if name in batch}
    z = layerwise_forward(
        encoder,
        batch.x.to(device, model.dtype),
        read["edge_index"],
        read.get("edge_weight"),
        smoothing_steps=model.smoothing_steps,
        smoothing_share=model.smoothing_share,
        own_weight=smoothing.own_weight(model),
        edge_attr=read.get("edge_attr") if model.layer_options.edge_dim else None,
    )
    z = with_length(z, model.embedding_length, in_place=True)
    return devices.on_host(z) if batch.x.is_cpu else z
