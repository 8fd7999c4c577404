"""AUG-MAE and the methods that it is compared with, on one base."""

from aug_mae.methods.aug_mae import AugMAE
from aug_mae.methods.base import Method
from aug_mae.methods.bgrl import BGRL
from aug_mae.methods.cca_ssg import CCASSG
from aug_mae.methods.dgi import DGI
from aug_mae.methods.fine_tune import FineTune
from aug_mae.methods.grace import GRACE
from aug_mae.methods.graphcl import GraphCL
from aug_mae.methods.graphmae import GraphMAE
from aug_mae.methods.infograph import InfoGraph
from aug_mae.methods.maskgae import MaskGAE

__all__ = [
    "BGRL",
    "CCASSG",
    "DGI",
    "GRACE",
    "AugMAE",
    "FineTune",
    "GraphCL",
    "GraphMAE",
    "InfoGraph",
    "MaskGAE",
    "Method",
]
