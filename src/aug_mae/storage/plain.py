"""Fitted dataclasses as plain values and tensors, which a checkpoint can hold, and back."""

import typing
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import torch

from aug_mae.errors import InputError


def to_plain(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: to_plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    if isinstance(value, list) and value and is_dataclass(value[0]):
        return [to_plain(item) for item in value]
    return torch.from_numpy(value) if isinstance(value, np.ndarray) else value


def from_plain(annotation: Any, stored: Any) -> Any:
    """Strict: the migrations have given an older checkpoint every field of today's.

    A class may refine its fields' types by `stored_types`. A dict of types stands for a dict
    with just those keys.
    """
    if isinstance(stored, torch.Tensor):
        return stored.cpu().numpy()
    if isinstance(stored, list) and stored and isinstance(stored[0], dict):
        return [from_plain(typing.get_args(annotation)[0], item) for item in stored]
    if not isinstance(stored, dict):
        return stored
    if isinstance(annotation, dict):
        return _typed(annotation, stored, "parameters")
    if typing.get_origin(annotation) is dict:
        return {k: from_plain(typing.get_args(annotation)[1], v) for k, v in stored.items()}
    cls: Any = next(c for c in (annotation, *typing.get_args(annotation)) if is_dataclass(c))
    hints = typing.get_type_hints(cls)
    if hasattr(cls, "stored_types") and hints.keys() == stored.keys():
        hints |= cls.stored_types(stored)
    return cls(**_typed(hints, stored, cls.__name__))


def _typed(hints: dict[str, Any], stored: dict[str, Any], what: str) -> dict[str, Any]:
    require_fields(stored, hints, what)
    return {name: from_plain(hints[name], value) for name, value in stored.items()}


def require_fields(stored: Iterable[str], expected: Iterable[str], what: str) -> None:
    if unknown := sorted(set(stored) - set(expected)):
        raise InputError(
            f"The checkpoint has the field {unknown[0]!r} in its {what}, which this release does "
            "not know. Upgrade aug-mae."
        )
    if absent := sorted(set(expected) - set(stored)):
        raise InputError(
            f"The checkpoint lacks the field {absent[0]!r} in its {what}, so it was changed after "
            "it was written. Use another copy, or train again."
        )


def is_same(first: Any, second: Any) -> bool:
    """For two results of `to_plain`."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(is_same(first[k], second[k]) for k in first)
    if (
        isinstance(first, list)
        and isinstance(second, list)
        and first
        and isinstance(first[0], dict)
    ):
        return len(first) == len(second) and all(map(is_same, first, second))
    if isinstance(first, torch.Tensor) or isinstance(second, torch.Tensor):
        return type(first) is type(second) and first.equal(second)
    return first == second
