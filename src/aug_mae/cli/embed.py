"""Embed your own graph. A column is named by its header or its position (0, -1)."""

import argparse
import logging
import os
import sys
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from aug_mae import recipes
from aug_mae.cli.parser import CommandParser
from aug_mae.errors import (
    InputError,
    Signalled,
    command_line,
    require_optional_counts,
    require_range,
)
from aug_mae.options import (
    DATA_OPTIONS,
    CellOptions,
    ColumnOptions,
    EncodingOptions,
    FileOptions,
    LabelOptions,
    names_of,
)
from aug_mae.storage import guard
from aug_mae.storage.atomic import WriteError

if TYPE_CHECKING:
    from aug_mae.data.base_module import BaseDataModule
    from aug_mae.inference.stored_answers import Answers
    from aug_mae.methods import Method
    from aug_mae.run.training import Run
    from aug_mae.storage.run_folder import RunFolder

log = logging.getLogger(__name__)

_FILES = ("edges", "nodes", "features", "molecules")
_READING = (*_FILES, *names_of(*DATA_OPTIONS), "smiles", "seed", "mode")
_OF_MOLECULES = (
    "molecules",
    "smiles",
    "id",
    "name",
    "label",
    "split",
    "task",
    "missing",
    "seed",
    "decimal",
    *names_of(FileOptions),
)
_ANSWERS = ("predictions", "similar", "links", "clusters")
_TRAINING = ("epochs", "dim", "run_dir", "warm_start", "mode")


def build_parser() -> CommandParser:
    parser = CommandParser("embed", __doc__)
    add = parser.add_argument_group("files").add_argument
    graph = "a table of edges, a matrix, or GraphML, GML and the like; several tables are joined"
    add("--edges", action="append", help=graph)
    add("--nodes", action="append", help="node table, or once for each part of it or kind of node")
    more = "more features: .npy, sparse .npz, or JSON lists of indices"
    add("--features", action="append", help=more)
    add("--molecules", action="append", help="in place of those three, a table of SMILES")
    add("--smiles", metavar="COL", help="its column of SMILES, where that cannot be told")
    parser.add_options("how they are written", FileOptions, CellOptions)
    parser.add_options("columns", ColumnOptions, LabelOptions, several=["label"])
    parser.add_options("the model's input", EncodingOptions)

    add = parser.add_argument_group("results").add_argument
    add("--out", required=True, type=Path, help="the embeddings: .csv, .parquet or .npz")
    add("--errors", action="store_true", help="add each row's anomaly score and worst columns")
    add("--predictions", type=Path, metavar="FILE", help="every row's predicted --label")
    add("--similar", type=Path, metavar="FILE", help="each row's nearest others")
    add("--links", type=Path, metavar="FILE", help="each node's likeliest missing edges")
    add("--clusters", type=Path, metavar="FILE", help="a group for each row")
    add("--num_clusters", type=int, metavar="K", help="how many groups (default: chosen)")
    add("--exact_ids", action="store_true", help="in CSV, put no ' before text like a formula")
    add("--top", type=int, metavar="K", help="rows a source in --similar and --links (default: 10)")

    add = parser.add_argument_group("model").add_argument
    add("--checkpoint", type=Path, help="embed with this trained model, and train nothing")
    add("--warm_start", metavar="CHECKPOINT", help="start the training from this model")
    add("--mode", help="full, clusters or sampled (default: auto)")
    add("--dim", type=int, help="width of the embeddings")
    add("--epochs", type=int, help="length of the training")
    add("--seed", type=int, help="seed of the training and the split (default: 0)")
    add("--run_dir", help="the run's folder (default: a new one under runs/)")
    add("--config", action="append", help="a YAML file or overlay on top of the defaults")
    return parser


def main(args: list[str]) -> None:
    options = build_parser().parse_args(args)
    if len(options.features or ()) > 1:
        raise InputError("--features takes one file. Join them side by side, or end to end.")
    _check(options)
    # Huge pages speed up a large graph's sparse products. torch reads this once, as it starts.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    reading = {name: value for name in _READING if (value := getattr(options, name)) is not None}
    reading |= {
        name: reading[name][0] for name in (*_FILES, "label") if len(reading.get(name, ())) == 1
    }
    from aug_mae.cli.answering import write_results

    if options.checkpoint is not None:
        write_results(options, *_restore(options, reading))
        return
    run = _train(options, reading)
    try:
        write_results(
            options, run.model, run.data, checkpoint=getattr(run.folder, "checkpoint", None)
        )
    except (Signalled, KeyboardInterrupt, WriteError, MemoryError):
        if run.folder is not None and run.folder.checkpoint.exists():
            command = _command_for(options, run.folder)
            print(f"The model is saved. Write the results with:\n{command}", file=sys.stderr)
        raise


def _command_for(options: argparse.Namespace, run: "RunFolder") -> str:
    """This command again, with the run's model in place of the training."""
    given = {k: v for k, v in vars(options).items() if k not in _TRAINING and v is not None}
    given |= {"checkpoint": run.checkpoint} | ({"config": [run.config]} if options.config else {})
    words = ["aug-mae", "embed"]
    for name, value in given.items():
        if value is True or value == []:
            words.append(f"--{name}")
        elif value is False:
            words += [f"--no-{name}"] * (name in _READING)
        else:
            words += [f"--{name}={own}" for own in (value if isinstance(value, list) else [value])]
    return command_line(words)


def _outputs(options: argparse.Namespace) -> dict[str, Path]:
    return {name: path for name in ("out", *_ANSWERS) if (path := getattr(options, name))}


def _check_kind_of_data(options: argparse.Namespace) -> None:
    if options.molecules:
        others = (name for name in (*_READING, "links") if name not in _OF_MOLECULES)
        if idle := [name for name in others if getattr(options, name) is not None]:
            raise InputError(f"--{idle[0]} does not apply to --molecules. Leave it out.")
    elif not options.edges:
        raise InputError(
            "Give the graph as --edges, or SMILES as --molecules. See aug-mae embed --help."
        )
    elif len(options.label or ()) > 1 or options.smiles is not None:
        raise InputError("--smiles and several labels are for --molecules. Give one --label.")


def _check(options: argparse.Namespace) -> None:
    """All that can be refused before torch is imported."""
    _check_kind_of_data(options)
    vars(options).update({name: path.expanduser() for name, path in _outputs(options).items()})
    options.config = options.config and [str(recipes.find(name)) for name in options.config]
    named = {
        name: getattr(options, name) for name in (*_FILES, "checkpoint", "warm_start", "config")
    }
    inputs = guard.files_by_option(named)
    for name, path in inputs:
        if name in _FILES and not path.exists():
            raise InputError(f"There is no file {path}, which --{name} names. Check the path.")
    for name, path in _outputs(options).items():
        guard.require_suffix(
            name, path, guard.MATRIX_SUFFIXES if name == "out" else guard.TABLE_SUFFIXES
        )
    guard.require_outputs(_outputs(options), inputs, options.run_dir and Path(options.run_dir))
    require_optional_counts(
        {
            "--dim": options.dim,
            "--epochs": options.epochs,
            "--top": options.top,
            "--num_clusters": options.num_clusters,
        }
    )
    if options.label is None and (options.task or (options.predictions and not options.checkpoint)):
        raise InputError("--predictions and --task are about a column of labels. Add --label.")
    if options.top and not (options.similar or options.links):
        raise InputError("--top counts the rows of --similar and --links. Add one of them.")
    if options.num_clusters and not options.clusters:
        raise InputError("--num_clusters counts the groups of --clusters. Add that.")
    if options.time is not None and not options.links:
        raise InputError("--time is for --links. Add that, or give the column to --edge_features.")
    if options.links and options.graph_id is not None:
        raise InputError("--links is for the nodes of one graph. Leave out --graph_id or --links.")
    require_range("--seed", options.seed or 0, 0, 2**32 - 1)
    for name in _TRAINING if options.checkpoint else ():
        if getattr(options, name) is not None:
            raise InputError(
                f"--{name} is for training, and --checkpoint trains nothing. Drop one."
            )


def _train(options: argparse.Namespace, reading: dict[str, Any]) -> "Run":
    """`aug-mae fit` with the default recipe."""
    overlays = [f"--config={recipes.as_option(Path(path))}" for path in options.config or []]
    kind: Any = (
        "molecules" if options.molecules else "node" if options.graph_id is None else "graph"
    )
    recipe = recipes.embedding_recipe(kind, options.dim)
    recipe["data"]["init_args"] |= {name: v for name, v in reading.items() if name != "seed"}
    flags = {"trainer.max_epochs": options.epochs, "seed_everything": options.seed}
    flags |= {"run_dir": options.run_dir, "warm_start": options.warm_start}
    given = {flag: value for flag, value in flags.items() if value is not None}

    from aug_mae.cli.answering import require_answerable
    from aug_mae.cli.fit import fit, read_options
    from aug_mae.inference.anomalies import require_decoder
    from aug_mae.run.resume import require_stored_width, stored_options

    if options.warm_start is not None:
        recipe |= stored_options(start := Path(options.warm_start).expanduser(), ("model",))
        require_stored_width(start, options.dim)
    config = read_options("fit", [recipe, *overlays, given])
    if options.errors and isinstance(method := resolve_name(config.model.class_path), type):
        require_decoder(method)
    check, then = partial(require_answerable, options), partial(_command_for, options)
    run = fit(config, check, then, shows_scores=not options.predictions)
    if not run.trainer.is_global_zero:
        raise SystemExit(0)
    return run


def _restore(
    options: argparse.Namespace, reading: dict[str, Any]
) -> tuple["Method", "BaseDataModule", "Answers"]:
    from aug_mae.callbacks.probe import LinearProbe
    from aug_mae.cli.answering import require_answerable
    from aug_mae.inference.embedding import default_device, embeddings, warn_if_collapsed
    from aug_mae.inference.stored_answers import Answers
    from aug_mae.run.resume import training_files
    from aug_mae.storage.checkpoint import KEY, read_checkpoint
    from aug_mae.summary import score_table

    saved = read_checkpoint(options.checkpoint.expanduser())
    guard.require_outputs(_outputs(options), training_files(saved))
    answers = Answers.of(saved)
    if options.predictions and options.label is None and answers.predictor is None:
        raise InputError(
            f"{options.checkpoint} holds no predictor, since its run wrote no --predictions. "
            "Add --label."
        )
    model, data = (_from_config if options.config else _from_checkpoint)(options, reading, saved)
    model, data.mode = model.to(default_device()), "auto"  # The new graph may be of another size.
    require_answerable(options, data)
    data.require_room_for(model.out_features)
    data.choose_mode(model, model.device)
    warn_if_collapsed(embeddings(model, data))
    if options.label is not None and not options.predictions:
        probe = LinearProbe(**saved[KEY].get("config", {}).get("probe", {}))
        probe.take_untrained_from(saved)
        log.info(score_table(probe.score(model, data, ("val", "test"))))
    return model, data, answers


def _from_checkpoint(
    options: argparse.Namespace, reading: dict[str, Any], saved: dict[str, Any]
) -> tuple["Method", "BaseDataModule"]:
    from aug_mae.data.file_module import FileDataModule
    from aug_mae.data.molecule_module import MoleculeDataModule
    from aug_mae.methods.restoring import restore_method
    from aug_mae.storage.checkpoint import KEY, MissingCodeError

    try:
        model = restore_method(saved)
        data = (MoleculeDataModule if options.molecules else FileDataModule)(**reading)
    except MissingCodeError as error:
        raise InputError(
            f"{options.checkpoint} needs code of your own, which --checkpoint never imports. Add "
            "its run's config.yaml as --config, or use aug-mae predict."
        ) from error
    seed = {} if options.seed is None else {"seed": options.seed}
    data.load_state_dict(saved[KEY]["data"] | seed)
    return model, data


def _from_config(
    options: argparse.Namespace, reading: dict[str, Any], saved: dict[str, Any]
) -> tuple["Method", "BaseDataModule"]:
    """The user has named a config, so the classes that it names may be imported."""
    from aug_mae.cli.fit import read_options
    from aug_mae.methods.restoring import load_weights
    from aug_mae.run.config import plain
    from aug_mae.run.resume import require_no_conflict
    from aug_mae.run.training import assemble

    overlays = [f"--config={recipes.as_option(Path(path))}" for path in options.config]
    files = dict.fromkeys(("label", "split", *(() if options.molecules else _FILES[:3]))) | reading
    files.pop("seed", None)
    data = {
        "data": {
            "class_path": f"aug_mae.{'Molecule' if options.molecules else 'File'}DataModule",
            "init_args": files,
        }
    }
    config = read_options("fit", [f"--ckpt_path={options.checkpoint}", *overlays, data])
    require_no_conflict(saved, plain(config), is_training=False)
    run = assemble(config, saved=saved)
    load_weights(run.model, saved)
    return run.model.eval(), run.data
