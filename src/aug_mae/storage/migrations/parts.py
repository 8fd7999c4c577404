"""Finding the parts of a stored checkpoint or config."""

import copy
from collections.abc import Iterator
from typing import Any

KEY = "aug_mae"

Stored = dict[str, Any]


def data_states(checkpoint: Stored) -> Iterator[Stored]:
    """Ours, and the copy that Lightning keeps under the DataModule's name."""
    states = {id(s): s for s in (checkpoint[KEY].get("data"), *checkpoint.values())}.values()
    return (state for state in states if isinstance(state, dict) and state.get("schema"))


def options_of(config: Stored, section: str) -> Stored:
    return (config.get(section) or {}).get("init_args") or {}


def write_out(stored: Stored, defaults: Stored) -> None:
    """Give the entries that an older release lacked the values by which it behaved."""
    for name, value in defaults.items():
        stored.setdefault(name, copy.deepcopy(value))
