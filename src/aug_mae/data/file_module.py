"""The DataModule for a user's own files."""

import logging
from copy import deepcopy
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from aug_mae.data.base_module import BaseDataModule
from aug_mae.errors import InputError, OtherInputs
from aug_mae.features.encoding import encode
from aug_mae.features.schema import Schema
from aug_mae.graph import Graph
from aug_mae.ingest.files import read_graph
from aug_mae.ingest.raw_graph import RawGraph
from aug_mae.ingest.roles import Roles
from aug_mae.io.reading import LEARNED, Reading
from aug_mae.options import (
    DATA_OPTIONS,
    CellOptions,
    ColumnOptions,
    EncodingOptions,
    FileOptions,
    LabelOptions,
    names_of,
    takes,
    values_in,
)
from aug_mae.splits import HeldOutLinks, hold_out_edges
from aug_mae.storage.plain import is_same, require_fields

log = logging.getLogger(__name__)

# What new data for a trained model most likely shares with the old.
REMEMBERED_ROLES = (
    "source",
    "target",
    "id",
    "weight",
    "time",
    "graph_id",
    "type",
    "edge_features",
    "task",
)


@takes(*DATA_OPTIONS)
class FileDataModule(BaseDataModule):
    """A graph in files. A column is named by its header or its position (0, -1).

    The encoding is fitted to the first data that is loaded, and a checkpoint restores it.

    Args:
        edges: A table of edges, an adjacency matrix, or a graph in a format such as GraphML.
            Or a list of tables, which are joined.
        nodes: A table with a row for each node, whose other columns become features. Or a list
            of tables: parts of one, or one for each kind of node.
        features: More features: .npy, sparse .npz, or JSON lists of indices.
        enrich: Build the default recipe's blocks: reduced features, and structural ones.
    """

    def __init__(
        self,
        edges: str | Path | list[str | Path],
        nodes: str | Path | list[str | Path] | None = None,
        features: str | Path | None = None,
        *,
        enrich: bool = False,
        **kwargs: Any,
    ) -> None:
        given = {name: kwargs.pop(name) for name in names_of(*DATA_OPTIONS) if name in kwargs}
        super().__init__(**kwargs)
        self.edge_files, self.node_files = _paths(edges), _paths(nodes)
        if not self.edge_files:
            raise InputError("`edges` names no file. Give one.")
        self.features = Path(features).expanduser() if features else None
        self.roles = Roles(**values_in(given, ColumnOptions, LabelOptions))
        self.reading = Reading(**values_in(given, FileOptions, CellOptions))
        self.options, self.enrich = EncodingOptions(**values_in(given, EncodingOptions)), enrich
        self._as_given = deepcopy((self.roles, self.reading))

    def load(self) -> Graph:
        return self._encode(self.read())

    def read(self) -> RawGraph:
        """The files' content, before any encoding."""
        directed = self.options.directed if self.schema is None else self.schema.directed
        files = self.edge_files, self.node_files, self.features
        return read_graph(*files, self.roles, self.reading, directed)

    def _encode(self, raw: RawGraph) -> Graph:
        graph, self.schema = encode(
            raw, self.schema, self.options, enrich=self.enrich, seed=self.seed
        )
        return graph

    def load_with_edges_held_out(self) -> tuple[Graph, HeldOutLinks]:
        """Before the encoding, or the spectral embedding would give the held-out edges away."""
        is_enriched = self.enrich if self.schema is None else self.schema.layout is not None
        if not is_enriched or self.roles.graph_id is not None:
            return super().load_with_edges_held_out()
        raw = self.read()
        ends = np.stack([raw.sources, raw.targets])
        kept, links = hold_out_edges(ends, raw.num_nodes, self.holdout_edges, self.seed)
        return self._encode(raw.with_edges(kept)), links

    def read_no_labels(self) -> None:
        self.roles = replace(self.roles, label=None, split=None)

    def take_as_read(self) -> None:
        self.roles = replace(self.roles, was_read=True)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "schema": self.schema and self.schema.state(),
            "roles": {name: getattr(self.roles, name) for name in REMEMBERED_ROLES},
            "reading": asdict(self.reading),
            "had_nodes": bool(self.node_files),
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if not state_dict.get("schema"):
            raise OtherInputs(
                "The checkpoint was not trained on files or by GraphEmbedder, so it has no "
                "encoding for these. Train a model on them with aug-mae embed."
            )
        super().load_state_dict(state_dict)
        self.take_encoding(state_dict)

    def take_encoding(self, state_dict: dict[str, Any]) -> None:
        if not state_dict.get("schema"):
            return
        schema = Schema.from_state(state_dict["schema"])
        require_fields(state_dict["roles"], REMEMBERED_ROLES, "roles")
        require_fields(state_dict["reading"], names_of(Reading), "reading")
        if self.schema is None or not is_same(schema.state(), self.schema.state()):
            self.schema = schema
            self.forget_data()
        roles = dict(state_dict["roles"], bipartite=schema.is_bipartite)
        if not self.node_files and state_dict["had_nodes"]:
            roles.pop("id", None)
        reading = _unset(self.reading, state_dict["reading"])
        if told := [f"`{k}={v!r}`" for k, v in reading.items() if k not in LEARNED]:
            log.info("Reading as in training: %s.", ", ".join(told))
        self.roles = replace(self.roles, **_unset(self.roles, roles))
        self.roles = replace(self.roles, has_model=True, known_kinds=tuple(schema.kinds))
        self.reading = replace(self.reading, **reading | Reading.learned_in(state_dict))

    def forget_encoding(self) -> None:
        self.schema, (self.roles, self.reading) = None, deepcopy(self._as_given)
        self.forget_data()


def _paths(given: Any) -> list[Path]:
    listed = given if isinstance(given, list | tuple) else [given]
    return [Path(path).expanduser() for path in listed if path]


def _unset(options: Any, stored: dict[str, Any]) -> dict[str, Any]:
    """The stored values of those options that were not given."""
    given = {name for name in stored if getattr(options, name) not in (None, (), {})}
    return {name: v for name, v in stored.items() if name not in given and v is not None}
