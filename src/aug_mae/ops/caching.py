"""A cached property that `torch.compile` can trace. Python 3.11's own takes a lock."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import torch

Value = TypeVar("Value")


class cached(Generic[Value]):
    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self.compute, self.name, self.__doc__ = compute, compute.__name__, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = self.compute(instance)
        if not torch.compiler.is_compiling():  # A second call would else be compiled anew.
            vars(instance)[self.name] = value
        return value
