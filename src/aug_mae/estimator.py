"""Embeddings in three lines, in scikit-learn's style."""

import copy
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from aug_mae import recipes
from aug_mae.checkpoint import KEY, read_checkpoint, write_checkpoint
from aug_mae.data.base_module import MemoryDataModule, Mode
from aug_mae.errors import InputError, require_count, require_optional_counts
from aug_mae.features.objects import from_object
from aug_mae.features.raw_graph import RawGraph
from aug_mae.features.schema import Schema, encode
from aug_mae.inference.embedding import default_device, embeddings, reconstruction_errors
from aug_mae.methods import AugMAE
from aug_mae.methods.base import model_checkpoint, restore_method
from aug_mae.run.config import configure
from aug_mae.run.resume import stored_options
from aug_mae.run.training import train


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
        structure: Add features built from the edges, as it does by default.
        ignore: Node attributes of a networkx graph to leave out, such as its labels.
        mode: Train on the full graph, on sampled neighbourhoods, or on whichever fits memory.
        model_options: Options of `AugMAE` that replace the recipe's.
        device: Such as "cpu" or "cuda:1". By default a GPU if there is one.
        random_state: Seed of the training.
        verbose: Say what was understood, and show progress.
        warm_start: A checkpoint to start from, with its model and its encoding of the features.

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
        warm_start: str | Path | None = None,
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
        self.warm_start = warm_start

    def fit(self, graph: Any, y: Any = None, *, features: Any = None) -> Self:
        """Train on `graph`. `y` is there for scikit-learn's pipelines, and is never read."""
        self._fit(graph, y, features)
        return self

    def fit_transform(self, graph: Any, y: Any = None, *, features: Any = None) -> np.ndarray:
        data = self._fit(graph, y, features)
        return _in_given_order(embeddings(self.model_, data), data)

    def transform(self, graph: Any, *, features: Any = None) -> np.ndarray:
        """Embeddings of the graph that was fitted, a grown one, or a new one like it."""
        data = self._encode(graph, features)
        return _in_given_order(embeddings(self.model_, data), data)

    def reconstruction_error(self, graph: Any, *, features: Any = None) -> np.ndarray:
        """For each row of `transform`, how badly the neighbours predict the features: 0 to 2."""
        data = self._encode(graph, features)
        data.choose_mode(self.model_, self.model_.device)
        return _in_given_order(reconstruction_errors(self.model_, data), data)

    def save(self, path: str | Path) -> None:
        """Write a checkpoint, which `load` and `aug-mae embed --checkpoint` both read."""
        check_is_fitted(self)
        data = {"seed": self.random_state, "mode": self.mode_, "schema": self._schema.state()}
        saved, options = model_checkpoint(self.model_, _plain(data)), self.get_params(deep=False)
        if self.model_options:  # As the model keeps them, with a name in place of a module.
            options["model_options"] = {k: self.model_.hparams[k] for k in self.model_options}
        saved[KEY]["estimator"] = _plain(options)
        write_checkpoint(saved, Path(path).expanduser())

    @classmethod
    def load(cls, path: str | Path, device: str | None = None, **modules: torch.nn.Module) -> Self:
        """Read what `save` or `aug-mae embed` wrote. No code in the file is run.

        So if `model_options` held a module of your own, pass one of the same shape by that name.
        """
        saved = read_checkpoint(Path(path).expanduser())
        data = saved[KEY]["data"]
        schema = _schema_of(saved, path)
        if not isinstance(model := restore_method(saved, **modules), AugMAE):
            name = type(model).__name__
            raise InputError(f"{path} holds {name}. Use it with aug-mae embed --checkpoint.")
        params = saved[KEY].get("estimator") or {
            "dim": model.out_features,
            "directed": schema.directed,
            "weight": schema.weight_unit is not None or None,
            "random_state": data["seed"],
        }
        if modules:
            params["model_options"] = (params.get("model_options") or {}) | modules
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
            recipe = recipes.embedding_recipe(raw.offsets is not None, self.dim and int(self.dim))
            schema = None
            if self.warm_start is not None:
                start = Path(self.warm_start).expanduser()
                schema = _schema_of(read_checkpoint(start), start)
                recipe |= stored_options(start, ("model",)) | {"warm_start": str(start)}
            options = recipe.pop("data")["init_args"]
            reading = {"directed": bool(self.directed), "structure": self.structure}
            encoded, schema = encode(raw, schema, enrich=options.pop("enrich"), **reading)  # type: ignore[arg-type]
            data = MemoryDataModule(
                encoded, schema, **options | {"mode": self.mode, "seed": self.random_state}
            )
            config = configure(recipe, self._settings(device))
            if unknown := set(self.model_options or {}) - set(config.model.init_args.keys()):
                raise InputError(
                    f"`model_options` has {min(unknown)!r}, which AugMAE does not take."
                )
            for name, value in _plain(self.model_options or {}).items():
                # A module is copied, since fitting must leave the estimator's arguments alone.
                config.model.init_args[name] = copy.deepcopy(value)
            model = train(config, data, record=False).model
        model.trainer = None  # It holds the whole graph.
        self.model_, self._schema = model.eval(), schema
        self.mode_ = "full" if data.mode == "auto" else data.mode
        return data

    def _settings(self, device: torch.device) -> dict[str, Any]:
        trainer = {
            "accelerator": device.type,
            "devices": 1 if device.index is None else [device.index],
            "enable_progress_bar": bool(self.verbose),
        }
        trainer |= {} if self.epochs is None else {"max_epochs": int(self.epochs)}
        return {
            "seed_everything": int(self.random_state),
            "trainer": trainer,
            "geometry": {"every_n_epochs": 0},
        }

    def _read(self, graph: Any, features: Any, ignore: Sequence[str]) -> RawGraph:
        return from_object(
            graph, features, self.weight, [ignore] if isinstance(ignore, str) else ignore
        )

    def _encode(self, graph: Any, features: Any) -> MemoryDataModule:
        check_is_fitted(self)
        with self._logging():
            # The schema names its columns, so those to ignore need not be there.
            encoded = encode(self._read(graph, features, ()), self._schema)[0]
        data = MemoryDataModule(encoded, mode="auto", seed=0)
        data.require_room_for(self.model_.out_features)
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


def _schema_of(saved: dict[str, Any], path: str | Path) -> Schema:
    if not saved[KEY]["data"].get("schema"):
        raise InputError(
            f"{path} was trained on a benchmark set, and has no encoding for other graphs. "
            "Load it with AugMAE.load_from_checkpoint."
        )
    return Schema.from_state(saved[KEY]["data"]["schema"])


def _in_given_order(rows: torch.Tensor, data: MemoryDataModule) -> np.ndarray:
    order = data.graph.output_order
    return rows.numpy() if order is None else rows.numpy()[order]


def _plain(value: Any) -> Any:
    """With NumPy's scalars, which a search over parameters hands out, as Python's."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [_plain(item) for item in value]
    if isinstance(value, torch.device | Path):
        return str(value)
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value
