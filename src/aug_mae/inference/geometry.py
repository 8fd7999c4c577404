"""The shape of a model's embeddings, and the health of its generator."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from aug_mae.arrays import sample_rows
from aug_mae.cutting import Cutter
from aug_mae.data.base_module import BaseDataModule
from aug_mae.evaluation import geometry
from aug_mae.graph import Graph
from aug_mae.inference.embedding import embeddings
from aug_mae.masking import Mask
from aug_mae.methods import AugMAE, Method
from aug_mae.ops.rows import to_dense
from aug_mae.seeding import seeded
from aug_mae.splits import TEST, UNLABELLED

_MASK_DRAWS = 2
_MAX_GRAPHS = 512
_MAX_DECODED_VALUES = 2**22


def measure(model: Method, data: BaseDataModule) -> dict[str, float]:
    z = embeddings(model, data)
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
            values |= {} if model.code_counts else _theorem(model, first)
            if model.generator is not None:
                values["mask/hardness"] = mask_hardness(model, [first, *batches])
    return values


def _sample_batches(data: BaseDataModule) -> Iterable[Data]:
    """Of a collection, graphs from all over it: files are often sorted by class."""
    graph = data.pretraining_graph
    if graph.level == "node":
        return [next(iter(data.step_sized_batches(graph, only_first=True)))]
    sample = np.random.default_rng(0).permutation(graph.num_graphs)[:_MAX_GRAPHS]
    return data.whole_batches(Cutter(graph).graphs(sample))


def positive_pairs(graph: Graph) -> dict[str, np.ndarray]:
    """Samples of neighbours, and of same-label pairs outside the test split."""
    pairs = {}
    if graph.level == "node":
        pairs["neighbor"] = graph.edge_index.numpy()[
            :, sample_rows(graph.num_edges, geometry.MAX_PAIRS)
        ]
    if graph.has_classes:
        labels = np.where(graph.split == TEST, UNLABELLED, graph.labels)
        pairs["label"] = geometry.same_label_pairs(labels)
    return pairs


def mask_hardness(model: AugMAE, batches: list[Data]) -> float:
    """The loss under the model's masks over that under random ones of the same size."""
    totals = torch.zeros(2, device=model.device)
    for batch in batches * _MASK_DRAWS:
        own = model.draw_mask(batch)[0]
        random = Mask(own.values[torch.randperm(batch.num_nodes, device=model.device)])
        for side, mask in enumerate((own, random)):
            totals[side] += model.reconstruction_loss(batch, mask, model.encode_masked(batch, mask))
    return float(totals[0] / totals[1]) if totals[1] > 0 else 1.0


def _theorem(model: AugMAE, batch: Data) -> dict[str, float]:
    """Two independent maskings, compared on the nodes that both hide."""
    masks = [model.draw_mask(batch)[0] for _ in range(2)]
    rows = Mask(masks[0].values * masks[1].values).hidden(among_first=batch.num_seeds)
    rows = rows[sample_rows(len(rows), _MAX_DECODED_VALUES // model.in_features + 1)]
    if not len(rows):
        return {}

    def rebuild(mask: Mask) -> Tensor:
        return model.decode(batch, mask, model.encode_masked(batch, mask), rows).to_dense()

    target = to_dense(batch.features[rows])
    sides = geometry.context_bound(rebuild(masks[0]), rebuild(masks[1]), target, model.sce_exponent)
    return {f"embed/{name}": value for name, value in sides.items()}
