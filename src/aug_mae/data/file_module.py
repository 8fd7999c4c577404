"""The DataModule for a user's own files."""

import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from aug_mae.data.base_module import BaseDataModule
from aug_mae.errors import InputError
from aug_mae.features.encoding import encode
from aug_mae.features.schema import Schema
from aug_mae.graph import Graph
from aug_mae.ingest.files import read_graph
from aug_mae.ingest.raw_graph import RawGraph
from aug_mae.ingest.roles import ColumnName, Roles, Task
from aug_mae.io.reading import LEARNED, Decimal, Reading, Shape
from aug_mae.splits import HeldOutLinks, hold_out_edges
from aug_mae.storage.plain import is_same

log = logging.getLogger(__name__)

# What new data for a trained model most likely shares with the old.
REMEMBERED_ROLES = ("source", "target", "id", "weight", "graph_id", "type", "edge_features", "task")


class FileDataModule(BaseDataModule):
    """A graph in files. A column is named by its header or its position (0, -1).

    The encoding is fitted to the first data that is loaded, and a checkpoint restores it.

    Args:
        edges: A table of edges, an adjacency matrix, or a graph in a format such as GraphML.
            Or a list of tables, which are joined.
        nodes: A table with a row for each node, whose other columns become features. Or a list
            of tables: parts of one, or one for each kind of node.
        features: More features: .npy, sparse .npz, or JSON lists of indices.
        source: The edge list's column of sources, if its name is not a usual one.
        target: Its column of targets.
        weight: Its column of weights. Without this, edges have none.
        id: The node table's column of ids.
        label: The column of labels, for the probe alone.
        split: The column that says train, val or test. By default a stratified 10/10/80 split.
        graph_id: The column that divides the rows into graphs, each to get one embedding.
        ignore: Columns to leave out.
        directed: Pass messages only from source to target. `enrich` describes outgoing edges too.
        structure: Add features built from the edges. By default only if there are no others,
            or with `enrich`.
        enrich: Condense the features and add structural ones, as the default recipes need.
        header: Whether the edge list has a header, where that cannot be told.
        decimal: The decimal mark, where that cannot be told.
        sep: The separator of the cells, where that is told wrongly.
        encoding: The text's encoding, unless that is Unicode or Windows-1252.
        shape: What the rows of `edges` are, where that cannot be told.
        bipartite: Sources and targets are two kinds of node, each with ids of its own.
        type: The node table's column of kinds.
        edge_features: Columns of the edge list for the encoder to read.
        text: Columns of the node table to read as text, though they look like names.
        task: Whether the label is a class or a number, where that is told wrongly.
        same_nodes: In a collection, an id names the same node in every graph, so describe who is
            in each and who is linked.
        missing: The cells that mean "unknown", such as -1. With an empty list, only blank ones do.
        categories: Columns to read as categories, though they look like numbers or names.
        numbers: Columns to read as numbers, just as they are written.
    """

    def __init__(
        self,
        edges: str | Path | list[str | Path],
        nodes: str | Path | list[str | Path] | None = None,
        features: str | Path | None = None,
        *,
        source: ColumnName | None = None,
        target: ColumnName | None = None,
        weight: ColumnName | None = None,
        id: ColumnName | None = None,
        label: ColumnName | None = None,
        split: ColumnName | None = None,
        graph_id: ColumnName | None = None,
        ignore: list[ColumnName] | None = None,
        directed: bool = False,
        structure: bool | None = None,
        enrich: bool = False,
        header: bool | None = None,
        decimal: Decimal | None = None,
        sep: str | None = None,
        encoding: str | None = None,
        shape: Shape | None = None,
        bipartite: bool | None = None,
        type: ColumnName | None = None,
        edge_features: list[ColumnName] | None = None,
        text: list[ColumnName] | None = None,
        task: Task | None = None,
        same_nodes: bool = False,
        missing: list[str | int | float] | None = None,
        categories: list[ColumnName] | None = None,
        numbers: list[ColumnName] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.edge_files, self.node_files = _paths(edges), _paths(nodes)
        if not self.edge_files:
            raise InputError("`edges` names no file. Give one.")
        self.features = Path(features).expanduser() if features else None
        named = source, target, weight, id, label, split, graph_id, ignore or ()
        kinds = categories or (), numbers or ()
        self.roles = Roles(*named, bipartite, type, edge_features or (), text or (), task, *kinds)
        self.reading = Reading(header, decimal, sep, encoding, shape, Reading.markers(missing))
        self.header, self.decimal = header, decimal
        self.directed, self.structure, self.enrich = directed, structure, enrich
        self.same_nodes = same_nodes

    def load(self) -> Graph:
        return self._encode(self._read())

    def _read(self) -> RawGraph:
        directed = self.directed if self.schema is None else self.schema.directed
        files = self.edge_files, self.node_files, self.features
        return read_graph(*files, self.roles, self.reading, directed)

    def _encode(self, raw: RawGraph) -> Graph:
        graph, self.schema = encode(
            raw,
            self.schema,
            directed=self.directed,
            structure=self.structure,
            same_nodes=self.same_nodes,
            enrich=self.enrich,
            seed=self.seed,
        )
        return graph

    def load_with_edges_held_out(self) -> tuple[Graph, HeldOutLinks]:
        """Before the encoding, or the positions would give the held-out edges away."""
        is_enriched = self.enrich if self.schema is None else self.schema.enrichment is not None
        if not is_enriched or self.roles.graph_id is not None:
            return super().load_with_edges_held_out()
        raw = self._read()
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
            raise InputError(
                "The checkpoint was not trained on files or by GraphEmbedder, so it has no "
                "encoding for these. Train a model on them with aug-mae embed."
            )
        super().load_state_dict(state_dict)
        self.take_encoding(state_dict)

    def take_encoding(self, state_dict: dict[str, Any]) -> None:
        if not state_dict.get("schema"):
            return
        schema = Schema.from_state(state_dict["schema"])
        if self.schema is None or not is_same(schema.state(), self.schema.state()):
            self.schema = schema
            self.forget_data()
        roles = dict(state_dict.get("roles", {}), bipartite=schema.is_bipartite)
        if not self.node_files and state_dict.get("had_nodes", True):
            roles.pop("id", None)
        reading = _unset(self.reading, state_dict.get("reading", {}))
        if told := [f"`{k}={v!r}`" for k, v in reading.items() if k not in LEARNED]:
            log.info("Reading as in training: %s.", ", ".join(told))
        self.roles = replace(self.roles, **_unset(self.roles, roles))
        self.roles = replace(self.roles, has_model=True, known_kinds=tuple(schema.kinds))
        self.reading = replace(self.reading, **reading | Reading.learned_in(state_dict))


def _paths(given: Any) -> list[Path]:
    listed = given if isinstance(given, list | tuple) else [given]
    return [Path(path).expanduser() for path in listed if path]


def _unset(options: Any, stored: dict[str, Any]) -> dict[str, Any]:
    """The stored values of those options that were not given."""
    given = {name for name in stored if getattr(options, name) not in (None, (), {})}
    return {name: v for name, v in stored.items() if name not in given and v is not None}
