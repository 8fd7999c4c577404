"""The values that the options of `Method` and `AugMAE` may take."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

from aug_mae.errors import InputError, require_choice, require_count, require_range
from aug_mae.graph import Level
from aug_mae.nn.hops import Aggregation
from aug_mae.nn.layers import Activation, Norm
from aug_mae.ops.pooling import Pooling

Distance = Literal["cosine", "squared"]
Narrowing = Literal["learned", "principal"]
Ratio = Literal["probability", "mask"]
Check = Callable[[str, Any], None]


def _within(*bounds: float, ends: str = "[]") -> Check:
    return lambda name, value: require_range(name, value, *bounds, ends=ends)


def _one_of(choices: Any) -> Check:
    return lambda name, value: require_choice(name, value, choices)


def _optional(check: Check) -> Check:
    return lambda name, value: None if value is None else check(name, value)


def _whole(name: str, value: Any) -> None:
    require_count(name, value, 0)


_positive, _share, _dropout = _within(0, ends="(]"), _within(0, 1), _within(0, 1, ends="[)")

_METHOD: dict[str, Check] = {
    "in_features": require_count,
    "num_layers": require_count,
    "num_heads": require_count,
    "activation": _one_of(Activation),
    "norm": _one_of(Norm),
    "edge_dim": _optional(_whole),
    "aggregation": _one_of(Aggregation),
    "bypass_features": _optional(_whole),
    "own_dim": _optional(_whole),
    "own_weight": _optional(_positive),
    "smoothing_steps": _whole,
    "smoothing_share": _optional(_share),
    "smoothing_lookalikes": _whole,
    "level": _optional(_one_of(Level)),
    "pooling": _one_of(Pooling),
    "embedding_length": _optional(_positive),
    "dropout": _dropout,
    "attention_dropout": _dropout,
    "lr": _positive,
    "weight_decay": _within(0),
    "schedule_by": _optional(_one_of(Literal["epoch", "step"])),
    "gradient_clip": _optional(_positive),
}
_AUG_MAE: dict[str, Check] = {
    "mask_rate": _share,
    "replace_rate": _share,
    "drop_edge_rate": _share,
    "sce_exponent": _within(1),
    "distance": _one_of(Distance),
    "visible_weight": _within(0),
    "narrowing": _one_of(Narrowing),
    "generator_dim": _optional(require_count),
    "generator_layers": _optional(require_count),
    "generator_lr": _positive,
    "generator_weight_decay": _optional(_within(0)),
    "ratio_weight": _within(0),
    "ratio_of": _one_of(Ratio),
    "gumbel_temperature": _positive,
    "uniformity_weight": _within(0),
    "uniformity_temperature": _positive,
    "uniformity_head_dim": _optional(require_count),
    "uniformity_samples": _optional(require_count),
}


def require_method_options(options: Mapping[str, Any]) -> None:
    for name, check in _METHOD.items():
        check(name, options[name])
    if options["code_counts"] and sum(options["code_counts"]) != options["in_features"]:
        raise InputError(
            f"Each code is one input, so in_features must be {sum(options['code_counts'])}, the "
            "sum of `code_counts`."
        )
    if options["smoothing_lookalikes"] and not options["smoothing_steps"]:
        raise InputError("`smoothing_lookalikes` acts in smoothing. Set `smoothing_steps` too.")


def require_aug_mae_options(options: Mapping[str, Any]) -> None:
    for name, check in _AUG_MAE.items():
        check(name, options[name])
    if options["static_shapes"] is False and (options["compile_step"] or options["replay"]):
        raise InputError(
            "`compile_step` and `replay` need static shapes. Leave out `static_shapes`."
        )
