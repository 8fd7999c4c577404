"""Fitted dataclasses as plain values and tensors, which a checkpoint can hold, and back."""

import typing
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import torch


def to_plain(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: to_plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    return torch.from_numpy(value) if isinstance(value, np.ndarray) else value


def from_plain(annotation: Any, stored: Any) -> Any:
    """A field that an older checkpoint lacks takes its default."""
    if isinstance(stored, torch.Tensor):
        return stored.cpu().numpy()
    if not isinstance(stored, dict):
        return stored
    if typing.get_origin(annotation) is dict:
        return {k: from_plain(typing.get_args(annotation)[1], v) for k, v in stored.items()}
    cls: Any = next(c for c in (annotation, *typing.get_args(annotation)) if is_dataclass(c))
    hints = typing.get_type_hints(cls)
    return cls(**{name: from_plain(hints[name], value) for name, value in stored.items()})


def is_same(first: Any, second: Any) -> bool:
    """For two results of `to_plain`."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(is_same(first[k], second[k]) for k in first)
    if isinstance(first, torch.Tensor) or isinstance(second, torch.Tensor):
        return type(first) is type(second) and first.equal(second)
    return first == second
