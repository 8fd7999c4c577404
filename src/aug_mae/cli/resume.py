"""Starting from a checkpoint: its options are the defaults, and a flag against them is reported."""

import json
import logging
from itertools import pairwise
from pathlib import Path
from typing import Any

from aug_mae.checkpoint import KEY
from aug_mae.data.base_module import BaseDataModule
from aug_mae.errors import InputError
from aug_mae.recipes import flatten
from aug_mae.run_folder import RunFolder

log = logging.getLogger(__name__)

_PATH_OPTIONS = ("root", "edges", "nodes", "features")
_PLAIN_SECTIONS = ("seed_everything", "alpha", "probe", "geometry")


def checkpoint_option(options: list[str]) -> Path | None:
    words = [word for option in options for word in option.split("=", 1)]
    paths = [path for flag, path in pairwise(words) if flag == "--ckpt_path"]
    return Path(paths[-1]).expanduser() if paths and paths[-1] != "null" else None


def stored_options(saved: dict[str, Any], source: RunFolder | None) -> list[str]:
    """The run's config.yaml. For a lone checkpoint, those of its options that load no code."""
    if source is not None:
        source.read_config()
        return ["--config", str(source.config)]
    stored = saved[KEY].get("config", {})
    config = {name: stored[name] for name in _PLAIN_SECTIONS if name in stored}
    if "trainer" in stored:
        config["trainer"] = {"max_epochs": stored["trainer"]["max_epochs"]}
    options = {k: v for k, v in saved["hyper_parameters"].items() if k != "in_features"}
    # A bare name is looked up among the classes already loaded, so it imports nothing.
    config["model"] = {"class_path": _bare(saved[KEY]["method"]), "init_args": options}
    if "data" in stored:
        data = stored["data"]
        config["data"] = {"class_path": _bare(data["class_path"]), "init_args": data["init_args"]}
    return ["--config", json.dumps(config, ensure_ascii=False)]


def _bare(class_path: str) -> str:
    return class_path.rpartition(".")[2]


def make_paths_absolute(config: dict[str, Any]) -> None:
    """So that a saved config works from any folder."""
    options = config["data"].get("init_args", {})
    for name in _PATH_OPTIONS:
        if isinstance(options.get(name), str):
            options[name] = str(Path(options[name]).expanduser().absolute())


def require_no_conflict(saved: dict[str, Any], config: dict[str, Any], command: str) -> None:
    """Any command keeps the model. Training goes on only with the same data, seed and schedule."""
    before, now = flatten(saved[KEY].get("config", {})), flatten(config)
    before |= {f"model.{name}": value for name, value in saved["hyper_parameters"].items()}
    before["model.class_path"] = saved[KEY]["method"]
    now["model.class_path"] = _bare(now["model.class_path"])

    if now.get("data.holdout_edges") and not before.get("data.holdout_edges"):
        raise InputError(
            "The checkpoint was trained on all edges, so link prediction would be scored on edges "
            "that it has seen. Train with --data.holdout_edges 0.15."
        )
    fixed: tuple[str, ...] = ("model.", "seed_everything", "data.seed", "data.holdout_edges")
    if command == "fit":
        fixed += ("data.", "alpha.")
    movable = {f"data.{name}" for name in _PATH_OPTIONS}
    conflicts = [
        f"{name} is {now[name]} here and {value} there"
        for name, value in before.items()
        if name.startswith(fixed) and name not in movable and now.get(name, value) != value
    ]
    if conflicts:
        raise InputError(
            f"These options conflict with the checkpoint: {'; '.join(conflicts)}. "
            "Leave them out to take the checkpoint's, or start a new run."
        )

    epochs, planned = now["trainer.max_epochs"], before.get("trainer.max_epochs")
    if command == "fit" and epochs <= saved["epoch"] - (planned is None):
        raise InputError(
            f"trainer.max_epochs is {epochs}, and the checkpoint is further on. Raise it."
        )
    if command == "fit" and planned not in (None, epochs):
        log.warning(
            "trainer.max_epochs was %d and is now %d: the schedules are fitted to the new length.",
            planned,
            epochs,
        )


def require_same_features(saved: dict[str, Any], data: BaseDataModule) -> None:
    if data.num_features != (expected := saved["hyper_parameters"]["in_features"]):
        raise InputError(
            f"The checkpoint takes {expected} features a node, and the data has "
            f"{data.num_features}. Give the data that it was trained on."
        )
