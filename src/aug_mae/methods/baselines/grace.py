"""GRACE (Zhu et al., 2020)."""

from typing import Any

from torch import Tensor, nn
from torch_geometric.data import Data

from aug_mae import losses
from aug_mae.errors import require_range
from aug_mae.methods.base import Method
from aug_mae.methods.baselines.views import TwoViews, ViewRates, two_layer_head


class GRACE(Method):
    """InfoNCE between two views of each node, against all other nodes of both views.

    Args:
        in_features: Width of the node features.
        drop_edge_rate: Share of edges dropped: one rate, or one for each view.
        drop_feature_rate: Share of feature columns zeroed, likewise.
        temperature: Temperature of the softmax.
    """

    def __init__(
        self,
        in_features: int,
        *,
        drop_edge_rate: ViewRates = 0.3,
        drop_feature_rate: ViewRates = 0.3,
        temperature: float = 0.4,
        **kwargs: Any,
    ) -> None:
        super().__init__(in_features, **kwargs)
        require_range("temperature", temperature, losses.MIN_NCE_TEMPERATURE)
        self.temperature = temperature
        self.views = TwoViews(drop_edge_rate, drop_feature_rate)
        width = self.out_features
        self.projector = two_layer_head(width, width, width, nn.ELU())

    def loss(self, batch: Data) -> Tensor:
        first, second = (
            self.projector(self.readout(self.encode(*view), batch)) for view in self.views(batch)
        )
        return losses.info_nce(first, second, self.temperature, within_views=True)
