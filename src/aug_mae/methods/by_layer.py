"""Embedding a large graph one layer at a time, so that few tables are in memory at once."""

from typing import TYPE_CHECKING, cast

from torch import Tensor
from torch_geometric.data import Data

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
    z = layerwise_forward(
        cast(Stack, model.encoder),
        batch.x.to(model.dtype),
        batch.edge_index,
        batch.edge_weight,
        smoothing_steps=model.smoothing_steps,
        smoothing_share=model.smoothing_share,
        own_weight=smoothing.own_weight(model),
        edge_attr=batch.edge_attr if model.layer_options.edge_dim else None,
    )
    return with_length(z, model.embedding_length, in_place=True)
