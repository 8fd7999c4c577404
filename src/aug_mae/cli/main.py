"""The entry point. It answers help and plain mistakes before torch is imported."""

import gc
import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from importlib import import_module

from aug_mae import __version__, recipes
from aug_mae.cli.flags import as_flags
from aug_mae.errors import (
    AugMAEError,
    InputError,
    Signalled,
    first_line,
    is_out_of_memory,
    suggestion,
)
from aug_mae.run.peers import PEERS

LIGHTNING_COMMANDS = ("fit", "finetune", "validate", "test", "predict")
OWN_COMMANDS = ("embed", "report", "benchmark")

HELP = """\
usage: aug-mae COMMAND [options]

Self-supervised graph embeddings by AUG-MAE.

commands:
  embed      embed your own graph:     aug-mae embed --edges edges.csv --out embeddings.csv
  fit        pretrain and score:       aug-mae fit --config digits
  finetune   train a checkpoint further on labels
  validate   score a checkpoint on the validation split
  test       score a checkpoint on the test split
  predict    write a checkpoint's embeddings, or a fine-tuned one's labels
  report     write an HTML page about one or more runs
  benchmark  run recipes over several seeds and tabulate the scores

`aug-mae COMMAND --help` lists a command's options; `aug-mae --version` prints the version."""


def main(args: Sequence[str] | None = None) -> None:
    """Run one command. A fault that the user can mend ends in one line and exit status 1."""
    args = list(sys.argv[1:] if args is None else args)
    gc.set_threshold(50_000)  # The usual 700 spends a second on what the imports create.
    spell = partial(as_flags, command=args[0] if args else "")
    handler = _Console(spell)
    logger = logging.getLogger("aug_mae")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    warnings.filterwarnings("ignore", "`torch.jit.script` is ")  # PyG calls it on import.
    try:
        with _stopping_on_signals(), PEERS.failing_together() if _trains(args) else nullcontext():
            _dispatch(args)
    except Signalled as stop:
        raise SystemExit(128 + stop.number) from None
    except AugMAEError as error:
        _fail(spell(str(error)), error)
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        _fail(spell("Out of memory. Try `mode='clusters'`, or a smaller `batch_size`."), error)
    except OSError as error:
        _fail(f"{error.filename or 'A file'} cannot be used: {first_line(error)}.", error)
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    finally:
        logger.removeHandler(handler)


@contextmanager
def _stopping_on_signals() -> Iterator[None]:
    """By an exception, so that no file is left half-written. Lightning only takes note."""

    def stop(number: int, frame: object) -> None:
        raise Signalled(number)

    numbers = [signal.SIGTERM, *([signal.SIGUSR1] if "SLURM_JOB_ID" in os.environ else [])]
    is_main = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, stop) for number in numbers if is_main}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _trains(args: list[str]) -> bool:
    flags = {word.partition("=")[0] for word in args}
    return args[:1] in (["fit"], ["finetune"], ["embed"]) and not flags & {"--checkpoint", "--help"}


def _dispatch(args: list[str]) -> None:
    command, *options = args or ["--help"]
    if command in ("-h", "--help"):
        print(HELP)
    elif command == "--version":
        print(f"aug-mae {__version__}")
    elif command in OWN_COMMANDS:
        import_module(f"aug_mae.cli.{command}").main(options)
    elif command in LIGHTNING_COMMANDS:
        options = _resolve_configs(options)
        import_module("aug_mae.cli.fit").main(command, options)
    else:
        known = (*OWN_COMMANDS, *LIGHTNING_COMMANDS)
        raise InputError(
            f"Unknown command {command}.{suggestion(command, known)} See aug-mae --help."
        )


def _resolve_configs(options: list[str]) -> list[str]:
    """Replace each recipe's name by its path, and check that it is YAML."""
    resolved: list[str] = []
    for option in options:
        if option.startswith("--config="):
            resolved.append("--config")
            option = option.removeprefix("--config=")
        if resolved[-1:] in (["--config"], ["-c"]):
            option = recipes.as_option(recipes.find(option))
        resolved.append(option)
    return resolved


def _is_first_process() -> bool:
    ranks = (os.environ.get(name) for name in ("RANK", "LOCAL_RANK", "SLURM_PROCID"))
    return next((rank for rank in ranks if rank is not None), "0") == "0"


def _fail(message: str, error: BaseException) -> None:
    if os.environ.get("AUG_MAE_DEBUG"):
        raise error
    print(f"aug-mae: error: {' '.join(message.splitlines())}", file=sys.stderr)
    raise SystemExit(1)


class _Console(logging.Handler):
    """Notes to standard output and warnings to standard error, from one process only."""

    def __init__(self, spell: Callable[[str], str]) -> None:
        super().__init__()
        self.spell = spell

    def emit(self, record: logging.LogRecord) -> None:
        if _is_first_process():
            is_warning = record.levelno >= logging.WARNING
            text = "Warning: " * is_warning + self.spell(record.getMessage())
            stream = sys.stderr if is_warning else sys.stdout
            encoding = stream.encoding or "utf-8"
            print(text.encode(encoding, "replace").decode(encoding), file=stream, flush=True)
