"""Capturing a whole step, with both of its updates, as a CUDA graph that needs no Python to repeat.

A replay that missed some work would look like a speed-up, so each is first compared with the step.
"""

import copy
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch_geometric.data import Data

from aug_mae import compat
from aug_mae.errors import AugMAEError, InputError
from aug_mae.methods.learner import is_overridden
from aug_mae.seeding import RandomState

if TYPE_CHECKING:
    from aug_mae.methods.aug_mae import AugMAE

Records = list[dict[str, Tensor]]

MAX_CAPTURES = 16  # Each keeps a step's memory. Batches of further sizes take the plain step.
# A GPU's sums differ from run to run, and Adam turns a gradient of pure noise into a full step.
CHANGE_TOLERANCE = 0.1
LOSS_TOLERANCE = 1e-3


class CudaGraphs:
    """All that needs a GPU."""

    def __init__(self, device: torch.device) -> None:
        if device.type != "cuda":
            raise InputError("`replay` needs a GPU. Turn it off.")
        self.stream = torch.cuda.Stream(device)

    def rehearse(self, work: Callable[[], Records]) -> Records:
        """On the capture's stream, where libraries then have their workspaces ready."""
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            records = work()
        torch.cuda.current_stream().wait_stream(self.stream)
        return records

    def capture(self, work: Callable[[], Records]) -> tuple[Callable[[], None], Records]:
        """What repeats the work, and the tensors into which it writes its results."""
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self.stream):
            records = work()
        return graph.replay, records


@dataclass(eq=False)
class _Capture:
    """`graph` keeps alive what the replay reads of a whole graph."""

    inputs: Data
    graph: Data | None
    repeat: Callable[[], None]
    records: Records


class Replay:
    """The first batch of each shape takes the plain step, and the second is captured."""

    def __init__(self, model: "AugMAE") -> None:
        if model.trainer.world_size > 1 or model.make_optimizer or model.make_scheduler:
            raise InputError("`replay` works on one device, with the built-in Adam. Turn it off.")
        if is_overridden(model, "descend", "configure_optimizers", "adam"):
            raise InputError("`replay` cannot repeat a subclass's own updates. Turn it off.")
        self.model, self.graphs = model, CudaGraphs(model.device)
        self.optimizers = model.trainer.optimizers
        groups = sum(len(optimizer.param_groups) for optimizer in self.optimizers)
        self.rates = [model.token.new_zeros(()) for _ in range(groups)]
        self.captures: dict[Hashable, _Capture] = {}
        self._seen: set[Hashable] = set()

    def __call__(self, batch: Data) -> Tensor:
        model, key = self.model, self._key(batch)
        if key in self._seen and key not in self.captures and len(self.captures) < MAX_CAPTURES:
            self.captures[key] = self._capture(batch)
        self._seen.add(key)
        with self._replaying():
            if (capture := self.captures.get(key)) is None:
                records = self._step(model.prepare(batch))
            else:
                for name, value in batch if capture.graph is None else ():
                    if torch.is_tensor(value):
                        capture.inputs[name].copy_(value)
                capture.repeat()
                records = capture.records
        model.after_update()
        compat.count_update(model.trainer)
        for values in records:
            model.record(values)
        return records[-1]["train/loss"].clone()

    def _key(self, batch: Data) -> Hashable:
        """All that a capture fixes: the shapes, and the options that a callback may change."""
        shapes = [(name, getattr(value, "shape", value)) for name, value in batch]
        numbers = [v for k, v in vars(self.model).items() if isinstance(v, float) and k[0] != "_"]
        trained = [parameter.requires_grad for parameter in self.model.parameters()]
        return *(shapes if "is_padded" in batch else [id(batch)]), *numbers, *trained

    def _step(self, graph: Data) -> Records:
        with self.model.training_log.diverted() as records:
            self.model.step(graph)
        return records

    @contextmanager
    def _replaying(self, is_captured: bool = False) -> Iterator[None]:
        """Adam reads its rates from tensors, which follow the schedule."""
        groups = [group for optimizer in self.optimizers for group in optimizer.param_groups]
        plain = [{name: group[name] for name in ("lr", "capturable")} for group in groups]
        for group, rate in zip(groups, self.rates, strict=True):
            group.update(lr=rate.fill_(group["lr"]), capturable=is_captured)
        self.model.is_replaying = True
        try:
            yield
        finally:
            self.model.is_replaying = False
            for group, options in zip(groups, plain, strict=True):
                group.update(options)

    def _capture(self, batch: Data) -> _Capture:
        """Leaves the weights, the optimisers and the random numbers as they were."""
        graph = None if "is_padded" in batch else self.model.prepare(batch)
        inputs = batch.clone() if graph is None else batch

        def work() -> Records:  # `prepare` would know the same object, and skip its work.
            return self._step(self.model.prepare(copy.copy(inputs)) if graph is None else graph)

        state = _State(self.model)
        with self._replaying():
            expected = self.graphs.rehearse(work)
        changes = state.undo()
        with self._replaying(is_captured=True):
            repeat, records = self.graphs.capture(work)
        state.undo()
        repeat()
        losses = [torch.stack([v for own in r for v in own.values()]) for r in (expected, records)]
        is_same = torch.allclose(
            losses[0], losses[1], rtol=LOSS_TOLERANCE, atol=1e-6, equal_nan=True
        )
        for change, replayed in zip(changes, state.undo(), strict=True):
            is_same &= not (replayed - change).norm() > CHANGE_TOLERANCE * change.norm()
        if not is_same:
            raise AugMAEError(
                "The replay gave other results than the plain step. Turn off `replay`."
            )
        return _Capture(inputs, graph, repeat, records)


class _State:
    """All that a step changes, in groups that are compared each by itself."""

    def __init__(self, model: "AugMAE") -> None:
        groups = [[buffer] for buffer in model.buffers()]
        for optimizer in model.trainer.optimizers:
            groups.append([parameter.detach() for parameter in optimizer.state])
            names = ("exp_avg", "exp_avg_sq", "step")
            groups += [[own[name] for own in optimizer.state.values()] for name in names]
        self.groups = [[(live, live.clone()) for live in group] for group in groups if group]
        self.random = RandomState(model.device)

    def undo(self) -> list[Tensor]:
        """Returns the change in each group."""
        changes = []
        for group in self.groups:
            changes.append(torch.cat([(live - old).flatten().float() for live, old in group]))
            for live, old in group:
                live.copy_(old)
        self.random.restore()
        return changes
