"""Whether an `AugMAE` trains with static shapes, and running its step so."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from aug_mae.errors import InputError
from aug_mae.methods import padding
from aug_mae.methods.batches import Contents, as_input
from aug_mae.methods.heads import subclass_reads_codes
from aug_mae.methods.learner import is_overridden
from aug_mae.methods.replay import Replay
from aug_mae.nn.decoder import Decoder
from aug_mae.nn.stack import Stack

if TYPE_CHECKING:
    from aug_mae.methods.aug_mae import AugMAE

# They say how a model runs and not what it is, so a resumed run may change them.
OPTIONS = ("static_shapes", "compile_step", "replay")


def for_run(model: "AugMAE") -> "StaticStep | None":
    """By default on a GPU, if only our own code sees the padding."""
    static, compiles, replays = (model.hparams[name] for name in OPTIONS)
    obstacle = _obstacle(model)
    if static is None and not (compiles or replays):
        has_own_hooks = subclass_reads_codes(model) or is_overridden(model, "prepare", "corrupt")
        is_suited = model.device.type == "cuda" and not (obstacle or has_own_hooks)
        return StaticStep(model, pads_samples=False) if is_suited else None
    if obstacle and static is not False:
        raise InputError(f"Static shapes do not work with {obstacle}. Leave them off.")
    return None if static is False else StaticStep(model, pads_samples=True)


def _obstacle(model: "AugMAE") -> str | None:
    stacks = [model.encoder, *([] if model.generator is None else [model.generator.stack])]
    if not all(isinstance(own, Stack) for own in stacks) or not isinstance(model.decoder, Decoder):
        return "your own module, which would take the padding for nodes"
    if any(isinstance(module, nn.SyncBatchNorm) for module in model.modules()):
        return "sync_batchnorm, which would take the padding for nodes"
    if is_overridden(model, "training_step"):
        return "your own training_step"
    return None


class StaticStep:
    """Lasts for one run.

    Args:
        pads_samples: Else they keep their shortcut, which skips most of their rows.
    """

    def __init__(self, model: "AugMAE", pads_samples: bool) -> None:
        self.model, self.pads_samples = model, pads_samples
        self.replay = Replay(model) if model.hparams["replay"] else None
        self.alpha = model.token.new_zeros(())
        self.compiled: dict[str, Any] = {}
        if model.hparams["compile_step"]:
            for name in ("generator_loss", "loss"):
                self.compiled[name] = torch.compile(getattr(model, name), dynamic=False)
        self._whole: tuple[Contents, Data] | None = None

    def __call__(self, batch: Data) -> Tensor | None:
        batch = self.with_static_shapes(batch)
        with self._in_place():
            if self.replay is not None:
                return self.replay(batch)
            return self.model.step(self.model.prepare(batch))

    def with_static_shapes(self, batch: Data) -> Data:
        given, batch = batch, as_input(batch, self.model.in_features, self.model.code_counts)
        if "batch_size" in batch and not self.pads_samples:
            return batch
        if not padding.is_whole_graph(batch):
            return padding.padded(batch, self.model.device, self.model.pools(batch))
        if self._whole is None or not self._whole[0].is_still(given):
            self._whole = Contents(given), padding.flagged(batch)
        return self._whole[1]

    @contextmanager
    def _in_place(self) -> Iterator[None]:
        """The compiled losses, and alpha as a tensor: a number would be fixed into the program."""
        attributes, alpha = vars(self.model), self.model.alpha
        attributes.update(self.compiled, alpha=self.alpha.fill_(alpha))
        try:
            yield
        finally:
            attributes["alpha"] = alpha
            for name in self.compiled:
                del attributes[name]

    def __reduce__(self) -> Any:
        """A copy of the model belongs to no run."""
        return type(None), ()
