"""Self-supervised graph embeddings by AUG-MAE.

The names below are the public interface. They load on first use, because importing torch,
Lightning and PyG takes seconds and `aug-mae --help` needs none of them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aug_mae.callbacks.alpha import AlphaSchedule
    from aug_mae.callbacks.geometry import GeometryMonitor
    from aug_mae.callbacks.probe import LinearProbe
    from aug_mae.data.file_module import FileDataModule
    from aug_mae.data.modules import GraphDataModule, NodeDataModule
    from aug_mae.data.molecule_module import MoleculeDataModule
    from aug_mae.errors import AugMAEError
    from aug_mae.estimator import GraphEmbedder
    from aug_mae.methods.aug_mae import AugMAE
    from aug_mae.methods.fine_tune import FineTune
    from aug_mae.predictor import GraphPredictor

__version__ = "0.2.0"

__all__ = [
    "AlphaSchedule",
    "AugMAE",
    "AugMAEError",
    "FileDataModule",
    "FineTune",
    "GeometryMonitor",
    "GraphDataModule",
    "GraphEmbedder",
    "GraphPredictor",
    "LinearProbe",
    "MoleculeDataModule",
    "NodeDataModule",
]

_HOMES = {
    "AlphaSchedule": "callbacks.alpha",
    "AugMAE": "methods.aug_mae",
    "AugMAEError": "errors",
    "FileDataModule": "data.file_module",
    "FineTune": "methods.fine_tune",
    "GeometryMonitor": "callbacks.geometry",
    "GraphDataModule": "data.modules",
    "GraphEmbedder": "estimator",
    "GraphPredictor": "predictor",
    "LinearProbe": "callbacks.probe",
    "MoleculeDataModule": "data.molecule_module",
    "NodeDataModule": "data.modules",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
