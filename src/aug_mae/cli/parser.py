"""Argument parsers whose errors are one line."""

import argparse
import re
from typing import Any, NoReturn

from aug_mae.errors import InputError, suggestion


class CommandParser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str | None, **kwargs: Any) -> None:
        super().__init__(
            f"aug-mae {command}", description=description, allow_abbrev=False, **kwargs
        )

    def error(self, message: str) -> NoReturn:
        unknown = re.search(r"unrecognized arguments: (\S+)", message)
        hint = (
            suggestion(unknown[1], re.findall(r"--[\w-]+", self.format_help())) if unknown else ""
        )
        raise InputError(f"{message}.{hint} See {self.prog} --help.")
