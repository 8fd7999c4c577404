"""Giving a model a checkpoint's weights, though it may read other inputs."""

import logging
import re
from typing import TYPE_CHECKING, Any

from aug_mae.errors import InputError
from aug_mae.nn.hops import HopStack

if TYPE_CHECKING:
    from aug_mae.methods.base import Method

log = logging.getLogger(__name__)

_OF_INPUTS = re.compile(r"token|decoder\.output\..*|.*\.layers\.0\.(shortcut\.)?weight")


def take_weights(model: "Method", saved: dict[str, Any], name: str, is_new: bool = False) -> None:
    """`is_new` says that the inputs are others, even if they are as many."""
    stored, own, options = saved["state_dict"], model.state_dict(), saved["hyper_parameters"]
    in_features = options.get("in_features", model.in_features)
    is_new |= in_features != model.in_features
    fitting = {k: v for k, v in stored.items() if k in own and v.shape == own[k].shape}
    misfits = [key for key in (own | stored) if key.startswith("encoder.") and key not in fitting]

    def follows_inputs(key: str) -> bool:
        if "edge_reader" in key:
            return (options.get("edge_dim") or 0) != model.layer_options.edge_dim
        if not is_new or key not in own or key not in stored:
            return is_new and (isinstance(model.encoder, HopStack) or ".0.shortcut" in key)
        # The widths of `hops` follow those of its inputs.
        return isinstance(model.encoder, HopStack) or in_features in stored[key].shape

    if wrong := [key for key in misfits if not follows_inputs(key)]:
        raise InputError(
            f"The encoder in {name} differs from this one, first in {wrong[0]}. "
            "Give the model the same layers and widths."
        )
    kept = {k: v for k, v in fitting.items() if not (is_new and _OF_INPUTS.fullmatch(k))}
    model.load_state_dict(kept, strict=False)
    if is_new or misfits:
        total, taken = (
            sum(value.numel() for key, value in weights.items() if key.startswith("encoder."))
            for weights in (own, kept)
        )
        log.info(
            "These %s are not the checkpoint's, so the model gets a new input layer for them. "
            "It keeps %.0f%% of its encoder's weights.",
            "inputs" if is_new else "edge attributes",
            100 * taken / total,
        )
