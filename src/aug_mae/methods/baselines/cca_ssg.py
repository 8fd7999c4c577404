"""CCA-SSG (Zhang et al., 2021)."""

from typing import Any

from torch import Tensor
from torch_geometric.data import Data

from aug_mae import losses
from aug_mae.errors import require_range
from aug_mae.methods.base import Method
from aug_mae.methods.baselines.views import TwoViews, ViewRates


class CCASSG(Method):
    """Two views' embeddings correlate dimension by dimension, and the dimensions do not.

    Args:
        in_features: Width of the node features.
        drop_edge_rate: Share of edges dropped: one rate, or one for each view.
        drop_feature_rate: Share of feature columns zeroed, likewise.
        decorrelation_weight: Weight of the term that keeps the dimensions apart.
    """

    def __init__(
        self,
        in_features: int,
        *,
        drop_edge_rate: ViewRates = 0.4,
        drop_feature_rate: ViewRates = 0.1,
        decorrelation_weight: float = 1e-3,
        **kwargs: Any,
    ) -> None:
        super().__init__(in_features, **kwargs)
        require_range("decorrelation_weight", decorrelation_weight, 0)
        self.decorrelation_weight = decorrelation_weight
        self.views = TwoViews(drop_edge_rate, drop_feature_rate)

    def loss(self, batch: Data) -> Tensor:
        first, second = (self.readout(self.encode(*view), batch) for view in self.views(batch))
        return losses.canonical_correlation(first, second, self.decorrelation_weight)
