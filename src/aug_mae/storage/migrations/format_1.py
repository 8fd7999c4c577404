"""From format 1 to format 2."""

import copy
from typing import Any

import numpy as np

from aug_mae.storage.migrations.parts import KEY, Stored, data_states, options_of


def count_steps_once(checkpoint: dict[str, Any]) -> None:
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


def remember_reading(checkpoint: Stored) -> None:
    options = options_of(checkpoint[KEY].get("config", {}), "data")
    for state in data_states(checkpoint):
        state["reading"] = {name: options.get(name) for name in ("header", "decimal")}


def with_map(snapshot: Stored) -> Stored:
    """Format 1 had one sample of the embeddings, for the figures and the map alike."""
    names = [*snapshot["class_names"], ""]
    found = snapshot | {"map_embeddings": snapshot["embeddings"], "map_ids": snapshot["ids"]}
    return found | ({"map_labels": np.array(names)[snapshot["labels"]]} if names[:-1] else {})
