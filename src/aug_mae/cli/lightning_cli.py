"""`fit`, `validate`, `test` and `predict`, on LightningCLI."""

import inspect
import logging
import re
import sys
import warnings
from pathlib import Path
from typing import Any, NoReturn

import torch
import yaml
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import ProgressBar
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI, instantiate_class
from lightning.pytorch.utilities import rank_zero_only
from lightning.pytorch.utilities.exceptions import MisconfigurationException

import aug_mae
from aug_mae import run_folder
from aug_mae.callbacks.alpha import AlphaSchedule
from aug_mae.callbacks.checkpointing import Interrupted, RunCheckpoint
from aug_mae.callbacks.geometry import GeometryMonitor
from aug_mae.callbacks.probe import LinearProbe
from aug_mae.callbacks.progress import RunProgress
from aug_mae.checkpoint import KEY, read_checkpoint
from aug_mae.cli import resume
from aug_mae.cli.recording import RunRecorder
from aug_mae.data.base_module import BaseDataModule
from aug_mae.data.file_module import FileDataModule
from aug_mae.data.output import write_embeddings
from aug_mae.data.output_path import require_output
from aug_mae.errors import InputError, first_line, require_count, require_range, suggestion
from aug_mae.methods import AugMAE, Method
from aug_mae.methods.distributed import adapt_trainer, unsupported_strategy
from aug_mae.report.wandb_run import WandbRun
from aug_mae.run_folder import RunFolder
from aug_mae.summary import score_table

log = logging.getLogger(__name__)

_TRAINER_DEFAULTS = {
    "devices": 1,
    "max_epochs": 200,
    "enable_model_summary": False,
    "log_every_n_steps": 1,
    "num_sanity_val_steps": 0,
    "inference_mode": False,
}
_ONE_DEVICE = {"accelerator": "auto", "strategy": "auto", "devices": 1, "num_nodes": 1}


class Stopped(SystemExit):
    """The exit after a signal, with the shell's usual status for it."""

    def __init__(self, signal_number: int, checkpoint: Path) -> None:
        super().__init__(128 + signal_number)
        self.checkpoint = checkpoint


def run(command: str, options: list[str]) -> "Program":
    quieten_lightning()
    return Program(command, options)


def quieten_lightning() -> None:
    """Drop banners, tips and advice that does not apply to these loaders."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for message in (
        "You're resuming from a checkpoint that ended before",
        "Be aware that when using `ckpt_path`",
        ".*LeafSpec",
        "Using `DistributedSampler`",
    ):
        warnings.filterwarnings("ignore", message)


class _Parser(LightningArgumentParser):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # An abbreviation that works today would break when an option is added.
        kwargs["allow_abbrev"] = False
        super().__init__(*args, **kwargs)

    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        lines = [line.strip(" -") for line in message.splitlines()]
        noise = ("Errors:", "Subtypes:", "Given value type:", "Problem with given class_path")
        text = " ".join(dict.fromkeys(line for line in lines if not line.startswith(noise)))
        unknown = re.search(r"(?:[Oo]ption|[Kk]ey|arguments:) '?(?:--)?([\w.]+)", text)
        hint = ""
        if unknown and re.search("not accept|not expected|nrecognized", text):
            hint = suggestion(unknown[1].rpartition(".")[2], _option_names())
        raise InputError(f"{text.rstrip('.')}.{hint}") from ex


def _option_names() -> set[str]:
    classes = [Trainer, Method, BaseDataModule, RunCheckpoint, *Method.__subclasses__()]
    classes += [*BaseDataModule.__subclasses__(), AlphaSchedule, LinearProbe, GeometryMonitor]
    names = {name for cls in classes for name in inspect.signature(cls).parameters}
    return names | {"seed_everything", "run_dir", "ckpt_path", "config", "model", "data", "trainer"}


class Program(LightningCLI):
    def __init__(self, command: str, options: list[str]) -> None:
        self.command, self.options = command, options
        self.trainer_overrides: dict[str, Any] = {}
        self.checkpoint_path = resume.checkpoint_option(options)
        self.saved = None if self.checkpoint_path is None else read_checkpoint(self.checkpoint_path)
        self.source = (
            None if self.checkpoint_path is None else RunFolder.holding(self.checkpoint_path)
        )
        super().__init__(
            Method,
            BaseDataModule,
            subclass_mode_model=True,
            subclass_mode_data=True,
            save_config_callback=None,
            trainer_defaults=_TRAINER_DEFAULTS,
            seed_everything_default=0,
            parser_class=_Parser,
            parser_kwargs={"prog": "aug-mae"},
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
        )

    # Parsing

    def subcommands(self) -> dict[str, set[str]]:  # type: ignore[override]
        """Only the chosen one, since each takes a while to build."""
        fixed = {"weights_only", "verbose", "return_predictions"}
        return {self.command: LightningCLI.subcommands()[self.command] | fixed}

    def add_core_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_lightning_class_args(Trainer, "trainer")
        parser.set_defaults({f"trainer.{name}": v for name, v in _TRAINER_DEFAULTS.items()})
        # Built in `instantiate_classes`, once the data says how many features there are.
        parser.add_subclass_arguments(
            Method, "model", skip={"in_features"}, instantiate=False, default=_named(AugMAE)
        )
        parser.add_subclass_arguments(
            BaseDataModule, "data", default=_named(aug_mae.NodeDataModule)
        )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        # Not in trainer.callbacks, which a later --config would replace as a whole.
        parser.add_lightning_class_args(AlphaSchedule, "alpha")
        parser.add_lightning_class_args(GeometryMonitor, "geometry")
        parser.add_lightning_class_args(LinearProbe, "probe")
        parser.add_lightning_class_args(RunCheckpoint, "checkpoint")
        parser.add_lightning_class_args(WandbRun, "wandb")
        parser.add_argument(
            "--run_dir", type=str | None, help="The run's folder. By default a new one under runs/."
        )
        parser.add_argument(
            "--format_version",
            type=int,
            default=run_folder.FORMAT_VERSION,
            help="The config's format, which a saved config states.",
        )
        if self.command == "predict":
            parser.add_argument(
                "--out",
                type=str | None,
                help="A .csv, .parquet or .npz file. By default the run's embeddings.csv.",
            )

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        stored = [] if self.saved is None else resume.stored_options(self.saved, self.source)
        if self.command != "fit":  # Scoring takes one process, whatever the training took.
            stored += [f"--trainer.{name}={value}" for name, value in _ONE_DEVICE.items()]
        self.config = parser.parse_args([self.command, *stored, *self.options])
        config = self.config[self.command]
        run_folder.require_known_version(config.format_version, "The config")
        if config.seed_everything is False:
            raise InputError("seed_everything must be a number, or true for a random one")
        if config.seed_everything is not True:
            require_range("seed_everything", config.seed_everything, 0, 2**32 - 1)
        if config.ckpt_path is not None and self.saved is None:
            raise InputError("Give ckpt_path on the command line, not in a config file.")
        if self.command != "fit" and self.saved is None:
            raise InputError(f"{self.command} needs --ckpt_path, a run's checkpoints/last.ckpt.")

    def _parse_ckpt_path(self) -> None:
        """Lightning would let the checkpoint overrule the flags. `resume` reports conflicts."""

    def before_instantiate_classes(self) -> None:
        config = self.config[self.command]
        if config.trainer.max_epochs is not None or self.command == "fit":
            require_count("trainer.max_epochs", config.trainer.max_epochs)
        if isinstance(config.trainer.strategy, str) and re.match(
            "fsdp|deepspeed|xla|dp$|ddp_(spawn|fork|notebook)", config.trainer.strategy
        ):
            raise unsupported_strategy(config.trainer.strategy)
        if config.trainer.accelerator == "auto" and not torch.cuda.is_available():
            self.trainer_overrides["accelerator"] = "cpu"  # The sparse products are untried on MPS.
        dumped = self._parser(self.command).dump(config, skip_unset=False)
        self.plain_config = yaml.safe_load(dumped)
        for name, value in config.data.get("init_args", {}).items():
            if isinstance(value, str):  # The dump would turn a column named 1e3 into a number.
                self.plain_config["data"]["init_args"][name] = value
        for name in ("run_dir", "ckpt_path", "out"):
            self.plain_config.pop(name, None)
        resume.make_paths_absolute(self.plain_config)
        if self.saved is not None:
            resume.require_no_conflict(self.saved, self.plain_config, self.command)

        self.folder = RunFolder(Path(config.run_dir)) if config.run_dir else self.source
        if self.command == "fit" and self.folder is not None:
            rank_zero_only(self.folder.require_free)(self.checkpoint_path)
        if self.command == "predict":
            default = Path() if self.folder is None else self.folder.path
            self.out = Path(config.out or default / "embeddings.csv")
            require_output(self.out)

    # Building

    def instantiate_classes(self) -> None:
        self.config_init = self.parser.instantiate(self.config)
        built = self.config_init[self.command]
        self.datamodule, self.probe = built.data, built.probe
        if self.saved is not None and self.saved[KEY]["data"]:
            self.datamodule.load_state_dict(self.saved[KEY]["data"])
        if self.command == "predict" and isinstance(self.datamodule, FileDataModule):
            self.datamodule.read_no_labels()
        model = self.plain_config["model"]
        options = {"in_features": self.datamodule.num_features, **model.get("init_args", {})}
        self.model = instantiate_class(
            (), {"class_path": model["class_path"], "init_args": options}
        )
        self.datamodule.require_room_for(self.model.encoder.out_features)
        if self.saved is not None:
            resume.require_same_features(self.saved, self.datamodule)

        self.trainer = self._build_trainer(built)
        adapt_trainer(self.trainer)  # Now, before other processes start and each repeat an error.
        if self.command == "fit":
            self.datamodule.require_workable_mode(self.trainer.num_devices * self.trainer.num_nodes)

    def _build_trainer(self, built: Any) -> Trainer:
        callbacks, loggers = _as_list(built.trainer.callbacks), []
        has_bar = any(isinstance(callback, ProgressBar) for callback in callbacks)
        if built.trainer.enable_progress_bar is not False and not has_bar:
            callbacks.append(RunProgress())  # First, so that it closes before the scoring begins.
        if self.command == "fit":
            self.recorder = RunRecorder(
                self.folder, self.plain_config, built, self.saved, self.source
            )
            callbacks += [built.alpha, built.geometry, built.probe, self.recorder, built.wandb]
            loggers = [self.recorder.metrics, *_as_list(built.trainer.logger)]
        else:
            callbacks.append(built.probe)
        settings = {**vars(built.trainer), **self.trainer_overrides, "enable_checkpointing": True}
        settings |= {"callbacks": [*callbacks, built.checkpoint], "logger": loggers or False}
        try:
            return Trainer(**settings)
        except (MisconfigurationException, ValueError, TypeError) as error:
            raise InputError(f"A trainer option is wrong: {first_line(error)}") from error

    # Running

    def fit(self, **kwargs: Any) -> None:
        try:
            self.trainer.fit(**kwargs)
        except Interrupted as stop:
            if not self.trainer.is_global_zero:  # Else a launcher would kill the first process.
                raise SystemExit(0) from None
            command = self.recorder.folder.resume_command
            print(f"Stopped by {stop} and saved. Resume with:\n{command}", file=sys.stderr)
            raise Stopped(stop.signal_number, self.recorder.folder.checkpoint) from None
        self.recorder.finish(self.trainer)
        self.config_init.fit.wandb.finish(self.recorder.folder)
        log.info("%s\nThe run is in %s", score_table(self.probe.scores), self.recorder.folder.path)

    def validate(self, **kwargs: Any) -> None:
        self.trainer.validate(**kwargs, verbose=False)
        log.info(score_table(self.probe.scores))

    def test(self, **kwargs: Any) -> None:
        self.trainer.test(**kwargs, verbose=False)
        log.info(score_table(self.probe.scores))

    def predict(self, **kwargs: Any) -> None:
        batches: Any = self.trainer.predict(**kwargs, return_predictions=True)
        if self.trainer.is_global_zero:
            z = batches[0] if len(batches) == 1 else torch.cat(batches)
            write_embeddings(self.out, z.numpy(), self.datamodule.graph)


def _as_list(option: Any) -> list[Any]:
    if isinstance(option, bool | None):
        return []
    return list(option) if isinstance(option, list) else [option]


def _named(cls: type) -> dict[str, str]:
    return {"class_path": f"{cls.__module__}.{cls.__name__}"}
