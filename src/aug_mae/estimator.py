"""Embeddings in three lines, in scikit-learn's style."""

import copy
import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import KW_ONLY, asdict, dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import torch
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, check_random_state

from aug_mae import devices, recipes
from aug_mae.answers.tables import find_rows
from aug_mae.data.base_module import MemoryDataModule, Mode
from aug_mae.data.file_module import REMEMBERED_ROLES
from aug_mae.errors import (
    InputError,
    OtherInputs,
    require_choice,
    require_count,
    require_optional_counts,
)
from aug_mae.features.encoding import encode
from aug_mae.features.schema import Schema
from aug_mae.graph import Graph
from aug_mae.inference import groups, pairs
from aug_mae.inference.anomalies import anomaly_scores
from aug_mae.inference.embedding import default_device, embeddings, warn_if_collapsed
from aug_mae.inference.stored_answers import Answers
from aug_mae.ingest.objects import from_object, require_roles_in_use
from aug_mae.ingest.raw_graph import RawGraph
from aug_mae.ingest.roles import Roles
from aug_mae.ingest.twins import twins_in_matrix, twins_of_y
from aug_mae.io.frames import is_frame
from aug_mae.io.reading import Reading
from aug_mae.io.table import listed
from aug_mae.methods import AugMAE
from aug_mae.methods.restoring import model_checkpoint, restore_method
from aug_mae.options import (
    CellOptions,
    ColumnOptions,
    EncodingOptions,
    documents,
    names_of,
    values_in,
)
from aug_mae.run.config import configure
from aug_mae.run.resume import require_stored_width, stored_options
from aug_mae.run.training import train
from aug_mae.storage.checkpoint import KEY, read_checkpoint, write_checkpoint
from aug_mae.storage.plain import require_fields

log = logging.getLogger(__name__)


@documents(ColumnOptions, CellOptions, EncodingOptions)
@dataclass(eq=False, repr=False)
class GraphEmbedder(BaseEstimator, ColumnOptions, CellOptions, EncodingOptions):
    """Learns embeddings with AUG-MAE, by the recipe that `aug-mae embed` uses.

    A graph is a DataFrame of edges, a PyG `Data` or `HeteroData`, a networkx graph, or a SciPy
    or pandas adjacency. It gives a row for each node, in its order. A list of graphs gives a row
    for each graph. Features are a `Data`'s `x`, a networkx graph's node attributes, or the
    `features` argument: a matrix, a DataFrame of nodes, or a list of them with one for each kind.
    DataFrames are read as `aug-mae embed` reads files, and the options that name columns are its.

    Attributes:
        ids_: For each row of the fitted graph's embeddings, whose it is.
        types_: Each such row's kind, or None if there is only one.
        blocks_: The blocks of the model's input, each with its name, columns, weight and route.
        model_: The trained `AugMAE`.
        mode_: The mode in which it was trained.

    Args:
        dim: Width of the embeddings, if not the recipe's.
        epochs: Length of the training, if not the recipe's.
        mode: "full", "sampled", "clusters", or "auto" for clusters only if the graph is large.
        model_options: Options of `AugMAE` that replace the recipe's.
        device: Such as "cpu" or "cuda:1". By default a GPU if there is one.
        random_state: Seed of the training, a NumPy generator to draw one from, or None.
        verbose: Say what was understood, and show progress.
        warm_start: A checkpoint to start from, with its model and its encoding of the features.
        weight: Use edge weights: True, or the name of the edge attribute that holds them.
        edge_features: Columns or attributes of the edges, such as a relation or `edge_type`.
            A matrix's entries are its "weight".
    """

    dim: int | None = None
    _: KW_ONLY
    epochs: int | None = None
    mode: Mode = "auto"
    model_options: dict[str, Any] | None = None
    device: str | None = None
    random_state: int | np.random.RandomState | np.random.Generator | None = 0
    verbose: bool = False
    warm_start: str | Path | None = None
    weight: str | bool | None = None

    _fitted: MemoryDataModule | None = field(default=None, init=False)
    _links: pairs.Links | None = field(default=None, init=False)

    @property
    def blocks_(self) -> pd.DataFrame:
        check_is_fitted(self)
        if self._schema.layout is None:
            raise AttributeError("This model reads its columns as they are, so it has no blocks_.")
        return self._schema.layout.table()

    def fit(self, graph: Any, y: Any = None, *, features: Any = None) -> Self:
        """Train on `graph`. `y` teaches nothing, and a column that equals it is left out."""
        self._fit(graph, y, features)
        return self

    def fit_transform(self, graph: Any, y: Any = None, *, features: Any = None) -> Any:
        return self._embed(self._fit(graph, y, features))

    def transform(self, graph: Any, *, features: Any = None) -> Any:
        """Embeddings of the graph that was fitted, a grown one, or a new one like it."""
        return self._embed(self._encode(graph, features))

    def reconstruction_error(self, graph: Any, *, features: Any = None) -> np.ndarray:
        """For each row of `transform`, how badly the neighbours predict the features: 0 to 2."""
        data = self._encode(graph, features)
        data.choose_mode(self.model_, self.model_.device)
        return anomaly_scores(self.model_, data).errors[data.graph.examples().order]

    def similar(
        self, ids: Any = None, top: int = 10, *, graph: Any = None, features: Any = None
    ) -> pd.DataFrame:
        """The nearest others of each of `ids`, by cosine. By default all, in the fitted graph.

        Where kinds share ids, `("movie", 1)` names one node.
        """
        require_count("top", top)
        data = self._asked_about(graph, features)
        return pairs.similar_table(self.model_, data, top, find_rows(data.graph.examples(), ids))

    def suggest_links(
        self,
        ids: Any = None,
        top: int = 10,
        *,
        candidates: Any = None,
        graph: Any = None,
        features: Any = None,
    ) -> pd.DataFrame:
        """The likeliest missing edges of each of `ids`, to any node or to one of `candidates`.

        In a bipartite graph the ids may be of either side. The first call for a side trains its
        scorer, which `save` keeps. `link_scores_` then holds its recall, and that of popularity.
        """
        require_count("top", top)
        data = self._asked_about(graph, features)
        with self._logging():
            links = (graph is None and self._links) or pairs.Links(
                self.model_, data, self._answers.scorers
            )
            sides, examples = links.graph.kinds * links.graph.is_bipartite, data.graph.examples()
            sources = find_rows(examples, ids, sides == 0)
            side = int(sides[sources[0]]) if sources is not None and len(sources) else 0
            table = links.table(top, sources, find_rows(examples, candidates, sides != side))
        self._answers.scorers, self.link_scores_ = links.scorers, links.scorer(side).scores
        self._links = links if graph is None else self._links
        return table

    def clusters(
        self, num_clusters: int | None = None, *, graph: Any = None, features: Any = None
    ) -> pd.DataFrame:
        """A group for each row. `cluster_summary_` then has each one's size and traits."""
        require_optional_counts({"num_clusters": num_clusters})
        data = self._asked_about(graph, features)
        with self._logging():
            table, self.cluster_summary_ = groups.cluster_tables(self.model_, data, num_clusters)
        return table

    def set_output(self, *, transform: str | None = None) -> Self:
        """With "pandas", embeddings come as a DataFrame indexed by id. Also takes "polars"."""
        if transform is not None:
            require_choice("transform", transform, Literal["default", "pandas", "polars"])
            self._sklearn_output_config = {"transform": transform}  # `clone` keeps this name.
        return self

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array([f"z{index}" for index in range(self.model_.out_features)], object)

    def save(self, path: str | Path) -> None:
        """Write a checkpoint, which `load` and `aug-mae embed --checkpoint` both read."""
        check_is_fitted(self)
        options = {name: getattr(self, name) for name in GraphEmbedder().get_params()}
        options["random_state"] = self._seed
        roles = {name: getattr(self._roles(), name) for name in REMEMBERED_ROLES}
        roles["weight"] = None if self.weight is True else roles["weight"]
        data = {"seed": self._seed, "mode": self.mode_, "roles": _plain(roles), "had_nodes": True}
        data |= {"schema": self._schema.state(), "reading": asdict(self._reading)}
        saved = model_checkpoint(self.model_, data)
        if self.model_options:  # As the model keeps them, with a name in place of a module.
            options["model_options"] = {k: self.model_.hparams[k] for k in self.model_options}
        saved[KEY]["estimator"] = _plain(options)
        write_checkpoint(self._answers.add_to(saved), Path(path).expanduser())

    @classmethod
    def load(cls, path: str | Path, device: str | None = None, **modules: torch.nn.Module) -> Self:
        """Read what `save` or `aug-mae embed` wrote. No code in the file is run.

        So if `model_options` held a module of your own, pass one of the same shape by that name.
        """
        saved = read_checkpoint(Path(path).expanduser())
        data = saved[KEY]["data"]
        schema = _schema_of(saved, path)
        if not isinstance(model := restore_method(saved, **modules), AugMAE):
            name = model.__class__.__name__
            raise InputError(f"{path} holds {name}. Use it with aug-mae embed --checkpoint.")
        roles = {k: v for k, v in data["roles"].items() if k != "task" and v is not None}
        params: dict[str, Any] = {
            "dim": model.out_features,
            "directed": schema.directed,
            "same_nodes": schema.shared_nodes is not None,
            "weight": schema.weight_unit is not None or None,
            "random_state": data["seed"],
            "bipartite": schema.is_bipartite or None,
        }
        params |= roles | saved[KEY].get("estimator", {})  # A run's checkpoint has none.
        if modules:
            params["model_options"] = (params.get("model_options") or {}) | modules
        params |= values_in(params, ColumnOptions, EncodingOptions) | {"device": device}
        require_fields(params, params.keys() & set(names_of(cls)), "estimator's options")
        embedder = cls(**params)
        embedder.model_ = model.to(embedder._device())
        embedder.mode_, embedder._schema, embedder._seed = data["mode"], schema, data["seed"]
        embedder._reading, embedder._answers = _stored_reading(data), Answers.of(saved)
        return embedder

    def _fit(self, graph: Any, y: Any, features: Any) -> MemoryDataModule:
        require_optional_counts({"dim": self.dim, "epochs": self.epochs})
        is_matrix = len(getattr(y, "shape", ())) == 2
        if features is None and is_matrix and (hasattr(graph, "tocoo") or is_frame(graph)):
            raise InputError("The second argument is for labels. Pass the table as features=.")
        device, seed = self._device(), _seed_from(self.random_state)
        schema, reading, start = None, Reading(), {}
        if self.warm_start is not None:
            saved = read_checkpoint(path := Path(self.warm_start).expanduser())
            schema = _schema_of(saved, path)
            reading = _stored_reading(saved[KEY]["data"])
            require_stored_width(path, self.dim)
            start = stored_options(path, ("model",)) | {"warm_start": str(path)}
        with self._logging(), devices.building_inputs_on(device):
            try:
                raw, reading = self._read_without(y, graph, features, schema, reading)
                encoded, schema = self._encode_for_fitting(raw, graph, y, features, schema)
            except OtherInputs:  # A warm start on data of another kind gets a new input layer.
                raw, reading = self._read_without(y, graph, features, None, Reading())
                encoded, schema = self._encode_for_fitting(raw, graph, y, features, None)
            recipe = recipes.embedding_recipe(
                "node" if raw.offsets is None else "graph", self.dim and int(self.dim)
            )
            recipe |= start
            options = recipe.pop("data")["init_args"]
            del options["enrich"]
            data = MemoryDataModule(encoded, schema, **options | {"mode": self.mode, "seed": seed})
            config = configure(recipe, self._settings(device, seed))
            if unknown := set(self.model_options or {}) - set(config.model.init_args.keys()):
                raise InputError(
                    f"`model_options` has {min(unknown)!r}, which AugMAE does not take."
                )
            for name, value in _plain(self.model_options or {}).items():
                # A module is copied, since fitting must leave the estimator's arguments alone.
                config.model.init_args[name] = copy.deepcopy(value)
            model = train(config, data, record=False).model
        model.trainer = data.trainer = None
        self.model_, self._schema, self._seed, self._reading = model.eval(), schema, seed, reading
        self._fitted, self._links, self._answers = data, None, Answers()
        ids, order, kinds = encoded.examples()
        self.ids_, self.types_ = ids[order], None if kinds is None else kinds[order]
        self.mode_ = "full" if data.mode == "auto" else data.mode
        return data

    def _encode_for_fitting(
        self, raw: RawGraph, graph: Any, y: Any, features: Any, schema: Schema | None
    ) -> tuple[Graph, Schema]:
        encoding = EncodingOptions(**values_in(vars(self), EncodingOptions))
        encoding.directed, encoding.same_nodes = bool(self.directed), bool(self.same_nodes)
        return encode(raw, schema, encoding, enrich=True)

    def _read_without(
        self, y: Any, graph: Any, features: Any, schema: Schema | None, stored: Reading
    ) -> tuple[RawGraph, Reading]:
        """The graph with no column that equals `y`, and what its reading has learned."""
        roles, reading = self._roles(schema), self._told(stored)
        raw = from_object(graph, features, roles, reading, bool(self.directed))
        require_roles_in_use(graph, features, roles, self._told(Reading()))
        if y is None:
            return raw, reading
        twins = twins_of_y(raw, y) + twins_in_matrix(raw, y, reading.orders.get("features", []))
        if twins:
            log.warning("The column %s equals y, so it is left out.", listed(twins))
            roles, reading = replace(roles, ignore=(*roles.ignore, *twins)), self._told(stored)
            raw = from_object(graph, features, roles, reading, bool(self.directed))
        return raw, reading

    def _told(self, stored: Reading) -> Reading:
        """A copy of `stored`, with this estimator's options."""
        options = values_in(vars(self), CellOptions)
        options |= {"missing": stored.missing} if self.missing is None else {}
        return replace(copy.deepcopy(stored), **options)

    def _settings(self, device: torch.device, seed: int) -> dict[str, Any]:
        trainer = {
            "accelerator": device.type,
            "devices": 1 if device.index is None else [device.index],
            "enable_progress_bar": bool(self.verbose),
        }
        trainer |= {} if self.epochs is None else {"max_epochs": int(self.epochs)}
        return {
            "seed_everything": seed,
            "trainer": trainer,
            "geometry": {"every_n_epochs": 0},
        }

    def _roles(self, schema: Schema | None = None) -> Roles:
        roles = values_in(vars(self), ColumnOptions)
        roles["weight"] = None if self.weight is False else self.weight
        if schema is not None:
            roles |= {"has_model": True, "known_kinds": tuple(schema.kinds)}
            roles["bipartite"] = schema.is_bipartite if self.bipartite is None else self.bipartite
        return Roles(**roles)

    def _encode(self, graph: Any, features: Any) -> MemoryDataModule:
        check_is_fitted(self)
        schema, reading = self._schema, self._told(self._reading)
        with self._logging(), devices.building_inputs_on(self.model_.device):
            raw = from_object(graph, features, self._roles(schema), reading, schema.directed)
            encoded = encode(raw, schema, EncodingOptions(structure=self.structure))
            data = MemoryDataModule(*encoded, mode="auto", seed=self._seed)
        data.require_room_for(self.model_.out_features)
        return data

    def _asked_about(self, graph: Any, features: Any) -> MemoryDataModule:
        check_is_fitted(self)
        if graph is not None:
            return self._encode(graph, features)
        if self._fitted is None:
            raise InputError("A checkpoint holds no graph. Pass one as graph=, with its features=.")
        return self._fitted

    def _embed(self, data: MemoryDataModule) -> Any:
        warn_if_collapsed(z := embeddings(self.model_, data))
        return self._as_output(data, z.numpy(), list(self.get_feature_names_out()))

    def _as_output(self, data: MemoryDataModule, table: np.ndarray, names: list[Any]) -> Any:
        ids, order, kinds = data.graph.examples()
        output = getattr(self, "_sklearn_output_config", {}).get("transform")
        match output or get_config()["transform_output"]:
            case "pandas":
                index = pd.Index(list(ids[order]), name="id", tupleize_cols=False)
                if kinds is not None:
                    index = pd.MultiIndex.from_arrays([kinds[order], index], names=["type", "id"])
                return pd.DataFrame(table[order], index, names)
            case "polars":
                rows = table[order].tolist() if table.dtype == object else table[order]
                return import_module("polars").DataFrame(rows, list(map(str, names)), orient="row")
        return table[order]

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
            try:
                yield
            except InputError as error:  # The files' option `nodes` is `features` here.
                error.args = (str(error).replace("`nodes`", "`features`"),)
                raise


def _stored_reading(data: dict[str, Any]) -> Reading:
    return Reading(missing=data["reading"]["missing"], **Reading.learned_in(data))


def _schema_of(saved: dict[str, Any], path: str | Path) -> Schema:
    if not saved[KEY]["data"].get("schema"):
        raise InputError(
            f"{path} was trained on a benchmark set, and has no encoding for other graphs. "
            "Load it with AugMAE.load_from_checkpoint."
        )
    return Schema.from_state(saved[KEY]["data"]["schema"])


def _seed_from(state: Any) -> int:
    if isinstance(state, np.random.Generator):
        return int(state.integers(2**31))
    if state is None or isinstance(state, np.random.RandomState):
        return int(check_random_state(state).randint(2**31))
    require_count("random_state", state, 0)
    return int(state)


def _plain(value: Any) -> Any:
    """With NumPy's scalars, which a search over parameters hands out, as Python's."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [_plain(item) for item in value]
    if isinstance(value, torch.device | Path):
        return str(value)
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value
