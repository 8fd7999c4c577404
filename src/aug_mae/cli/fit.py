"""`fit`, `finetune`, `validate`, `test` and `predict`, which share their options."""

import gc
import json
import logging
import signal
import sys
from collections.abc import Callable
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import Any

from jsonargparse import Namespace
from lightning.pytorch import seed_everything

from aug_mae import recipes
from aug_mae.arrays import with_skipped_rows
from aug_mae.callbacks.checkpointing import Interrupted
from aug_mae.data.base_module import BaseDataModule
from aug_mae.errors import InputError
from aug_mae.inference.embedding import joined, warn_if_collapsed, without_jitter
from aug_mae.methods.fine_tune import FineTune, with_stored_head
from aug_mae.run import launchers, resume
from aug_mae.run.config import configure, input_files, plain
from aug_mae.run.fine_tuning import FINE_TUNING_EPOCHS, fine_tune, predictions
from aug_mae.run.training import Run, assemble, make_trainer, quieten_lightning, train
from aug_mae.storage import guard
from aug_mae.storage.atomic import written_together
from aug_mae.storage.checkpoint import read_checkpoint
from aug_mae.storage.outputs import SIGNATURE, write_embeddings, write_table
from aug_mae.storage.run_folder import RunFolder
from aug_mae.summary import score_table

log = logging.getLogger(__name__)

# What was imported lasts, and searching it for garbage would add seconds to the exit. But Triton,
# which comes with torch for CUDA, would then print a page about leaks.
if find_spec("triton") is None:
    gc.freeze()

_ONE_DEVICE = {"accelerator": "auto", "strategy": "auto", "devices": 1, "num_nodes": 1}
_CLEAR_LOSS = 0.05
_SUFFIXES = {"out": guard.MATRIX_SUFFIXES, "predictions": guard.TABLE_SUFFIXES}


def main(command: str, options: list[str]) -> None:
    config = read_options(command, options)
    if command == "fit":
        fit(config)
    elif config.ckpt_path is None:
        raise InputError(f"{command} needs --ckpt_path, a run's checkpoints/last.ckpt.")
    elif command == "finetune":
        _fine_tune(config)
    else:
        _apply(command, config)


def read_options(command: str, options: list[Any]) -> Namespace:
    """A checkpoint's own options are the defaults."""
    quieten_lightning()
    if str(Path.cwd()) not in sys.path:  # For a user's own classes, as under `python -m`.
        sys.path.append(str(Path.cwd()))
    words = [option for option in options if isinstance(option, str)]
    resumed, stored = resume.path_option(words, "--ckpt_path"), []
    method = resume.value_of(words, "--model")
    if resumed is not None and command != "finetune":
        stored = [resume.stored_options(resumed, method=method)]
    elif source := resumed or resume.path_option(words, "--warm_start"):
        stored = [resume.stored_options(source, resume.WHAT_WAS_TRAINED[command], method)]
    if command == "finetune":
        stored.append({"trainer": {"max_epochs": FINE_TUNING_EPOCHS}})
    elif command != "fit":  # Scoring takes one process, whatever the training took.
        stored.append({"trainer": _ONE_DEVICE})
    if stored and "data" in stored[0] and _has_other_data(stored[0], options):
        del stored[0]["data"]
    config = configure(*stored, *options, command=command)
    if config.ckpt_path is not None and resumed is None:
        raise InputError("Give ckpt_path on the command line, not in a config file.")
    seed = launchers.random_seed() if config.seed_everything is True else config.seed_everything
    config.seed_everything = seed_everything(seed, workers=True, verbose=False)
    return config


def _has_other_data(stored: dict[str, Any], options: list[Any]) -> bool:
    """The options of one class of data mean something else to another, or nothing."""
    words = [word for own in options if isinstance(own, str) for word in own.split("=", 1)]
    layers = [own for own in options if isinstance(own, dict)]
    for flag, value in pairwise(words):
        if flag in ("--config", "-c"):
            layers.append(json.loads(value) if value.startswith("{") else recipes.read(Path(value)))
    named = [own["data"].get("class_path") for own in layers if isinstance(own.get("data"), dict)]
    named += [resume.value_of(words, flag) for flag in ("--data", "--data.class_path")]
    classes = {name.rpartition(".")[2] for name in (stored["data"]["class_path"], *named) if name}
    return len({name for name in classes if name.endswith("Module")}) > 1


def fit(
    config: Namespace,
    check: Callable[[BaseDataModule], None] | None = None,
    then: Callable[[RunFolder], str] | None = None,
    shows_scores: bool = True,
) -> Run:
    """`then` gives the command that would finish this one, once a stopped run has been resumed."""
    try:
        run = train(config, check=check)
    except Interrupted as stop:
        if not stop.is_first_process:  # With an error here, a launcher would kill the first one.
            raise SystemExit(0) from None
        folder = RunFolder(stop.checkpoint.parents[1])
        print(
            f"Stopped by {stop} and saved. Resume with:\n{folder.resume_command}", file=sys.stderr
        )
        if then is not None:
            print(f"Then write the embeddings with:\n{then(folder)}", file=sys.stderr)
        if stop.signal_number == getattr(signal, "SIGUSR1", None):
            launchers.requeue()
        raise SystemExit(128 + stop.signal_number) from None
    if shows_scores:
        log.info(score_table(run.parts.probe.scores))
    _warn_if_decayed(run.parts.probe.scores, run.model.hparams["weight_decay"])
    if run.folder is not None:
        log.info("The run is in %s", run.folder.path)
    return run


def _warn_if_decayed(scores: dict[str, float], weight_decay: float) -> None:
    """A recipe's decay can outweigh the gradients of other layers than its own."""
    lost = scores.get("val/untrained_accuracy", 0) - scores.get("val/accuracy", 0)
    if weight_decay and lost > _CLEAR_LOSS:
        log.warning(
            "Pretraining lost %.0f points of validation accuracy. Try --model.weight_decay 0.",
            100 * lost,
        )


def _fine_tune(config: Namespace) -> None:
    saved = read_checkpoint(Path(config.ckpt_path).expanduser())
    outputs = _outputs(config, saved, new_run=Path(config.run_dir) if config.run_dir else None)
    tuned = fine_tune(config, saved)
    log.info("%s\nThe run is in %s", score_table(tuned.scores), tuned.folder.path)
    if outputs:
        write_table(outputs["predictions"], predictions(tuned.model, tuned.data), config.exact_ids)


def _apply(command: str, config: Namespace) -> None:
    """Score a checkpoint, or write its embeddings or its labels."""
    saved = read_checkpoint(Path(config.ckpt_path).expanduser())
    resume.require_no_conflict(saved, plain(config), is_training=False)
    outputs = _outputs(config, saved)
    run = assemble(config, saved=saved, may_transfer=not outputs)
    run.load_weights(saved)
    trainer = make_trainer(run.parts, [run.parts.probe], alone=True)
    if not outputs:
        getattr(trainer, command)(run.model, datamodule=run.data, verbose=False)
        log.info(score_table(run.parts.probe.scores))
    with written_together():
        if "predictions" in outputs:
            tuned = with_stored_head(FineTune, run.model, saved).to(trainer.strategy.root_device)
            write_table(outputs["predictions"], predictions(tuned, run.data), config.exact_ids)
        if "out" in outputs:
            batches: Any = trainer.predict(run.model, datamodule=run.data, return_predictions=True)
            warn_if_collapsed(z := without_jitter(joined(batches)))
            examples = run.data.predicted_examples(len(z))
            examples, (rows,) = with_skipped_rows(examples, run.data.graph.skipped, z.numpy())
            write_embeddings(outputs["out"], rows, examples, exact_ids=config.exact_ids)


def _outputs(
    config: Namespace, saved: dict[str, Any], new_run: Path | None = None
) -> dict[str, Path]:
    """The files to write, checked. With none named, `predict` writes the run's embeddings.csv."""
    outputs = {name: Path(config[name]).expanduser() for name in _SUFFIXES if config.get(name)}
    is_default = "out" in config and not outputs
    if is_default:
        source = RunFolder.holding(Path(config.ckpt_path).expanduser())
        folder = Path(config.run_dir or ("." if source is None else source.path))
        outputs["out"] = folder.expanduser() / "embeddings.csv"
    for name, path in outputs.items():
        guard.require_suffix(name, path, _SUFFIXES[name])
    guard.require_outputs(outputs, input_files(config) + resume.training_files(saved), new_run)
    if is_default:
        guard.require_replaceable(outputs["out"], SIGNATURE, "Name the output with `out`.")
    return outputs
