"""The node protocol: a linear layer on frozen embeddings, trained with Adam."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.classification import MulticlassAccuracy, MultilabelF1Score

from aug_mae.ops.rows import Linear, Rows
from aug_mae.seeding import seeded

BLOCK_ROWS = 2**16


@dataclass(frozen=True)
class ProbeSettings:
    lr: float = 0.01
    weight_decay: float = 1e-4
    epochs: int = 300


def metric_name(labels: Tensor) -> str:
    return "accuracy" if labels.ndim == 1 else "micro_f1"


def linear_probe(
    z: Rows,
    labels: Tensor,
    train: Sequence[Tensor],
    val: Tensor,
    test: Tensor | None,
    settings: ProbeSettings,
    *,
    seed: int = 0,
    device: torch.device | None = None,
) -> dict[str, float]:
    """Scores at the best validation epoch (the latest, on ties), and the last epoch's test score.

    `train` holds the rows of each step of an epoch: one entry for full-batch training. Rows go
    through in blocks whose gradients add up, so no table of all their logits is ever held.
    """
    device = device if device is not None and isinstance(z, Tensor) else torch.device("cpu")
    width = z.shape[1] if isinstance(z, Tensor) else z.pattern.width
    classes = int(labels.max()) + 1 if labels.ndim == 1 else labels.shape[1]

    def block(rows: Tensor) -> tuple[Rows, Tensor]:
        x = z[rows]
        return x.to(device) if isinstance(x, Tensor) else x, labels[rows].to(device)

    metric: Metric = (
        MulticlassAccuracy(classes, average="micro", validate_args=False, sync_on_compute=False)
        if labels.ndim == 1
        else MultilabelF1Score(classes, average="micro", validate_args=False, sync_on_compute=False)
    ).to(device)

    @torch.no_grad()
    def score(layer: Linear, blocks: "Sequence[tuple[Rows, Tensor]] | map") -> float:
        metric.reset()
        for x, y in blocks:
            metric.update(layer(x).argmax(1) if y.ndim == 1 else (layer(x) > 0).long(), y)
        return float(metric.compute())

    # Lightning's validation and test loops run with gradients off.
    with torch.inference_mode(False), torch.enable_grad(), seeded(seed):
        steps = [[block(part) for part in rows.split(BLOCK_ROWS)] for rows in train]
        val_blocks = [block(part) for part in val.split(BLOCK_ROWS)]
        layer = Linear(width, classes).to(device)
        optimizer = torch.optim.Adam(
            layer.parameters(), settings.lr, weight_decay=settings.weight_decay, fused=True
        )
        best_score, best_layer = -1.0, layer
        for _ in range(settings.epochs):
            for rows, blocks in zip(train, steps, strict=True):
                for x, y in blocks:
                    (_loss(layer(x), y) * len(y) / len(rows)).backward()
                optimizer.step()
                optimizer.zero_grad()
            if (val_score := score(layer, val_blocks)) >= best_score:
                best_score, best_layer = val_score, copy.deepcopy(layer)

        name = metric_name(labels)
        scores = {f"val/{name}": best_score}
        if test is not None:
            scores[f"test/{name}"] = score(best_layer, map(block, test.split(BLOCK_ROWS)))
            scores[f"test/{name}_last_epoch"] = score(layer, map(block, test.split(BLOCK_ROWS)))
        return scores


def _loss(logits: Tensor, labels: Tensor) -> Tensor:
    if labels.ndim == 1:
        return F.cross_entropy(logits, labels)
    return F.binary_cross_entropy_with_logits(logits, labels.to(logits.dtype))
