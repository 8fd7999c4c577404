"""Argument parsers whose errors are one line."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import Field
from typing import Any, Literal, NoReturn, get_args, get_origin

from aug_mae.errors import InputError, suggestion
from aug_mae.options import fields_of


class CommandParser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str | None, **kwargs: Any) -> None:
        super().__init__(
            f"aug-mae {command}", description=description, allow_abbrev=False, **kwargs
        )

    def add_options(self, title: str, *groups: type, several: Sequence[str] = ()) -> None:
        """A flag for each option. One that is left out is None, whatever the option's default.

        Those in `several` take a list, though their option is one value.
        """
        add = self.add_argument_group(title).add_argument
        for option in fields_of(*groups):
            text = option.metadata["help"].removesuffix(".")
            syntax: Any = _syntax(option) | (
                {"action": "extend", "nargs": "+"} if option.name in several else {}
            )
            add(f"--{option.name}", help=text[0].lower() + text[1:], default=None, **syntax)

    def error(self, message: str) -> NoReturn:
        unknown = re.search(r"unrecognized arguments: (\S+)", message)
        hint = (
            suggestion(unknown[1], re.findall(r"--[\w-]+", self.format_help())) if unknown else ""
        )
        raise InputError(f"{message}.{hint} See {self.prog} --help.")


def _syntax(option: "Field[Any]") -> dict[str, Any]:
    if option.type is bool:
        return {"action": "store_true"}
    if option.type == bool | None:
        return {"action": argparse.BooleanOptionalAction}
    syntax = {"metavar": option.metadata["metavar"]}
    for part in (option.type, *get_args(option.type)):
        if get_origin(part) is Literal:
            return syntax | {"choices": get_args(part)}
        if get_origin(part) is Sequence:  # Where the default is None, an empty list says something.
            return syntax | {"action": "extend", "nargs": "*" if option.default is None else "+"}
    return syntax
