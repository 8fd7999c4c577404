"""Another signal for hard masks: each node's own recent error, in place of a learned generator."""

import torch
from torch import Tensor
from torch_geometric.data import Data

from aug_mae import AugMAE
from aug_mae.masking import Mask, blend, sample_mask


class ErrorMasks(AugMAE):
    """Hides a node the more often, the higher its error ranks under a fresh random mask."""

    def draw_mask(self, graph: Data) -> tuple[Mask, Tensor]:
        trial = sample_mask(self.token.new_full((graph.num_nodes,), self.mask_rate))
        nodes = torch.arange(graph.num_nodes, device=self.device)
        errors = self.errors(graph, trial, self.encode_masked(graph, trial), nodes)
        errors = torch.where(trial.is_visible, errors[~trial.is_visible].median(), errors)
        ranks = (errors.argsort().argsort() + 0.5) / len(errors)
        hardness = (2 * self.mask_rate * ranks).clamp(max=1)
        return sample_mask(blend(self.mask_rate, hardness, self.progress)), hardness
