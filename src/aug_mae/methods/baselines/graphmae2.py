"""GraphMAE2 (Hou et al., 2023)."""

import copy
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from aug_mae import losses
from aug_mae.errors import require_count, require_range
from aug_mae.masking import Mask
from aug_mae.methods.baselines.graphmae import GraphMAE
from aug_mae.methods.baselines.views import move_towards, two_layer_head
from aug_mae.nn.adapter import run_network
from aug_mae.ops.dense import PReLU


class GraphMAE2(GraphMAE):
    """Decodes under several random re-maskings, and predicts a moving average's clean codes.

    Args:
        in_features: Width of the node features.
        remask_rate: Share of all codes that the decoder does not see.
        num_remaskings: How many such masks a step draws.
        latent_weight: Weight of the latent prediction.
        projector_dim: Hidden width of the projector.
        decay: Decay of the moving average.
    """

    def __init__(
        self,
        in_features: int,
        *,
        remask_rate: float = 0.5,
        num_remaskings: int = 3,
        latent_weight: float = 0.1,
        projector_dim: int = 256,
        decay: float = 0.996,
        **kwargs: Any,
    ) -> None:
        super().__init__(in_features, **kwargs)
        require_range("remask_rate", remask_rate, 0, 1)
        require_count("num_remaskings", num_remaskings)
        require_range("latent_weight", latent_weight, 0)
        require_count("projector_dim", projector_dim)
        require_range("decay", decay, 0, 1)
        self.remask_rate, self.num_remaskings = remask_rate, num_remaskings
        self.latent_weight, self.decay, width = latent_weight, decay, self.out_features
        self.projector = two_layer_head(width, projector_dim, width, PReLU())
        self.predictor = torch.nn.Sequential(PReLU(), torch.nn.Linear(width, width))
        self.teacher = copy.deepcopy(self.encoder).requires_grad_(False)
        self.teacher_projector = copy.deepcopy(self.projector).requires_grad_(False)

    def loss(self, batch: Data) -> Tensor:
        mask = self.draw_mask(batch)[0]
        z = self.encode_masked(batch, mask)
        target = self.teacher_projector(run_network(self.teacher, batch.features, batch.adjacency))
        seeds = slice(batch.num_seeds)
        latent = losses.cosine_distance(self.predictor(self.projector(z[seeds])), target[seeds])
        reconstruction = self.reconstruction_loss(batch, mask, z)
        self.record({"train/reconstruction": reconstruction, "train/latent": latent})
        return reconstruction + self.latent_weight * latent

    def reconstruction_loss(self, graph: Data, mask: Mask, z: Tensor) -> Tensor:
        one_view = super().reconstruction_loss
        return torch.stack([one_view(graph, mask, z) for _ in range(self.num_remaskings)]).mean()

    def decode(self, graph: Data, mask: Mask, z: Tensor, rows: Tensor) -> Any:
        if self.training:
            mask = Mask((torch.rand_like(mask.values) < self.remask_rate).to(z.dtype))
        return super().decode(graph, mask, z, rows)

    def after_update(self) -> None:
        super().after_update()
        move_towards(self.teacher, self.encoder, 1 - self.decay)
        move_towards(self.teacher_projector, self.projector, 1 - self.decay)
