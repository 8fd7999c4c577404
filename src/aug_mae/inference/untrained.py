"""The control for pretraining: the encoder with its starting weights."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import update_bn
from torch_geometric.data import Data

from aug_mae.data.base_module import BaseDataModule
from aug_mae.inference.embedding import embed_for_scoring, embed_graph
from aug_mae.methods import AugMAE, Method, projection
from aug_mae.nn.adapter import in_eval_mode
from aug_mae.seeding import seeded

SETTLING_BATCHES = 32


def weights_of(module: nn.Module) -> dict[str, Tensor]:
    return {name: value.to("cpu", copy=True) for name, value in module.state_dict().items()}


def untrained_embeddings(
    model: Method, data: BaseDataModule, start: dict[str, Tensor] | None = None
) -> np.ndarray:
    """With the encoder's weights `start`, or else its present ones. The model is left as it was.

    Running statistics follow the data at any learning rate, so they are no gain of training.
    The control gets them too.
    """
    # In place: the encoder may carry hooks that cannot be copied, such as a profiler's.
    before = weights_of(model)
    try:
        if start is not None:
            model.encoder.load_state_dict(start)
        with torch.no_grad(), in_eval_mode(model), seeded(data.seed, device=model.device):
            update_bn(_training_batches(data), _Rehearsal(model))
            if isinstance(model, AugMAE):
                projection.fit(model, _training_batches(data))
        return embed_for_scoring(model, data, embed_graph(model, data, data.graph)).numpy()
    finally:
        model.load_state_dict(before)


class _Rehearsal(nn.Module):
    def __init__(self, model: Method) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: Data) -> Tensor:
        return self.model.rehearse(batch)


def _training_batches(data: BaseDataModule) -> Iterable[Data]:
    """A collection is shuffled, since files are often sorted by class."""
    graph = data.pretraining_graph
    if graph.offsets is None:
        yield from islice(data.step_sized_batches(graph), SETTLING_BATCHES)
    else:
        order = np.random.default_rng(data.seed).permutation(graph.num_graphs)
        yield from islice(data.whole_batches(graph, order), SETTLING_BATCHES)
