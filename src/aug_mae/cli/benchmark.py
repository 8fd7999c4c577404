"""Run recipes over several seeds and tabulate the scores. Run it again to do what is missing."""

import logging
import math
import os
import re
import signal
from argparse import Namespace
from itertools import product
from pathlib import Path

from aug_mae.benchmark.published import table_recipes
from aug_mae.benchmark.records import Variant, is_study, read_records
from aug_mae.benchmark.runner import Runner
from aug_mae.benchmark.tabulation import differences_table, results_table
from aug_mae.cli.parser import CommandParser
from aug_mae.errors import AugMAEError, InputError, require_count
from aug_mae.storage.atomic import require_writable, write_text
from aug_mae.storage.guard import require_replaceable

log = logging.getLogger(__name__)

MAX_POINTS = 1000


def build_parser() -> CommandParser:
    parser = CommandParser("benchmark", __doc__)
    add = parser.add_argument
    add(
        "recipes",
        nargs="*",
        help="names, files, table/nodes or table/graphs; with none, tabulate --out",
    )
    add("--seeds", type=int, default=5, help="how many seeds (default: 5)")
    add("--first_seed", type=int, default=0, help="the first of them (default: 0)")
    add("--set", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="options of fit")
    add(
        "--grid",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=A,B",
        help="run every combination of these values, and compare each with the first",
    )
    add("--label", help="the table's name for these changes")
    add(
        "--out",
        type=Path,
        default=Path("runs/benchmark"),
        help="a folder for the records and table.md, or one .jsonl file for the records alone",
    )
    add("--runs", type=Path, help="folder of the runs in progress (default: runs/ in --out)")
    add("--keep_runs", action="store_true", help="keep each run's folder, as for a report")
    add("--jobs", type=int, default=1, help="runs at once, spread over the GPUs (default: 1)")
    add("--threads", type=int, help="threads for each (default: the cores, shared out)")
    return parser


def _variants(recipe: str, options: Namespace) -> list[Variant]:
    """One for each point of the grid."""
    axes, taken = [], [change.partition("=")[0] for change in options.set]
    for axis in options.grid:
        key, _, text = axis.partition("=")
        values = re.split(r",(?![^\[]*\])", text)  # A comma inside a list is the list's own.
        if not all(values):
            raise InputError(f"--grid takes KEY=A,B, such as model.mask_rate=0.3,0.5; got {axis}")
        if key in taken:
            raise InputError(f"{key} is given twice to --grid or --set. Give it once.")
        taken.append(key)
        axes.append([f"{key}={value}" for value in dict.fromkeys(values)])
    if (count := math.prod(map(len, axes))) > MAX_POINTS:
        raise InputError(
            f"The grid has {count:,} points, and the limit is {MAX_POINTS:,}. Thin it."
        )
    return [
        Variant(recipe, (*options.set, *point), options.label and " ".join([options.label, *point]))
        for point in product(*axes)
    ]


def main(args: list[str]) -> None:
    options = build_parser().parse_args(args)
    require_count("--seeds", options.seeds)
    require_count("--first_seed", options.first_seed, 0)
    require_count("--jobs", options.jobs)
    shared_out = max(1, (os.cpu_count() or 1) // options.jobs)
    threads = shared_out if options.threads is None else options.threads
    require_count("--threads", threads)
    for change in options.set:
        if "=" not in change:
            raise InputError(f"--set takes KEY=VALUE, such as model.mask_rate=0.6; got {change}")
    names = [recipe for name in options.recipes for recipe in table_recipes(name)]
    grids = [_variants(name, options) for name in dict.fromkeys(names)]
    variants = list({variant.key: variant for grid in grids for variant in grid}.values())
    table_path = None if is_study(options.out) else options.out / "table.md"
    if table_path is None:
        require_writable(options.out)
    else:
        require_replaceable(table_path, rb"\| recipe \| validation \|", "Choose another --out.")

    failures = 0
    if variants:
        runs = (
            options.runs or (Path("runs/benchmark") if table_path is None else options.out) / "runs"
        )
        runner = Runner(options.out, runs, options.jobs, threads, options.keep_runs)
        seeds = list(range(options.first_seed, options.first_seed + options.seeds))
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            failures = runner.run(variants, seeds)
        finally:
            signal.signal(signal.SIGTERM, previous)

    records = read_records(options.out)
    if records:
        table = results_table(records)
        if options.grid and grids:
            own = [[[r for r in records if r["key"] == v.key] for v in grid] for grid in grids]
            table += f"\n\n{differences_table(own)}"
        if table_path is not None:
            write_text(table_path, f"{table}\n")
        log.info("%s", table)
    if failures:
        raise AugMAEError(f"{failures} runs failed. The same command tries them again.")
    if not records:
        raise InputError(f"There are no records in {options.out}. Name a recipe to run.")
