"""Bringing what any release stored to today's format. No other code knows of the old ones.

Imports nothing slow.
"""

import copy
from collections.abc import Callable
from typing import Any

from aug_mae.errors import InputError
from aug_mae.storage.migrations import format_1, format_2, format_2_blocks
from aug_mae.storage.migrations.parts import KEY as KEY
from aug_mae.storage.migrations.parts import Stored

FORMAT_VERSION = 3

# For each old format, the steps that bring it to the next one, in order.
_Steps = dict[int, list[Callable[[Stored], None]]]
_CHECKPOINT_STEPS: _Steps = {
    1: [format_1.count_steps_once, format_1.remember_reading],
    2: [
        format_2.write_out_schema,
        format_2.write_out_data_state,
        format_2.write_out_coding,
        format_2.take_numbers_as_written,
        format_2_blocks.name_blocks,
        format_2.name_method_s_module,
        format_2.write_out_model_options,
        format_2.drop_unused_bypass,
        format_2.keep_subclass_s_heads,
        format_2.write_out_run_state,
    ],
}
_CONFIG_STEPS: _Steps = {
    2: [format_2.drop_bypass_with_no_room, format_2.binarise_cora_full, format_2.write_out_config],
}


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


def upgrade_snapshot(arrays: Stored) -> Stored:
    """A snapshot has no version of its own."""
    return arrays if "map_ids" in arrays else format_1.with_map(arrays)
