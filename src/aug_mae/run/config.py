"""A run's options: their parser, and their plain form in `config.yaml`."""

import json
import re
from argparse import SUPPRESS
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

import yaml
from jsonargparse import Namespace
from lightning.pytorch import Trainer
from lightning.pytorch.cli import LightningArgumentParser, LRSchedulerTypeTuple, instantiate_class
from torch.optim import Optimizer

from aug_mae.callbacks.alpha import AlphaSchedule
from aug_mae.callbacks.checkpointing import RunCheckpoint
from aug_mae.callbacks.geometry import GeometryMonitor
from aug_mae.callbacks.probe import LinearProbe
from aug_mae.data.base_module import BaseDataModule
from aug_mae.data.file_module import FileDataModule
from aug_mae.data.modules import GraphDataModule, NodeDataModule
from aug_mae.data.molecule_module import MoleculeDataModule
from aug_mae.errors import InputError, require_range
from aug_mae.methods import FineTune, Method
from aug_mae.report.wandb_run import WandbRun
from aug_mae.run.hints import option_hint
from aug_mae.storage import migrations
from aug_mae.storage.guard import Inputs, files_by_option

# Sections of their own, since a later --config would replace trainer.callbacks as a whole.
CALLBACKS = {
    "alpha": AlphaSchedule,
    "geometry": GeometryMonitor,
    "probe": LinearProbe,
    "checkpoint": RunCheckpoint,
    "wandb": WandbRun,
}
PATH_OPTIONS = ("root", "edges", "nodes", "features", "molecules")

_TRAINER_DEFAULTS = {
    "devices": 1,
    "max_epochs": 200,
    "enable_model_summary": False,
    "log_every_n_steps": 1,
    "num_sanity_val_steps": 0,
    "inference_mode": False,
}
# Not the parser's defaults, whose own options would pass to any class that took their place.
_DEFAULT_CLASSES = ("--model=aug_mae.AugMAE", "--data=aug_mae.NodeDataModule")
_PATHS = {
    "run_dir": "The run's folder. By default a new one under runs/.",
    "ckpt_path": "A checkpoint to resume, score or fine-tune.",
    "warm_start": "A checkpoint whose weights a new run starts from.",
    "out": "A .csv, .parquet or .npz file. By default the run's embeddings.csv.",
    "predictions": "A .csv or .parquet file for the labels that a fine-tuned model predicts.",
}
_COMMANDS_OF = {"warm_start": ["fit"], "out": ["predict"], "predictions": ["finetune", "predict"]}
_COMMANDS_OF["exact_ids"] = _COMMANDS_OF["predictions"]
_UNKNOWN = re.compile("not accept|not expected|nrecognized")
_SET_BY_THE_DATA = {"backbone", "num_outputs", "task", "target_center", "target_spread"}


def configure(*layers: str | dict[str, Any], command: str = "fit") -> Namespace:
    """The options from command-line words and from configs as dictionaries. Later ones win."""
    words = [
        layer if isinstance(layer, str) else f"--config={json.dumps(layer, ensure_ascii=False)}"
        for layer in (*_DEFAULT_CLASSES, *layers)
    ]
    try:
        config = parser_of(command).parse_args(words)
    except UnicodeDecodeError as error:  # As when `--checkpoint` is used as it is under `embed`.
        raise InputError(
            "A section's own flag, such as --checkpoint or --trainer, takes a YAML file in UTF-8. "
            "Give a stored model to --ckpt_path."
        ) from error
    migrations.require_known_version(config.format_version, "The config")
    config.format_version = migrations.FORMAT_VERSION
    if config.seed_everything is False:
        raise InputError("seed_everything must be a number, or true for a random one")
    if config.seed_everything is not True:
        require_range("seed_everything", config.seed_everything, 0, 2**32 - 1)
    return config


@cache
def parser_of(command: str) -> LightningArgumentParser:
    # An abbreviation that works today would break when an option is added.
    parser = _Parser(prog=f"aug-mae {command}", description="", allow_abbrev=False)
    add = parser.add_argument
    add("-c", "--config", action="config", help="A YAML file, or the name of a recipe.")
    add("--seed_everything", type=bool | int, default=0, help="The seed, or true for a random one.")
    parser.add_lightning_class_args(Trainer, "trainer")
    parser.set_defaults({f"trainer.{name}": value for name, value in _TRAINER_DEFAULTS.items()})
    # Built only once the data has said how many features there are.
    model = {"skip": {"in_features"}, "instantiate": False, "default": SUPPRESS}
    parser.add_subclass_arguments(Method, "model", **model)  # type: ignore[arg-type]
    parser.add_subclass_arguments(BaseDataModule, "data", default=SUPPRESS)
    for name, callback in CALLBACKS.items():
        parser.add_lightning_class_args(callback, name)
    parser.add_optimizer_args((Optimizer,))
    parser.add_lr_scheduler_args(LRSchedulerTypeTuple)
    if command == "finetune":
        parser.add_class_arguments(FineTune, "finetune", skip=_SET_BY_THE_DATA, instantiate=False)
    for name, text in _PATHS.items():
        if command in _COMMANDS_OF.get(name, [command]):
            add(f"--{name}", type=str | None, help=text)
    if command in _COMMANDS_OF["exact_ids"]:
        add("--exact_ids", type=bool, default=False, help="In CSV, put no ' before a formula.")
    add(
        "--format_version", type=int, default=migrations.FORMAT_VERSION, help="The config's format."
    )
    return parser


def plain(config: Namespace) -> dict[str, Any]:
    """The options that define the run, as plain values that work from any folder."""
    parser = parser_of("finetune" if "finetune" in config else "fit")
    options = config.clone()
    for name in ("out", "predictions", "exact_ids"):
        options.pop(name)
    values = yaml.safe_load(parser.dump(options, skip_unset=False, skip_validation=True))
    for name in ("run_dir", "ckpt_path", "config"):
        values.pop(name, None)
    for name, value in vars(config.data.get("init_args", Namespace())).items():
        if isinstance(value, str):  # The dump would turn a column named 1e3 into a number.
            is_path = name in PATH_OPTIONS
            values["data"]["init_args"][name] = _absolute(value) if is_path else value
        elif isinstance(value, list) and all(isinstance(item, str) for item in value):
            is_path = name in PATH_OPTIONS
            values["data"]["init_args"][name] = list(map(_absolute, value)) if is_path else value
    if values.get("warm_start"):
        values["warm_start"] = _absolute(config.warm_start)
    return values


def input_files(config: Namespace) -> Inputs:
    """The files that the run reads, under their options' names."""
    named = {name: config.data.get(f"init_args.{name}") for name in PATH_OPTIONS[1:]}
    named |= {name: config.get(name) for name in ("ckpt_path", "warm_start")}
    named["config"] = [str(path) for path in config.get("config") or () if path is not None]
    return files_by_option(named)


def build(value: Any) -> Any:
    """The object that a `class_path` stands for, with any such objects among its arguments."""
    if isinstance(value, list):
        return [build(item) for item in value]
    if not isinstance(value, Namespace):
        return value
    options = {**vars(value.get("init_args", Namespace())), **value.get("dict_kwargs", {})}
    built = {name: build(option) for name, option in options.items()}
    return instantiate_class((), {"class_path": value.class_path, "init_args": built})


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().absolute())


class _Parser(LightningArgumentParser):
    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        lines = [line.strip(" -") for line in message.splitlines()]
        noise = ("Errors:", "Subtypes:", "Given value type:", "Problem with given class_path")
        text = " ".join(dict.fromkeys(line for line in lines if not line.startswith(noise)))
        if "Did you mean" in text or "It belongs to" in text:  # From a config inside the options.
            raise InputError(text) from ex
        text = f"{text.rstrip('.')}."
        unknown = re.search(r"(?:[Oo]ption|[Kk]ey|arguments:) '?(?:--)?([\w.]+)", text)
        # The parser of a class does not know its section. The command's own comes after it.
        if self.prog.startswith("aug-mae ") and unknown and _UNKNOWN.search(text):
            sections = re.findall(r"""(?:key "|Group ')(?!config")(\w+)""", text)
            text += self._hint(".".join([*sections, unknown[1].rstrip(".")]))
        raise InputError(text) from ex

    def _hint(self, option: str) -> str:
        commands = (_COMMANDS_OF | {"finetune": ["finetune"]}).get(option.partition(".")[0])
        if commands and self.prog.split()[-1] not in commands:
            return f" It belongs to aug-mae {' or '.join(commands)}."
        sections: dict[str, list[type]] = {
            "model": [Method, *Method.__subclasses__()],
            "trainer": [Trainer],
            "data": [
                BaseDataModule,
                NodeDataModule,
                GraphDataModule,
                FileDataModule,
                MoleculeDataModule,
            ],
            **{name: [callback] for name, callback in CALLBACKS.items()},
        }
        return option_hint(option, sections, [*_PATHS, "seed_everything", "config", *sections])
