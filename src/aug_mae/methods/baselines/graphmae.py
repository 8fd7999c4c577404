"""GraphMAE (Hou et al., 2022)."""

from typing import Any

from aug_mae.methods.aug_mae import AugMAE


class GraphMAE(AugMAE):
    """AUG-MAE with random masks and no regulariser."""

    def __init__(self, in_features: int, **kwargs: Any) -> None:
        super().__init__(in_features, adversarial=False, uniformity_weight=0.0, **kwargs)
        # A checkpoint hands these back to the constructor, which does not take the fixed two.
        for name in set(self.hparams) & {"adversarial", "uniformity_weight"}:
            del self.hparams[name]
