"""Embeddings in three lines, in scikit-learn's style."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from aug_mae import recipes
from aug_mae.callbacks.alpha import AlphaSchedule
from aug_mae.callbacks.inference import embed_graph, reconstruction_errors
from aug_mae.callbacks.progress import RunProgress
from aug_mae.checkpoint import KEY, read_checkpoint, write_checkpoint
from aug_mae.data.base_module import MemoryDataModule, Mode
from aug_mae.data.own.objects import from_object
from aug_mae.data.own.raw_graph import RawGraph
from aug_mae.data.own.schema import Schema, apply_schema, fit_schema
from aug_mae.errors import InputError, first_line, require_count, require_optional_counts
from aug_mae.memory import default_device
from aug_mae.methods import AugMAE
from aug_mae.methods.base import restore_method


class GraphEmbedder(BaseEstimator):
    """Learns embeddings with AUG-MAE, by the recipe that `aug-mae embed` uses.

    A graph is a PyG `Data`, a networkx graph, or a SciPy sparse adjacency. It gives a row for each
    node, in its own order. A list of graphs gives a row for each graph. Features are a `Data`'s
    `x`, a networkx graph's node attributes, or the `features` argument.

    Args:
        dim: Width of the embeddings, if not the recipe's.
        epochs: Length of the training, if not the recipe's.
        weight: Use edge weights: True, or the name of the edge attribute that holds them.
        directed: Pass messages only from source to target.
        structure: Add features built from the edges. By default only if there are no others.
        ignore: Node attributes of a networkx graph to leave out, such as its labels.
        mode: Train on the full graph, on sampled neighbourhoods, or on whichever fits memory.
        model_options: Options of `AugMAE` that replace the recipe's.
        device: Such as "cpu" or "cuda:1". By default a GPU if there is one.
        random_state: Seed of the training.
        verbose: Say what was understood, and show progress.

    Attributes:
        model_: The trained `AugMAE`.
        mode_: "full" or "sampled", as it was trained.
    """

    def __init__(
        self,
        dim: int | None = None,
        *,
        epochs: int | None = None,
        weight: str | bool | None = None,
        directed: bool = False,
        structure: bool | None = None,
        ignore: Sequence[str] = (),
        mode: Mode = "auto",
        model_options: dict[str, Any] | None = None,
        device: str | None = None,
        random_state: int = 0,
        verbose: bool = False,
    ) -> None:
        self.dim = dim
        self.epochs = epochs
        self.weight = weight
        self.directed = directed
        self.structure = structure
        self.ignore = ignore
        self.mode = mode
        self.model_options = model_options
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, graph: Any, y: Any = None, *, features: Any = None) -> Self:
        """Train on `graph`. `y` is there for scikit-learn's pipelines, and is never read."""
        self._fit(graph, y, features)
        return self

    def fit_transform(self, graph: Any, y: Any = None, *, features: Any = None) -> np.ndarray:
        data = self._fit(graph, y, features)
        return _in_given_order(embed_graph(self.model_, data, data.graph), data)

    def transform(self, graph: Any, *, features: Any = None) -> np.ndarray:
        """Embeddings of the graph that was fitted, a grown one, or a new one like it."""
        data = self._encode(graph, features)
        return _in_given_order(embed_graph(self.model_, data, data.graph), data)

    def reconstruction_error(self, graph: Any, *, features: Any = None) -> np.ndarray:
        """For each row of `transform`, how badly the neighbours predict the features: 0 to 2."""
        data = self._encode(graph, features)
        data.choose_mode(self.model_, self.model_.device)
        return _in_given_order(reconstruction_errors(self.model_, data), data)

    def save(self, path: str | Path) -> None:
        """Write a checkpoint, which `load` and `aug-mae embed --checkpoint` both read."""
        check_is_fitted(self)
        saved = {
            "state_dict": {name: value.cpu() for name, value in self.model_.state_dict().items()},
            "hyper_parameters": _plain(dict(self.model_.hparams)),
        }
        self.model_.on_save_checkpoint(saved)
        data = {"seed": self.random_state, "mode": self.mode_, "schema": self._schema.state()}
        saved[KEY] |= {"data": _plain(data), "estimator": _plain(self.get_params())}
        write_checkpoint(saved, Path(path).expanduser())

    @classmethod
    def load(cls, path: str | Path, device: str | None = None) -> Self:
        """Read what `save` or `aug-mae embed` wrote. No code in the file is run."""
        saved = read_checkpoint(Path(path).expanduser())
        data = saved[KEY]["data"]
        if not data.get("schema"):
            raise InputError(
                f"{path} was trained on a benchmark set, and has no encoding for other graphs. "
                "Load it with AugMAE.load_from_checkpoint."
            )
        schema = Schema.from_state(data["schema"])
        if not isinstance(model := restore_method(saved), AugMAE):
            name = type(model).__name__
            raise InputError(f"{path} holds {name}. Use it with aug-mae embed --checkpoint.")
        params = saved[KEY].get("estimator") or {
            "dim": model.encoder.out_features,
            "directed": schema.directed,
            "weight": schema.weight_unit is not None or None,
            "random_state": data["seed"],
        }
        embedder = cls(**params | {"device": device, "ignore": tuple(params.get("ignore", ()))})
        embedder.model_ = model.to(embedder._device())
        embedder.mode_, embedder._schema = data["mode"], schema
        return embedder

    def _fit(self, graph: Any, y: Any, features: Any) -> MemoryDataModule:
        require_optional_counts({"dim": self.dim, "epochs": self.epochs})
        require_count("random_state", self.random_state, 0)
        if features is None and len(getattr(y, "shape", ())) == 2 and hasattr(graph, "tocoo"):
            raise InputError("The second argument is for labels. Pass the matrix as features=.")
        device = self._device()
        with self._logging():
            raw = self._read(graph, features, self.ignore)
            schema = fit_schema(raw, bool(self.directed), self.structure)
            recipe = recipes.embedding_recipe(schema.is_collection, self.dim and int(self.dim))
            options = recipe["data"]["init_args"] | {"mode": self.mode, "seed": self.random_state}
            data = MemoryDataModule(apply_schema(schema, raw), **options)
            options = _plain(recipe["model"]["init_args"] | (self.model_options or {}))
            with torch.random.fork_rng([]):
                torch.default_generator.manual_seed(self.random_state)  # As the command line does.
                try:
                    model = AugMAE(data.num_features, **options)
                except TypeError as error:
                    raise InputError(f"model_options: {first_line(error)}") from error
            data.require_room_for(model.encoder.out_features)
            callbacks: list[Callback] = [AlphaSchedule(**recipe["alpha"])]
            with torch.inference_mode(False), torch.enable_grad():
                Trainer(
                    accelerator=device.type,
                    devices=1 if device.index is None else [device.index],
                    max_epochs=int(self.epochs or recipe["trainer"]["max_epochs"]),
                    callbacks=[*callbacks, RunProgress()] if self.verbose else callbacks,
                    plugins=[LightningEnvironment()],  # One process, also inside a cluster's job.
                    logger=False,
                    enable_checkpointing=False,
                    enable_model_summary=False,
                    enable_progress_bar=bool(self.verbose),
                    num_sanity_val_steps=0,
                ).fit(model, datamodule=data)
        model.trainer = None  # It holds the whole graph.
        self.model_, self._schema = model.to(device).eval(), schema
        self.mode_ = "sampled" if data.mode == "sampled" else "full"
        return data

    def _read(self, graph: Any, features: Any, ignore: Sequence[str]) -> RawGraph:
        return from_object(
            graph, features, self.weight, [ignore] if isinstance(ignore, str) else ignore
        )

    def _encode(self, graph: Any, features: Any) -> MemoryDataModule:
        check_is_fitted(self)
        with self._logging():
            # The schema names its columns, so those to ignore need not be there.
            encoded = apply_schema(self._schema, self._read(graph, features, ()))
        data = MemoryDataModule(encoded, mode="auto", seed=0)
        data.require_room_for(self.model_.encoder.out_features)
        return data

    def _device(self) -> torch.device:
        device = str(self.device or default_device())
        if device != "cpu" and not (device.startswith("cuda") and torch.cuda.is_available()):
            raise InputError(f"device {device!r} is not available. Use 'cpu', or 'cuda' on a GPU.")
        return torch.device(device)

    @contextmanager
    def _logging(self) -> Iterator[None]:
        """Silence Lightning and, if verbose, show our notes. Then put the settings back."""
        levels = dict.fromkeys(("lightning.pytorch", "lightning.fabric"), logging.ERROR)
        with ExitStack() as stack, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            if self.verbose:
                levels["aug_mae"] = logging.INFO
                if not (ours := logging.getLogger("aug_mae")).hasHandlers():
                    ours.addHandler(handler := logging.StreamHandler())
                    stack.callback(ours.removeHandler, handler)
            for name, level in levels.items():
                logger = logging.getLogger(name)
                stack.callback(logger.setLevel, logger.level)
                logger.setLevel(level)
            yield


def _in_given_order(rows: torch.Tensor, data: MemoryDataModule) -> np.ndarray:
    order = data.graph.output_order
    return rows.numpy() if order is None else rows.numpy()[order]


def _plain(value: Any) -> Any:
    """With NumPy's scalars, which a search over parameters hands out, as Python's."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [_plain(item) for item in value]
    if isinstance(value, torch.device):
        return str(value)
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value
