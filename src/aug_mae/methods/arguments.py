"""Which of a model's options a checkpoint keeps, so that the model's own class can take them."""

import inspect
from dataclasses import dataclass
from typing import Any

from aug_mae.storage import checkpoint


@dataclass
class Arguments:
    """A user's subclass may fix an option, change it on the way to its parent, or take any object.

    Attributes:
        left_out: The options that the subclass was not given.
        replaced: What it was given, where that differs from the model's `hparams`.
    """

    left_out: set[str]
    replaced: dict[str, Any]

    @classmethod
    def of(cls, constructor: Any, given: dict[str, Any], hparams: dict[str, Any]) -> "Arguments":
        if constructor.__module__.startswith("aug_mae."):
            given = hparams
        parameters = inspect.signature(constructor).parameters
        if any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters.values()):
            given = {"in_features": hparams["in_features"]} | given
        left_out, replaced = hparams.keys() - given.keys(), dict[str, Any]()
        for name, value in given.items():
            if checkpoint.can_hold(value):
                replaced |= {} if value is hparams[name] else {name: value}
            elif name in parameters and value is parameters[name].default:
                left_out.add(name)
            else:
                replaced[name] = checkpoint.name_of(value)
        return cls(left_out, replaced)

    def stored(self, hparams: dict[str, Any]) -> dict[str, Any]:
        return {k: self.replaced.get(k, v) for k, v in hparams.items() if k not in self.left_out}
