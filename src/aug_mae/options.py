"""The options that say how a user's data is read, each declared once.

`GraphEmbedder`, `FileDataModule` and `aug-mae embed` take their names, types, defaults and help
from here. Imports nothing slow.
"""

import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from typing import Any, Literal, TypeVar

ColumnName = str | int  # A header's name, or a position.
Decimal = Literal[".", ","]
Shape = Literal["edges", "matrix", "adjlist", "sif"]
Task = Literal["classification", "regression"]

T = TypeVar("T", bound=type)


def option(default: Any, help: str, metavar: str = "COL") -> Any:
    return field(default=default, metadata={"help": help, "metavar": metavar})


@dataclass(kw_only=True, eq=False, repr=False)
class FileOptions:
    header: bool | None = option(None, "Whether the edge list has one, where that cannot be told.")
    sep: str | None = option(None, "The cells' separator, such as ';', '::', tab or space.", "S")
    encoding: str | None = option(None, "The text's, unless it is Unicode or Windows-1252.", "E")


@dataclass(kw_only=True, eq=False, repr=False)
class CellOptions:
    decimal: Decimal | None = option(None, "The decimal mark, where that cannot be told.", "MARK")
    shape: Shape | None = option(
        None,
        "What the rows are, where that cannot be told: edges, those of a matrix, or in an adjlist "
        "or a sif file each a node and its neighbours.",
        "SHAPE",
    )
    missing: Sequence[str | int | float] | None = option(
        None,
        "The cells that mean unknown, such as -999. If none is given, only blank ones do.",
        "VALUE",
    )


@dataclass(kw_only=True, eq=False, repr=False)
class ColumnOptions:
    source: ColumnName | None = option(None, "The edges' sources, if the name is not a usual one.")
    target: ColumnName | None = option(None, "The edges' targets.")
    weight: ColumnName | None = option(None, "The edges' weights. Without this, they have none.")
    edge_features: Sequence[ColumnName] = option((), "Attributes of the edges, such as a relation.")
    time: ColumnName | None = option(
        None, "When each edge arose, so that links favour recent ones."
    )
    id: ColumnName | None = option(None, "The nodes' ids, if the name is not a usual one.")
    type: ColumnName | None = option(None, "The nodes' kinds.")
    bipartite: bool | None = option(
        None, "Sources and targets are two kinds of node, each with ids of its own."
    )
    graph_id: ColumnName | None = option(None, "Divides the rows into graphs, to embed each graph.")
    ignore: Sequence[ColumnName] = option((), "Columns to leave out.")
    text: Sequence[ColumnName] = option((), "Columns to read as text, though they look like names.")
    categories: Sequence[ColumnName] = option(
        (), "Columns to read as categories, though they look like numbers or names."
    )
    numbers: Sequence[ColumnName] = option((), "Columns to read as numbers, just as written.")


@dataclass(kw_only=True, eq=False, repr=False)
class LabelOptions:
    label: ColumnName | None = option(None, "The labels, for scores alone. Never a feature.")
    split: ColumnName | None = option(None, "Says train, val or test. By default 10/10/80.")
    name: ColumnName | None = option(None, "Names, for the report's map. Never a feature.")
    task: Task | None = option(
        None, "Either classification or regression, if that is told wrongly.", "TASK"
    )


@dataclass(kw_only=True, eq=False, repr=False)
class EncodingOptions:
    directed: bool = option(False, "Pass messages only from source to target.")
    structure: bool | None = option(
        None,
        "Add features built from the edges. The default recipe does, and others do if the nodes "
        "have none.",
    )
    same_nodes: bool = option(
        False, "In a collection, an id names the same node in every graph, so encode who is linked."
    )
    without: Sequence[str] = option((), "Blocks of the default input to leave out.", "BLOCK")


DATA_OPTIONS = (FileOptions, CellOptions, ColumnOptions, LabelOptions, EncodingOptions)


def fields_of(*groups: type) -> list["Field[Any]"]:
    return [own for group in groups for own in fields(group)]


def names_of(*groups: type) -> list[str]:
    return [own.name for own in fields_of(*groups)]


def values_in(given: Mapping[str, Any], *groups: type) -> dict[str, Any]:
    """The options of `groups` that are `given`. A list becomes a tuple, as does a single name."""
    return {
        own.name: _as_tuple(given[own.name]) if own.default == () else given[own.name]
        for own in fields_of(*groups)
        if own.name in given
    }


def _as_tuple(names: Any) -> tuple[Any, ...]:
    return (names,) if isinstance(names, str | int) else tuple(() if names is None else names)


def documents(*groups: type) -> Callable[[T], T]:
    """Add the options' help to a class's docstring, which must end with its `Args`."""

    def decorate(cls: T) -> T:
        text = inspect.cleandoc(cls.__doc__ or "")
        for own in fields_of(*groups):
            if f"\n    {own.name}: " not in text:
                entry = f"{own.name}: {own.metadata['help']}"
                text += "\n" + textwrap.fill(
                    entry, 96, initial_indent=" " * 4, subsequent_indent=" " * 8
                )
        cls.__doc__ = text
        return cls

    return decorate


def takes(*groups: type) -> Callable[[T], T]:
    """Show the options in a constructor that takes them as `**kwargs`, for configs and `--help`."""

    def as_parameter(own: "Field[Any]") -> inspect.Parameter:
        default, annotation = own.default, own.type
        if default == ():  # A config leaves a list out with null.
            default, annotation = None, annotation | None  # type: ignore[operator]
        kind = inspect.Parameter.KEYWORD_ONLY
        return inspect.Parameter(own.name, kind, default=default, annotation=annotation)

    def decorate(cls: T) -> T:
        constructor = vars(cls)["__init__"]
        *named, kwargs = inspect.signature(constructor).parameters.values()
        added = map(as_parameter, fields_of(*groups))
        constructor.__signature__ = inspect.Signature([*named, *added, kwargs])
        return documents(*groups)(cls)

    return decorate
