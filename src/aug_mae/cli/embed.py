"""Embed your own graph. A column is named by its header or its position (0, -1)."""

import argparse
import json
import logging
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aug_mae import recipes
from aug_mae.cli.parser import CommandParser
from aug_mae.data.output_path import require_output
from aug_mae.errors import InputError, require_optional_counts, require_range

if TYPE_CHECKING:
    from aug_mae.data.base_module import BaseDataModule
    from aug_mae.methods import Method

log = logging.getLogger(__name__)

_FILES = ("edges", "nodes", "features")
_READING = (
    *(*_FILES, "source", "target", "weight", "id", "label", "split", "graph_id", "ignore"),
    *("directed", "structure", "header", "decimal", "seed"),
)
_TRAINING = ("epochs", "dim", "run_dir", "config", "directed", "structure")


def build_parser() -> CommandParser:
    parser = CommandParser("embed", __doc__)
    either_way = argparse.BooleanOptionalAction
    add = parser.add_argument_group("files").add_argument
    add("--edges", required=True, help="edge list (CSV, TSV, text, gzip, Parquet) or GraphML")
    add("--nodes", help="node table, whose other columns become features")
    add("--features", help="more features: .npy, sparse .npz, or JSON lists of indices")
    add("--out", required=True, type=Path, help="where to write: .csv, .parquet or .npz")
    add("--errors", action="store_true", help="also write each row's reconstruction error")

    add = parser.add_argument_group("columns").add_argument
    add("--source", metavar="COL", help="where edges start, if the name is not a usual one")
    add("--target", metavar="COL", help="where they end")
    add("--weight", metavar="COL", help="edge weights; without this, edges have none")
    add("--id", metavar="COL", help="the node table's ids")
    add("--label", metavar="COL", help="labels to score the embeddings with; never a feature")
    add("--split", metavar="COL", help="train, val or test (default: stratified 10/10/80)")
    add("--graph_id", metavar="COL", help="divides the rows into graphs, and embeds each graph")
    add("--ignore", metavar="COL", nargs="+", action="extend", help="columns to leave out")
    add("--header", action=either_way, help="whether the edge list has one, if asked")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, if asked")

    add = parser.add_argument_group("model").add_argument
    add("--checkpoint", type=Path, help="embed with this trained model, and train nothing")
    add("--directed", action="store_true", default=None, help="keep the edges' direction")
    add("--structure", action=either_way, help="features from the edges (default: if no others)")
    add("--dim", type=int, help="width of the embeddings")
    add("--epochs", type=int, help="length of the training")
    add("--seed", type=int, help="seed of the training and the split (default: 0)")
    add("--run_dir", help="the run's folder (default: a new one under runs/)")
    add("--config", action="append", help="a YAML file or overlay on top of the defaults")
    return parser


def main(args: list[str]) -> None:
    options = build_parser().parse_args(args)
    _check(options)
    reading = {name: value for name in _READING if (value := getattr(options, name)) is not None}
    model, data = (_train if options.checkpoint is None else _restore)(options, reading)

    from aug_mae.callbacks.inference import embed_graph, reconstruction_errors
    from aug_mae.data.output import write_embeddings

    errors = reconstruction_errors(model, data).numpy() if options.errors else None
    write_embeddings(options.out, embed_graph(model, data, data.graph).numpy(), data.graph, errors)


def _check(options: argparse.Namespace) -> None:
    """All that can be refused before torch is imported."""
    options.out = options.out.expanduser()
    for name in _FILES:
        if (given := getattr(options, name)) is None:
            continue
        if not (path := Path(given).expanduser()).exists() or path.is_dir():
            raise InputError(f"There is no file {given}, which --{name} names. Check the path.")
        if options.out.exists() and options.out.samefile(path):
            raise InputError(f"--out would replace the --{name} file {given}. Choose another.")
    require_output(options.out)
    require_optional_counts({"--dim": options.dim, "--epochs": options.epochs})
    require_range("--seed", options.seed or 0, 0, 2**32 - 1)
    if options.run_dir and options.out.resolve() == Path(options.run_dir, "metrics.csv").resolve():
        raise InputError("--out would replace the run's metrics.csv. Choose another.")
    for name in _TRAINING if options.checkpoint else ():
        if getattr(options, name) is not None:
            raise InputError(
                f"--{name} is for training, and --checkpoint trains nothing. Drop one."
            )


def _train(
    options: argparse.Namespace, reading: dict[str, Any]
) -> tuple["Method", "BaseDataModule"]:
    """`aug-mae fit` with the default recipe."""
    overlays = [recipes.find(name) for name in options.config or []]
    for overlay in overlays:
        recipes.read(overlay)
    recipe = recipes.embedding_recipe(options.graph_id is not None, options.dim)
    recipe["data"]["init_args"] |= {name: v for name, v in reading.items() if name != "seed"}
    flags = {"trainer.max_epochs": "epochs", "seed_everything": "seed", "run_dir": "run_dir"}
    given = {
        flag: value for flag, name in flags.items() if (value := getattr(options, name)) is not None
    }
    first, last = (json.dumps(config, ensure_ascii=False) for config in (recipe, given))
    args = [f"--config={config}" for config in (first, *overlays, last)]

    from aug_mae.cli.lightning_cli import Stopped, run

    try:
        program = run("fit", args)
    except Stopped as stop:
        words = ["--ckpt_path", str(stop.checkpoint), "--out", str(options.out)]
        print(
            f"Then write the embeddings with:\naug-mae predict {shlex.join(words)}", file=sys.stderr
        )
        raise
    if not program.trainer.is_global_zero:
        raise SystemExit(0)
    return program.model.to(program.trainer.strategy.root_device), program.datamodule


def _restore(
    options: argparse.Namespace, reading: dict[str, Any]
) -> tuple["Method", "BaseDataModule"]:
    from aug_mae.callbacks.probe import score_checkpoint
    from aug_mae.checkpoint import KEY, read_checkpoint
    from aug_mae.data.file_module import FileDataModule
    from aug_mae.memory import default_device
    from aug_mae.methods.base import restore_method
    from aug_mae.summary import score_table

    saved = read_checkpoint(options.checkpoint.expanduser())
    model, data = restore_method(saved).to(default_device()), FileDataModule(**reading)
    seed = {} if options.seed is None else {"seed": options.seed}
    data.load_state_dict(saved[KEY]["data"] | seed)
    data.mode = "auto"  # The new graph may be of another size.
    data.require_room_for(model.encoder.out_features)
    data.choose_mode(model, model.device)
    if options.label is not None:
        log.info(score_table(score_checkpoint(saved, model, data)))
    return model, data
