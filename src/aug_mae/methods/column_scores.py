"""A score for several columns of labels with gaps, as a torchmetrics `Metric`."""

import torch
from sklearn.metrics import r2_score, roc_auc_score
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from aug_mae.splits import is_known


class MeanOverColumns(Metric):
    """Of `r2` or `roc_auc`. A column whose known labels are all alike has neither."""

    outputs: list[Tensor]
    labels: list[Tensor]

    def __init__(self, name: str) -> None:
        super().__init__()
        self.score = r2_score if name == "r2" else roc_auc_score
        self.add_state("outputs", [], dist_reduce_fx="cat")
        self.add_state("labels", [], dist_reduce_fx="cat")

    def update(self, outputs: Tensor, labels: Tensor) -> None:
        self.outputs.append(outputs)
        self.labels.append(labels)

    def compute(self) -> Tensor:
        outputs, labels = (dim_zero_cat(own).cpu().numpy().T for own in (self.outputs, self.labels))
        found = [
            self.score(truth[known], own[known])
            for own, truth, known in zip(outputs, labels, is_known(labels), strict=True)
            if len(set(truth[known])) > 1
        ]
        return torch.tensor(found or [0.0], device=self.device).mean()
