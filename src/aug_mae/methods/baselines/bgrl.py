"""Bootstrapped Graph Latents (Thakoor et al., 2022)."""

import copy
import math
from collections.abc import Iterable
from typing import Any

from torch import Tensor, nn
from torch.optim import AdamW, Optimizer
from torch_geometric.data import Data

from aug_mae import losses
from aug_mae.errors import require_count, require_range
from aug_mae.methods.base import Method
from aug_mae.methods.baselines.views import TwoViews, ViewRates, move_towards, two_layer_head
from aug_mae.nn.adapter import run_network
from aug_mae.ops.dense import BatchNorm, PReLU


class BGRL(Method):
    """Predicts what a moving average of the encoder gives for the other view. Uses AdamW.

    Args:
        in_features: Width of the node features.
        drop_edge_rate: Share of edges dropped: one rate, or one for each view.
        drop_feature_rate: Share of feature columns zeroed, likewise.
        predictor_dim: Hidden width of the predictor.
        decay: Decay of the moving average at the start. It rises to 1 along a cosine.
    """

    def __init__(
        self,
        in_features: int,
        *,
        drop_edge_rate: ViewRates = 0.4,
        drop_feature_rate: ViewRates = 0.3,
        predictor_dim: int = 512,
        decay: float = 0.99,
        **kwargs: Any,
    ) -> None:
        super().__init__(in_features, **kwargs)
        require_count("predictor_dim", predictor_dim)
        require_range("decay", decay, 0, 1)
        self.decay = decay
        self.views = TwoViews(drop_edge_rate, drop_feature_rate)
        self.target = copy.deepcopy(self.encoder).requires_grad_(False)
        width = self.out_features
        self.predictor = two_layer_head(
            width, predictor_dim, width, BatchNorm(predictor_dim), PReLU()
        )

    def adam(self, parameters: Iterable[nn.Parameter], lr: float, weight_decay: float) -> Optimizer:
        return AdamW(parameters, lr, weight_decay=weight_decay, fused=True)

    def loss(self, batch: Data) -> Tensor:
        views = self.views(batch)
        predicted = [self.predictor(self.readout(self.encode(*view), batch)) for view in views]
        first, second = (self.readout(run_network(self.target, *view), batch) for view in views)
        return losses.cosine_distance(predicted[0], second) + losses.cosine_distance(
            predicted[1], first
        )

    def after_update(self) -> None:
        super().after_update()
        share = (1 - self.decay) * (1 + math.cos(math.pi * self.progress)) / 2
        move_towards(self.target, self.encoder, share)
