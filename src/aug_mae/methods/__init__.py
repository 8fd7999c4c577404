"""AUG-MAE and the methods that it is compared with, on one base."""

from aug_mae.methods.aug_mae import AugMAE
from aug_mae.methods.base import Method
from aug_mae.methods.bgrl import BGRL
from aug_mae.methods.cca_ssg import CCASSG
from aug_mae.methods.dgi import DGI
from aug_mae.methods.fine_tune import FineTune
from aug_mae.methods.gcc import GCC
from aug_mae.methods.grace import GRACE
from aug_mae.methods.graph2vec import Graph2vec
from aug_mae.methods.graphcl import GraphCL
from aug_mae.methods.graphmae import GraphMAE
from aug_mae.methods.infogcl import InfoGCL
from aug_mae.methods.infograph import InfoGraph
from aug_mae.methods.joao import JOAO
from aug_mae.methods.maskgae import MaskGAE
from aug_mae.methods.mvgrl import MVGRL
from aug_mae.methods.seegera import SeeGera

__all__ = [
    "BGRL",
    "CCASSG",
    "DGI",
    "GCC",
    "GRACE",
    "JOAO",
    "MVGRL",
    "AugMAE",
    "FineTune",
    "Graph2vec",
    "GraphCL",
    "GraphMAE",
    "InfoGCL",
    "InfoGraph",
    "MaskGAE",
    "Method",
    "SeeGera",
]
