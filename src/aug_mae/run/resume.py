"""Starting from a checkpoint: its options are the defaults, and a flag against them is reported."""

import logging
import re
from itertools import pairwise
from pathlib import Path
from typing import Any

from jsonargparse import Namespace

from aug_mae import methods
from aug_mae.errors import InputError
from aug_mae.methods import static_step
from aug_mae.methods.restoring import is_ours
from aug_mae.recipes import flatten
from aug_mae.run.config import PATH_OPTIONS, input_files
from aug_mae.storage import checkpoint
from aug_mae.storage.checkpoint import KEY
from aug_mae.storage.guard import Inputs, files_by_option
from aug_mae.storage.run_folder import RunFolder

log = logging.getLogger(__name__)

# The sections that a new run takes over from the one that it builds on.
WHAT_WAS_TRAINED = {
    "fit": ("model", "data", "probe", "alpha", "seed_everything"),
    "finetune": ("model", "data", "probe", "seed_everything"),
}
# Measured in the data, unless they are set.
MEASURED = (
    "bypass_features",
    "own_dim",
    "own_weight",
    "smoothing_share",
    "edge_dim",
    "code_counts",
)
_PLAIN_SECTIONS = ("seed_everything", "alpha", "probe", "geometry")


def value_of(options: list[str], flag: str) -> str | None:
    words = [word for option in options for word in option.split("=", 1)]
    values = [value for name, value in pairwise(words) if name == flag]
    return values[-1] if values and values[-1] != "null" else None


def path_option(options: list[str], flag: str) -> Path | None:
    return None if (value := value_of(options, flag)) is None else Path(value).expanduser()


def stored_options(
    path: Path, sections: tuple[str, ...] | None = None, method: str | None = None
) -> dict[str, Any]:
    """The config.yaml of the checkpoint's run. For a lone one, those options that load no code.

    `method` is the class that the user names, if any.
    """
    saved, folder = checkpoint.read_checkpoint(path), RunFolder.holding(path)
    config = _codeless_options(saved) if folder is None else folder.read_config()
    module, name = saved[KEY]["method_module"], saved[KEY]["method"]
    if folder is None and module and not is_ours(module) and hasattr(methods, name):
        if method is None:  # The bare name would give our class of that name.
            raise _own_method(saved)
        config["model"]["class_path"] = method
    return {
        k: v
        for k, v in config.items()
        if k in (sections or config.keys() - {"finetune", "warm_start"})
    }


def _codeless_options(saved: dict[str, Any]) -> dict[str, Any]:
    stored = saved[KEY].get("config", {})
    config = {name: stored[name] for name in _PLAIN_SECTIONS if name in stored}
    kept = ("max_epochs", "max_steps", "accumulate_grad_batches")
    config["trainer"] = {k: v for k, v in stored.get("trainer", {}).items() if k in kept}
    options = {
        k: v for k, v in saved["hyper_parameters"].items() if k not in ("in_features", *MEASURED)
    }
    config["model"] = _codeless({"class_path": saved[KEY]["method"], "init_args": options})
    for name in ("data", "optimizer", "lr_scheduler"):
        if stored.get(name):
            config[name] = _codeless(stored[name], has_free_text=name == "data")
    return config


def _codeless(spec: dict[str, Any], has_free_text: bool = False) -> dict[str, Any]:
    """A bare name is looked up among the classes already loaded, so it imports nothing."""

    def is_plain(option: str, value: Any) -> bool:
        if isinstance(value, list | tuple):
            return all(is_plain(option, item) for item in value)
        if isinstance(value, str):  # A path or a column's name may have dots, and nothing else.
            return option != "dataset" and (has_free_text or bool(re.fullmatch(r"[\w/]*", value)))
        return not isinstance(value, dict)

    options = spec.get("init_args", {}).items()
    plain = {name: v for name, v in options if name.isidentifier() and is_plain(name, v)}
    return {"class_path": _bare(spec["class_path"]), "init_args": plain}


def _bare(class_path: str) -> str:
    return class_path.rpartition(".")[2]


def training_files(saved: dict[str, Any]) -> Inputs:
    options = flatten(saved[KEY].get("config", {}))
    return files_by_option({name: options.get(f"data.{name}") for name in PATH_OPTIONS[1:]})


def has_same_files(saved: dict[str, Any], config: Namespace) -> bool:
    """By their names, since they may have moved, and with the same label."""
    before = [path.name for _, path in training_files(saved)]
    now = [path.name for option, path in input_files(config) if option in PATH_OPTIONS]
    label = flatten(saved[KEY].get("config", {})).get("data.label")
    return before == now and label == config.data.get("init_args.label")


def _own_method(saved: dict[str, Any]) -> InputError:
    name, module = saved[KEY]["method"], saved[KEY]["method_module"]
    return checkpoint.MissingCodeError(
        f"The checkpoint holds your own method {name}, and no code. Name it again, as "
        f"--model {module}.{name}."
    )


def require_same_model(saved: dict[str, Any], config: dict[str, Any]) -> None:
    """A user's module must come from the options, since the checkpoint holds its name alone."""
    module = saved[KEY]["method_module"]
    if module and not is_ours(module) and is_ours(config["model"]["class_path"]):
        raise _own_method(saved)
    given, stored = config["model"].get("init_args", {}), flatten(saved[KEY].get("config", {}))
    for name, value in saved["hyper_parameters"].items():
        is_as_before = (f"model.{name}", given.get(name)) in stored.items()
        is_given = is_as_before or isinstance(given.get(name), dict)
        if checkpoint.names_a_module(value) and not is_given:
            raise checkpoint.missing_module(name, value)
    dataset = stored.get("data.dataset.class_path") or stored.get("data.dataset")
    options = config["data"].get("init_args", {})
    if dataset and not options.get("dataset") and options.get("name", "") in ("digits", None):
        raise InputError(
            f"The checkpoint's data was a {_bare(dataset)}. Name it again, as `dataset`."
        )


def require_no_conflict(saved: dict[str, Any], config: dict[str, Any], is_training: bool) -> None:
    """Any command keeps the model. Training goes on only with the same data, seed and schedule."""
    require_same_model(saved, config)
    if is_training and "loops" not in saved:
        raise InputError("The checkpoint holds weights alone. Give it to `warm_start`.")
    stored, now = saved[KEY].get("config", {}), flatten(config)
    before = flatten(stored)
    options = saved["hyper_parameters"].items()
    before |= {f"model.{k}": v for k, v in options if not checkpoint.names_a_module(v)}
    now = {
        k: v for k, v in now.items() if v is not None or k.removeprefix("model.") not in MEASURED
    }
    before["model.class_path"] = saved[KEY]["method"]
    now["model.class_path"] = _bare(now["model.class_path"])

    if now.get("data.holdout_edges") and not before.get("data.holdout_edges"):
        raise InputError(
            "The checkpoint was trained on all edges, so link prediction would be scored on edges "
            "that it has seen. Train with `holdout_edges=0.15`."
        )
    fixed: tuple[str, ...] = ("model.", "seed_everything", "data.seed", "data.holdout_edges")
    if is_training:
        fixed += ("data.", "alpha.", "optimizer", "lr_scheduler")
    movable = {f"data.{name}" for name in (*PATH_OPTIONS, "num_workers")}
    movable |= {f"model.{name}" for name in static_step.OPTIONS}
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
    if is_training and 0 < (epochs or 0) <= saved["epoch"] - (planned is None):
        raise InputError(
            f"trainer.max_epochs is {epochs}, and the checkpoint is further on. Raise it."
        )
    if is_training and planned not in (None, epochs):
        log.warning(
            "trainer.max_epochs was %d and is now %d: the schedules are fitted to the new length.",
            planned,
            epochs,
        )


def require_stored_width(warm_start: Path, dim: int | None) -> None:
    options = checkpoint.read_checkpoint(warm_start)["hyper_parameters"]
    width = options.get("embedding_dim") or options.get("hidden_dim")
    if dim not in (None, width):
        raise InputError(
            f"`warm_start` keeps its model's width of {width}, and `dim` is {dim}. Drop one."
        )
