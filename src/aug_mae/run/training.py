"""`train(config, data)`, which the commands, the estimator and the benchmarks all call."""

import logging
import re
import signal
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from traceback import extract_tb
from typing import Any

import numpy as np
import torch
from jsonargparse import Namespace
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint, ProgressBar
from lightning.pytorch.cli import instantiate_class
from lightning.pytorch.plugins.environments import ClusterEnvironment, LightningEnvironment
from lightning.pytorch.utilities.exceptions import MisconfigurationException, SIGTERMException

from aug_mae import devices
from aug_mae.callbacks.checkpointing import Interrupted
from aug_mae.callbacks.progress import RunProgress
from aug_mae.data.base_module import BaseDataModule
from aug_mae.errors import InputError, Signalled, first_line, is_out_of_memory, require_count
from aug_mae.inference.embedding import embed_together, embeddings, warn_if_collapsed
from aug_mae.methods import Method
from aug_mae.methods.learner import Learner
from aug_mae.methods.restoring import load_weights
from aug_mae.methods.trainers import adapt_trainer, unsupported_strategy
from aug_mae.methods.transfer import take_weights
from aug_mae.run import inputs, launchers
from aug_mae.run.config import build, parser_of
from aug_mae.run.handover import Handover
from aug_mae.run.recorder import RunRecorder
from aug_mae.seeding import RandomState
from aug_mae.storage.checkpoint import read_checkpoint
from aug_mae.storage.run_folder import RunFolder

log = logging.getLogger(__name__)

_NO_FOLDER = Path(__file__).parent / "nothing-is-written-here"  # So it holds no hpc_ckpt either.
_TORCH_OPTIM = Path(torch.optim.__file__).parent
_WRONG_OPTION = re.compile("`val_check_interval`|Early stopping conditioned on")


@dataclass
class Run:
    """`parts` holds the config's callbacks, and `folder` is None if nothing was written."""

    model: Method
    data: BaseDataModule
    parts: Namespace
    trainer: Trainer = field(init=False)
    folder: RunFolder | None = None
    has_new_inputs: bool = False

    def load_weights(self, saved: dict[str, Any]) -> None:
        """All of the checkpoint's or, if the model reads other data, those that carry over."""
        own, stored = self.model.layer_options.edge_dim, saved["hyper_parameters"].get("edge_dim")
        if self.has_new_inputs or own != (stored or 0):
            self.parts.probe.take_untrained(self.model)
            take_weights(self.model, saved, "the checkpoint", self.has_new_inputs)
        else:
            self.parts.probe.take_untrained_from(saved)
            load_weights(self.model, saved)

    def embeddings(self) -> np.ndarray:
        return embeddings(self.model, self.data).numpy()


def train(
    config: Namespace,
    data: BaseDataModule | None = None,
    *,
    record: bool = True,
    check: Callable[[BaseDataModule], None] | None = None,
) -> Run:
    """Pretrain and score as `config` says, on `data` if that is given, else on the config's own.

    Without `record`, it is one process that writes nothing. `check` may refuse the data first.
    """
    if config.trainer.max_steps < 1 or config.trainer.max_epochs not in (None, -1):
        require_count("trainer.max_epochs", config.trainer.max_epochs)
    if not record or config.trainer.fast_dev_run:
        run = assemble(config, data)
        watchers = [run.parts.alpha, run.parts.geometry, run.parts.probe]
        _fit(run, make_trainer(run.parts, watchers, alone=True))
        return run

    with RunRecorder(config) as recorder, Handover() as handover:
        run = assemble(config, data, recorder.saved, handover)
        if check is not None and handover.is_first:
            check(run.data)
        watchers = [handover, run.parts.alpha, run.parts.geometry, run.parts.probe]
        trainer = recorded_trainer(run, recorder, watchers)
        handover.before_fit(trainer, run.data)
        try:
            _fit(run, trainer, recorder.resumed)
            embed_together(trainer)
            if trainer.is_global_zero:
                warn_if_collapsed(embeddings(run.model, run.data))
                scores = run.parts.probe.scores | run.parts.geometry.values
                recorder.finish(run.model, run.data, scores)
        except (Signalled, KeyboardInterrupt) as stop:
            run.parts.wandb.on_exception()
            if not run.parts.checkpoint.is_complete or recorder.folder.results.exists():
                raise
            number = stop.number if isinstance(stop, Signalled) else signal.SIGINT
            raise Interrupted(number, recorder.folder.checkpoint, trainer.is_global_zero) from None
    run.folder = recorder.folder
    return run


def _fit(run: Run, trainer: Trainer, checkpoint: Path | None = None) -> None:
    run.trainer = trainer
    adapt_trainer(trainer, run.model)  # Now, before other processes start and each repeat an error.
    run.data.require_workable_mode(trainer.num_devices * trainer.num_nodes)
    with torch.inference_mode(False), torch.enable_grad():
        fit_on(run.data, trainer, run.model, checkpoint)
    run.model.to(trainer.strategy.root_device)


def fit_on(
    data: BaseDataModule, trainer: Trainer, model: Learner, checkpoint: Path | None = None
) -> None:
    """Some of the Trainer's options turn out to be wrong only once it has seen the data."""
    try:
        trainer.fit(model, datamodule=data, ckpt_path=checkpoint)
    except SIGTERMException:  # Its status is 0, as if the run had finished.
        raise SystemExit(128 + signal.SIGTERM) from None
    except SystemExit as stop:  # What Lightning makes of Ctrl-C, which a caller could not catch.
        if isinstance(stop.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise
    except (MisconfigurationException, ValueError, RuntimeError, TypeError) as error:
        text, origin = " ".join(str(error).split()), extract_tb(error.__traceback__)[-1].filename
        if Path(origin).parent == _TORCH_OPTIM and not is_out_of_memory(error):
            fix = "Choose another, or other options."
            raise InputError(f"The optimiser or its scheduler failed: {text}. {fix}") from error
        if isinstance(error, MisconfigurationException) or _WRONG_OPTION.search(text):
            raise InputError(f"A trainer option is wrong: {text}") from error
        raise


def assemble(
    config: Namespace,
    data: BaseDataModule | None = None,
    saved: dict[str, Any] | None = None,
    handover: Handover | None = None,
    may_transfer: bool = False,
) -> Run:
    """The config's objects, for a new run or for that of the checkpoint `saved`.

    With `may_transfer`, as in a warm start, data that its encoding does not suit gets a new one.
    """
    parser = parser_of("finetune" if "finetune" in config else "fit")
    unbuilt = config.clone()
    for name in ("model", "out", *["data"] * (data is not None)):
        unbuilt.pop(name)
    parts = parser.instantiate(unbuilt)
    data = parts.data if data is None else data
    warm_start = None if saved is not None else config.get("warm_start")
    source = read_checkpoint(Path(warm_start).expanduser()) if warm_start else saved
    with devices.building_inputs_on(_device_of(config.trainer)):
        is_new = inputs.read(data, config, source, handover, may_transfer, bool(warm_start))

    options = inputs.model_options(
        config.model, data, source, is_new, may_transfer or bool(warm_start)
    )
    with RandomState():
        torch.default_generator.manual_seed(config.seed_everything)
        model = build(options)
    data.require_room_for(model.out_features)
    set_optimizer(model, config)
    if warm_start and source is not None:
        take_weights(model, source, warm_start, is_new)
    return Run(model, data, parts, has_new_inputs=is_new)


def _device_of(trainer: Namespace) -> torch.device:
    """This process's, before there is a Trainer. A GPU's sums would not repeat to the bit."""
    is_wanted = trainer.accelerator in ("auto", "gpu", "cuda") and not trainer.deterministic
    if not (is_wanted and torch.cuda.is_available()):
        return devices.CPU
    named = trainer.devices if isinstance(trainer.devices, list) else []
    cards = [card for card in named if card in range(torch.cuda.device_count())]
    cards = cards or list(range(torch.cuda.device_count()))
    return torch.device("cuda", cards[launchers.local_rank() % len(cards)])


def set_optimizer(model: Learner, config: Namespace) -> None:
    for option, attribute in (("optimizer", "make_optimizer"), ("lr_scheduler", "make_scheduler")):
        if config.get(option) is not None:
            setattr(model, attribute, partial(instantiate_class, init=config[option].as_dict()))


def recorded_trainer(run: Run, recorder: RunRecorder, callbacks: Sequence[Callback]) -> Trainer:
    """A Trainer that fills the recorder's folder."""
    recorder.parts = run.parts
    writers = [recorder, run.parts.wandb]
    if run.parts.trainer.enable_checkpointing is not False:
        writers.append(run.parts.checkpoint)
    loggers = [recorder.metrics, *_as_list(run.parts.trainer.logger)]
    # In the run's own folder, Lightning cannot find and resume another job's hpc_ckpt.
    options: Any = {"logger": loggers, "default_root_dir": recorder.folder.path}
    return make_trainer(run.parts, [*callbacks, *writers], **options)


def make_trainer(
    parts: Namespace, callbacks: Sequence[Callback], alone: bool = False, **options: Any
) -> Trainer:
    """The config's Trainer. `alone` keeps it to this process, also inside a cluster's job."""
    settings = vars(parts.trainer) | {"logger": False} | options
    _require_strategy(settings["strategy"])
    require_count("trainer.num_nodes", settings["num_nodes"])
    own = _as_list(settings["callbacks"])
    if settings["enable_progress_bar"] is not False and not _has(own, ProgressBar):
        own.append(RunProgress())  # Before the probe, so that it closes before the scoring begins.
    settings["callbacks"] = [*own, *callbacks]
    if settings["enable_checkpointing"] is not False:  # True would add Lightning's own callback.
        settings["enable_checkpointing"] = _has(settings["callbacks"], Checkpoint)
    if settings["accelerator"] == "auto" and not torch.cuda.is_available():
        settings["accelerator"] = "cpu"  # The sparse products are untried on MPS.

    plugins = _as_list(settings["plugins"])
    if alone:
        settings |= {"plugins": [LightningEnvironment()], "default_root_dir": _NO_FOLDER}
    elif not _has(plugins, ClusterEnvironment):
        launched = launchers.process_settings(settings["devices"], settings["num_nodes"])
        settings |= launched | {"plugins": plugins + launched.get("plugins", [])}
    try:
        return Trainer(**settings)
    except (MisconfigurationException, ValueError, TypeError) as error:
        raise InputError(f"A trainer option is wrong: {first_line(error)}") from error


def _require_strategy(strategy: Any) -> None:
    if isinstance(strategy, str) and re.match("fsdp|deepspeed|xla|dp$", strategy):
        raise unsupported_strategy(strategy)
    if isinstance(strategy, str) and re.match("ddp_(spawn|fork|notebook)", strategy):
        raise InputError(
            f"Under {strategy} the scores and the run's folder would stay in the worker processes. "
            "Use ddp here, or your own Trainer in Python."
        )


def _as_list(option: Any) -> list[Any]:
    if isinstance(option, bool | None):
        return []
    return list(option) if isinstance(option, list) else [option]


def _has(items: list[Any], kind: type) -> bool:
    return any(isinstance(item, kind) for item in items)


def quieten_lightning() -> None:
    """Drop banners, tips and advice that does not apply to these loaders."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for message in (
        "You're resuming from a checkpoint that ended before",
        "Be aware that when using `ckpt_path`",
        ".*LeafSpec",
        "Using `DistributedSampler`",
        "The `srun` command is available",
        "`broadcast_buffers` is deprecated",
        "torch.distributed.nn.functional.all_gather is deprecated",
    ):
        warnings.filterwarnings("ignore", message)
