"""Bringing what any release stored to today's format. No other code knows of the old ones.

Imports nothing slow.
"""

import copy
from collections.abc import Callable, Iterator
from typing import Any

from aug_mae.errors import InputError

KEY = "aug_mae"
FORMAT_VERSION = 3

Stored = dict[str, Any]


def upgrade_checkpoint(checkpoint: Any, name: str) -> None:
    """In place."""
    if not isinstance(checkpoint, dict) or "format_version" not in checkpoint.get(KEY, {}):
        raise InputError(f"{name} was not written by aug-mae. Use a run's checkpoints/last.ckpt.")
    require_known_version(version := checkpoint[KEY]["format_version"], name)
    for step in range(version, FORMAT_VERSION):
        for migrate in _CHECKPOINT_STEPS[step]:
            migrate(checkpoint)
    if "config" in checkpoint[KEY]:
        upgrade_config(checkpoint[KEY]["config"], name)
    checkpoint[KEY]["format_version"] = FORMAT_VERSION


def upgrade_config(config: Stored, name: str) -> bool:
    """In place. Returns whether an option changed. A recipe has no version, and stays as it is."""
    require_known_version(version := config.get("format_version", FORMAT_VERSION), name)
    before = copy.deepcopy(config)
    for step in range(version, FORMAT_VERSION):
        for migrate in _CONFIG_STEPS.get(step, ()):
            migrate(config)
    is_changed = config != before
    if "format_version" in config:
        config["format_version"] = FORMAT_VERSION
    return is_changed


def require_known_version(version: Any, name: str) -> None:
    if not isinstance(version, int) or not 1 <= version <= FORMAT_VERSION:
        raise InputError(
            f"{name} has format_version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade aug-mae."
        )


def _data_states(checkpoint: Stored) -> Iterator[Stored]:
    """Ours, and the copy that Lightning keeps under the DataModule's name."""
    states = {id(s): s for s in (checkpoint[KEY].get("data"), *checkpoint.values())}.values()
    return (state for state in states if isinstance(state, dict) and state.get("schema"))


def _options_of(config: Stored, section: str) -> Stored:
    return (config.get(section) or {}).get("init_args") or {}


# From format 1


def _count_steps_once(checkpoint: dict[str, Any]) -> None:
    """Format 1 stepped all optimisers by hand, counted each one's steps, and had no scheduler."""
    if "loops" not in checkpoint:
        return
    loop, optimizers = checkpoint["loops"]["fit_loop"], checkpoint["optimizer_states"]
    manual = loop["epoch_loop.manual_optimization.optim_step_progress"]
    for counts in manual.values():
        counts.update({name: count // len(optimizers) for name, count in counts.items()})
    automatic = loop["epoch_loop.automatic_optimization.optim_progress"]
    automatic["optimizer"]["step"] = copy.deepcopy(manual)
    checkpoint["global_step"] //= len(optimizers)
    if checkpoint["hyper_parameters"]["cosine_schedule"]:
        epochs_done = loop["epoch_progress"]["total"]["processed"]
        rates = [group["lr"] for group in optimizers[0]["param_groups"]]
        checkpoint["lr_schedulers"] = [{"last_epoch": epochs_done, "rates": rates}]


def _remember_reading(checkpoint: Stored) -> None:
    options = _options_of(checkpoint[KEY].get("config", {}), "data")
    for state in _data_states(checkpoint):
        state["reading"] = {name: options.get(name) for name in ("header", "decimal")}


# From format 2


def _take_numbers_as_written(checkpoint: Stored) -> None:
    """Format 2 read a marker such as -999 as a number, and its models were trained on that."""
    for state in _data_states(checkpoint):
        schema, reading = state["schema"], state.setdefault("reading", {})
        tables = [schema, *schema.get("kinds", {}).values(), *filter(None, [schema.get("edges")])]
        names = [
            *reading.get("orders", {}).get("features", ()),
            state.get("roles", {}).get("weight"),
        ]
        for columns in (table["columns"] for table in tables):
            names += [*columns["numbers"], *columns["categories"]]
        reading["as_written"] = {str(name): True for name in names if name is not None}


def _drop_unused_bypass(checkpoint: Stored) -> None:
    """Format 2 ignored a bypass that had no room. Its first layer then reads every feature."""
    options = checkpoint.get("hyper_parameters", {})
    first = checkpoint["state_dict"].get("encoder.layers.0.weight")
    if (
        first is not None
        and options.get("bypass_features")
        and len(first) == options["in_features"]
    ):
        options["bypass_features"] = 0


def _name_method_s_module(checkpoint: Stored) -> None:
    """Format 2 kept the class's bare name. Only a run's config says whose class it was."""
    ours = checkpoint[KEY]
    module, _, name = ours.get("config", {}).get("model", {}).get("class_path", "").rpartition(".")
    ours["method_module"] = module if name == ours.get("method") else None


def _drop_bypass_with_no_room(config: Stored) -> None:
    options = _options_of(config, "model")
    if 4 * (options.get("bypass_features") or 0) > 3 * options.get("hidden_dim", float("inf")):
        options["bypass_features"] = 0


def _binarise_cora_full(config: Stored) -> None:
    options = _options_of(config, "data")
    if str(options.get("name")).lower() == "corafull":
        options["binarise"] = True


_Steps = dict[int, list[Callable[[Stored], None]]]
_CHECKPOINT_STEPS: _Steps = {
    1: [_count_steps_once, _remember_reading],
    2: [_take_numbers_as_written, _drop_unused_bypass, _name_method_s_module],
}
_CONFIG_STEPS: _Steps = {2: [_drop_bypass_with_no_room, _binarise_cora_full]}
