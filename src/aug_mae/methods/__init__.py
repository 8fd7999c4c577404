"""AUG-MAE and the methods that it is compared with, on one base."""

from aug_mae.methods.aug_mae import AugMAE
from aug_mae.methods.base import Method
from aug_mae.methods.baselines.bgrl import BGRL
from aug_mae.methods.baselines.cca_ssg import CCASSG
from aug_mae.methods.baselines.dgi import DGI
from aug_mae.methods.baselines.gcc import GCC
from aug_mae.methods.baselines.grace import GRACE
from aug_mae.methods.baselines.graph2vec import Graph2vec
from aug_mae.methods.baselines.graphcl import GraphCL
from aug_mae.methods.baselines.graphmae import GraphMAE
from aug_mae.methods.baselines.graphmae2 import GraphMAE2
from aug_mae.methods.baselines.infogcl import InfoGCL
from aug_mae.methods.baselines.infograph import InfoGraph
from aug_mae.methods.baselines.joao import JOAO
from aug_mae.methods.baselines.maskgae import MaskGAE
from aug_mae.methods.baselines.mvgrl import MVGRL
from aug_mae.methods.baselines.seegera import SeeGera
from aug_mae.methods.fine_tune import FineTune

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
    "GraphMAE2",
    "InfoGCL",
    "InfoGraph",
    "MaskGAE",
    "Method",
    "SeeGera",
]
