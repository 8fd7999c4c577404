"""Building a method again from a checkpoint, and writing one with no Trainer."""

import inspect
from typing import Any

from torch import nn

from aug_mae.errors import InputError
from aug_mae.methods.base import Method
from aug_mae.seeding import seeded
from aug_mae.storage import checkpoint
from aug_mae.storage.plain import require_fields


def restore_method(saved: dict[str, Any], **modules: nn.Module) -> Method:
    """The model in a checkpoint. Its class must be loaded already: a file imports nothing."""
    name, module = (saved[checkpoint.KEY][key] for key in ("method", "method_module"))
    loaded: list[type[Method]] = [Method]
    for cls in loaded:
        loaded.extend(cls.__subclasses__())
    # A user's class may have moved, as from a script to a module, but it never becomes ours.
    found = [
        cls
        for cls in loaded
        if cls.__name__ == name and (module is None or is_ours(cls.__module__) == is_ours(module))
    ]
    if not found:
        raise checkpoint.MissingCodeError(
            f"The checkpoint holds the method {name}. Import that class before loading it."
        )
    cls = next((cls for cls in reversed(found) if cls.__module__ == module), found[0])
    _require_known_options(cls, saved["hyper_parameters"])
    with seeded(0):
        model = cls(**saved["hyper_parameters"] | modules)
    load_weights(model, saved)
    return model.eval()


def _require_known_options(cls: type[Method], options: dict[str, Any]) -> None:
    if is_ours(cls.__module__):
        known = {name for own in cls.__mro__ for name in inspect.signature(own.__init__).parameters}  # type: ignore[misc]
        require_fields(options, known & options.keys(), "model's options")


def is_ours(path: str) -> bool:
    """For the dotted path of a module or a class."""
    return path.partition(".")[0] == "aug_mae"


def model_checkpoint(model: Method, data_state: dict[str, Any]) -> dict[str, Any]:
    """A checkpoint with the weights and the data's encoding, and no state of the training."""
    saved: dict[str, Any] = {"state_dict": {k: v.cpu() for k, v in model.state_dict().items()}}
    model.on_save_checkpoint(saved)
    saved[checkpoint.KEY]["data"] = data_state
    return saved


def load_weights(model: Method, saved: dict[str, Any]) -> None:
    model.on_load_checkpoint(saved)
    try:
        model.load_state_dict(saved["state_dict"])
    except RuntimeError as error:
        detail = str(error).splitlines()[-1].strip()[:200]
        raise InputError(f"The checkpoint's weights do not fit this model. {detail}") from error
