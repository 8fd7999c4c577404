"""Watching the shape of the embeddings and the health of the generator."""

import logging
from collections.abc import Iterable

import numpy as np
import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor
from torch_geometric.data import Data

from aug_mae.callbacks.inference import embed_graph, is_due, model_and_data, on_rank_zero
from aug_mae.data.base_module import BaseDataModule
from aug_mae.data.graph import TEST, UNLABELLED, Graph
from aug_mae.errors import require_count
from aug_mae.evaluation import geometry
from aug_mae.masking import Mask
from aug_mae.methods import AugMAE, Method
from aug_mae.nn.features import to_dense
from aug_mae.nn.graph import PreparedBatch
from aug_mae.seeding import seeded

log = logging.getLogger(__name__)

DEFAULT_MEASUREMENTS = 10
COLLAPSED_UNIFORMITY, COLLAPSED_RANK = -0.01, 1.5
_MASK_DRAWS, _MAX_GRAPHS = 2, 512
_MAX_DECODED_VALUES = 2**22


class GeometryMonitor(Callback):
    """Logs alignment, uniformity, effective rank, the theorem's two sides and mask hardness.

    Warns once if the embeddings have collapsed. `values` holds the latest measurements.

    Args:
        every_n_epochs: How often to measure, besides the last epoch. By default ten times a run,
            but at least ten epochs apart, and when sampling at the end only. 0 never measures.
    """

    def __init__(self, every_n_epochs: int | None = None) -> None:
        require_count("geometry.every_n_epochs", every_n_epochs or 0, 0)
        self.every_n_epochs = every_n_epochs
        self.values: dict[str, float] = {}
        self._has_warned = False

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        model, data = model_and_data(trainer)
        epochs, interval = trainer.max_epochs or 0, self.every_n_epochs
        if interval is None:
            interval = epochs if data.mode == "sampled" else max(10, epochs // DEFAULT_MEASUREMENTS)
        if interval and (is_due(trainer, interval) or is_due(trainer, epochs)):
            self.values = on_rank_zero(trainer, lambda: measure(model, data))
            pl_module.log_dict(self.values, sync_dist=True)
            self._warn_of_collapse(trainer, data)

    def state_dict(self) -> dict[str, dict[str, float]]:
        return {"values": self.values}

    def load_state_dict(self, state_dict: dict[str, dict[str, float]]) -> None:
        self.values = state_dict["values"]

    def _warn_of_collapse(self, trainer: Trainer, data: BaseDataModule) -> None:
        uniformity, rank = self.values["embed/uniformity"], self.values["embed/effective_rank"]
        collapsed = uniformity > COLLAPSED_UNIFORMITY or rank < COLLAPSED_RANK
        if collapsed and not self._has_warned and data.graph.num_examples > 2:
            self._has_warned = True
            log.warning(
                "After epoch %d the embeddings have nearly collapsed (uniformity %.3f, effective "
                "rank %.1f). If that lasts, lower model.lr or raise model.uniformity_weight.",
                trainer.current_epoch + 1,
                uniformity,
                rank,
            )


def measure(model: Method, data: BaseDataModule) -> dict[str, float]:
    z = embed_graph(model, data, data.graph)
    values = {
        "embed/uniformity": geometry.uniformity(z),
        "embed/effective_rank": geometry.effective_rank(z),
    }
    for name, pairs in positive_pairs(data.graph).items():
        if pairs.size:
            values[f"embed/{name}_alignment"] = geometry.alignment(z, pairs)
    if isinstance(model, AugMAE):
        with model.evaluating(), seeded(0, device=model.device):
            batches = map(model.prepare, _sample_batches(data))
            first = next(batches)
            values |= _theorem(model, first)
            if model.generator is not None:
                values["mask/hardness"] = mask_hardness(model, [first, *batches])
    return values


def _sample_batches(data: BaseDataModule) -> Iterable[Data]:
    """Of a collection, graphs from all over it: files are often sorted by class."""
    graph = data.pretraining_graph
    if graph.level == "node":
        return [next(iter(data.step_sized_batches(graph)))]
    sample = np.random.default_rng(0).permutation(graph.num_graphs)[:_MAX_GRAPHS]
    return data.whole_batches(graph.take_graphs(sample))


def positive_pairs(graph: Graph) -> dict[str, np.ndarray]:
    """Samples of neighbours, and of same-label pairs outside the test split."""
    pairs = {}
    if graph.level == "node":
        entries = geometry.sample_rows(graph.adjacency.nnz, geometry.MAX_PAIRS)
        targets = np.searchsorted(graph.adjacency.indptr, entries, side="right") - 1
        pairs["neighbor"] = np.stack([graph.adjacency.indices[entries], targets])
    if graph.labels is not None and graph.labels.ndim == 1:
        labels = np.where(graph.split == TEST, UNLABELLED, graph.labels)
        pairs["label"] = geometry.same_label_pairs(labels)
    return pairs


def mask_hardness(model: AugMAE, batches: list[PreparedBatch]) -> float:
    """The loss under the model's masks over that under random ones of the same size."""
    totals = torch.zeros(2, device=model.device)
    for batch in batches * _MASK_DRAWS:
        own = model.draw_mask(batch)[0]
        random = Mask(own.values[torch.randperm(batch.num_nodes, device=model.device)])
        for side, mask in enumerate((own, random)):
            totals[side] += model.reconstruction_loss(batch, mask, model.encode_masked(batch, mask))
    return float(totals[0] / totals[1]) if totals[1] > 0 else 1.0


def _theorem(model: AugMAE, batch: PreparedBatch) -> dict[str, float]:
    """Two independent maskings, compared on the nodes that both hide."""
    masks = [model.draw_mask(batch)[0] for _ in range(2)]
    rows = Mask(masks[0].values * masks[1].values).hidden(among_first=batch.num_seeds)
    rows = rows[geometry.sample_rows(len(rows), _MAX_DECODED_VALUES // model.in_features + 1)]
    if not len(rows):
        return {}

    def rebuild(mask: Mask) -> Tensor:
        return model.decode(batch, mask, model.encode_masked(batch, mask), rows).to_dense()

    target = to_dense(batch.features[rows])
    sides = geometry.context_bound(rebuild(masks[0]), rebuild(masks[1]), target, model.sce_exponent)
    return {f"embed/{name}": value for name, value in sides.items()}
