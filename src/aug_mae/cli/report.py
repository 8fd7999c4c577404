"""Write one self-contained HTML page about finished runs. Several are compared side by side."""

import logging
import os
from pathlib import Path

from aug_mae.cli.parser import CommandParser
from aug_mae.errors import InputError
from aug_mae.storage import guard
from aug_mae.storage.atomic import atomic_write, require_writable, write_text, written_together
from aug_mae.storage.run_folder import RunFolder

log = logging.getLogger(__name__)

MAX_RUNS = 12


def build_parser() -> CommandParser:
    parser = CommandParser("report", __doc__)
    add = parser.add_argument
    add("runs", nargs="+", type=Path, metavar="RUN_DIR")
    add("--out", type=Path, help="default: report.html, or comparison.html, in the first folder")
    add("--names", nargs="+", help="a name for each run (default: its folder's)")
    add("--figures", type=Path, metavar="DIR", help="also write each figure there as a PNG")
    return parser


def main(args: list[str]) -> None:
    options = build_parser().parse_args(args)
    paths = [path.expanduser() for path in options.runs]
    if len(paths) > MAX_RUNS:
        raise InputError(f"A report holds up to {MAX_RUNS} runs. aug-mae benchmark tabulates more.")
    names = options.names or _distinct_names(paths)
    if len(names) != len(paths):
        raise InputError(
            f"--names has {len(names)} names for {len(paths)} runs. Give one for each."
        )
    for path in paths:
        RunFolder(path).read_results()
    out = options.out or paths[0] / ("report.html" if len(paths) == 1 else "comparison.html")
    guard.require_suffix("out", out, (".html", ".htm"))
    guard.require_outputs({"out": out}, [("run", file) for file in guard.run_files(paths)])
    if options.out is None:
        guard.require_replaceable(out, b"aug-mae report", "Name the page with --out.")
    if options.figures:
        require_writable(options.figures / "map.png")

    from aug_mae.report.finished_run import FinishedRun
    from aug_mae.report.gallery import PNG_SIGNATURE, exhibits
    from aug_mae.report.page import render_page

    runs = [FinishedRun(path, name) for path, name in zip(paths, names, strict=True)]
    drawn = exhibits(runs)
    for exhibit in drawn if options.figures else ():
        path = options.figures / f"{exhibit.name}.png"
        guard.require_replaceable(path, PNG_SIGNATURE, "Choose another folder for --figures.")
    with written_together():
        write_text(out, render_page(runs, drawn))
        for exhibit in drawn if options.figures else ():
            with atomic_write(options.figures / f"{exhibit.name}.png") as file:
                file.write(exhibit.render("png"))
    log.info("Wrote %s", out)


def _distinct_names(paths: list[Path]) -> list[str]:
    """Each folder's name, with as many of its parents' as it takes to tell them apart."""
    resolved = [path.resolve() for path in paths]
    if len({path.name for path in resolved}) == len(paths):
        return [path.name for path in resolved]
    shared = Path(os.path.commonpath([path.parent for path in resolved]))
    return [path.relative_to(shared).as_posix() for path in resolved]
