"""AUG-MAE's networks beside the encoder: the decoder, the regulariser's head and the generator."""

from collections.abc import Mapping
from typing import Any, cast

from torch import nn

from aug_mae.errors import InputError, require_choice
from aug_mae.masking import MaskGenerator
from aug_mae.methods.base import Method
from aug_mae.methods.learner import is_overridden
from aug_mae.nn.adapter import output_width
from aug_mae.nn.decoder import Decoder, DecoderType
from aug_mae.nn.hops import HopStack
from aug_mae.nn.principal import PrincipalDirections
from aug_mae.nn.stack import Stack
from aug_mae.ops.rows import Linear
from aug_mae.seeding import RandomState

# A subclass's own version of one of these expects a code of `out_features` for every node.
_HOOKS_THAT_READ_CODES = (
    *("training_step", "loss", "generator_loss", "autoencoder_terms", "encode", "encode_masked"),
    *("decode", "errors", "reconstruction_loss", "uniformity_loss"),
)


def subclass_reads_codes(model: Method) -> bool:
    return is_overridden(model, *_HOOKS_THAT_READ_CODES)


class Heads:
    """Builds the networks from the model's options, and sets them as its attributes.

    Attributes:
        built_with: The values by which a checkpoint's heads were built, in place of the options'.
    """

    def __init__(self, model: Method, decoder: Any, generator: Any) -> None:
        self.options = dict(model.hparams) | {"decoder": decoder, "generator": generator}
        self.built_with: dict[str, Any] = {}
        self._built = _build(model, self.options)
        for name, module in self._built.items():
            setattr(model, name, module)

    def follow(self, model: Method, built_with: dict[str, Any]) -> None:
        """Take a checkpoint's shapes. A network that a subclass has replaced stays."""
        if built_with == self.built_with:
            return
        with RandomState():
            before, self._built = self._built, _build(model, self.options | built_with)
        self.built_with = built_with
        for name, module in self._built.items():
            if getattr(model, name) is before[name] and _shapes(module) != _shapes(before[name]):
                setattr(
                    model, name, None if module is None else module.to(model.device).to(model.dtype)
                )
            else:
                self._built[name] = before[name]


def _shapes(module: nn.Module | None) -> Any:
    return None if module is None else [value.shape for value in module.state_dict().values()]


def _build(model: Method, options: Mapping[str, Any]) -> dict[str, nn.Module | None]:
    encoder = model.encoder
    layer_type = options["encoder"] if type(encoder) is Stack else "gcn"
    width = options["hidden_dim"] if isinstance(encoder, Stack) else model.out_features
    principal = _principal(model, options)
    code_width = model.out_features if principal is None else sum(principal.widths)

    decoder = layer_type if options["decoder"] is None else options["decoder"]
    is_direct = decoder == "linear"  # A bridge would only be one more linear map.
    bridge = nn.Identity() if is_direct else Linear(code_width, width, bias=False)
    decoder = _decoder(model, decoder, code_width if is_direct else width, options["fixed_biases"])

    head: nn.Module = nn.Identity()
    if options["uniformity_weight"] and (head_dim := options["uniformity_head_dim"]):
        head = nn.Sequential(Linear(code_width, head_dim, bias=False), nn.ReLU())
    generator = _generator(model, options, layer_type, width) if options["adversarial"] else None
    return {
        "principal": principal,
        "bridge": bridge,
        "decoder": decoder,
        "uniformity_head": head,
        "generator": generator,
    }


def _principal(model: Method, options: Mapping[str, Any]) -> PrincipalDirections | None:
    if options["narrowing"] != "principal" or subclass_reads_codes(model):
        return None
    widths = model.encoder.block_widths if isinstance(model.encoder, HopStack) else []
    return PrincipalDirections(widths) if sum(widths) > model.out_features else None


def _decoder(model: Method, decoder: Any, width: int, fixed_biases: bool) -> nn.Module:
    if isinstance(decoder, str):
        require_choice("decoder", decoder, DecoderType)
        built = Decoder(cast(DecoderType, decoder), width, model.in_features, model.layer_options)
        return freeze_biases(built) if fixed_biases else built
    if fixed_biases:
        raise InputError("`fixed_biases` needs a built-in decoder. Turn it off, or name one.")
    if (found := output_width(decoder, width, "decoder")) != model.in_features:
        raise InputError(f"The decoder must give {model.in_features} columns, and gives {found}.")
    return decoder


def _generator(
    model: Method, options: Mapping[str, Any], layer_type: str, width: int
) -> MaskGenerator:
    network: Any = layer_type if options["generator"] is None else options["generator"]
    if isinstance(network, str):
        width = options["generator_dim"] or width
        depth = options["generator_layers"] or options["num_layers"]
        model.require_layers("generator", network, generator_dim=width)
        network = Stack(
            cast(Any, network), [model.in_features, *[width] * depth], model.layer_options
        )
    return MaskGenerator(network, model.in_features)


def freeze_biases(module: nn.Module) -> nn.Module:
    for name, parameter in module.named_parameters():
        if name.endswith("bias"):
            parameter.requires_grad_(False)
    return module
