"""The DataModule for a user's own files."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from aug_mae.data.base_module import BaseDataModule
from aug_mae.errors import InputError, require_choice
from aug_mae.features.files import read_graph
from aug_mae.features.roles import ColumnName, Roles
from aug_mae.features.schema import Schema, encode
from aug_mae.features.storing import is_same
from aug_mae.graph import Graph
from aug_mae.io.numbers import Decimal

# What new data for a trained model most likely shares with the old.
_REMEMBERED_ROLES = ("source", "target", "id", "weight", "graph_id")


class FileDataModule(BaseDataModule):
    """A graph in files. A column is named by its header or its position (0, -1).

    The encoding is fitted to the first data that is loaded, and a checkpoint restores it.

    Args:
        edges: An edge list (CSV, TSV, text, gzip or Parquet), or a GraphML file.
        nodes: A table with a row for each node, whose other columns become features.
        features: More features: .npy, sparse .npz, or JSON lists of indices.
        source: The edge list's column of sources, if its name is not a usual one.
        target: Its column of targets.
        weight: Its column of weights. Without this, edges have none.
        id: The node table's column of ids.
        label: The column of labels, for the probe alone.
        split: The column that says train, val or test. By default a stratified 10/10/80 split.
        graph_id: The column that divides the rows into graphs, each to get one embedding.
        ignore: Columns to leave out.
        directed: Pass messages only from source to target.
        structure: Add features built from the edges. By default only if there are no others,
            or with `enrich`.
        enrich: Condense the features and add structural ones, as the default recipes need.
        header: Whether the edge list has a header, where that cannot be told.
        decimal: The decimal mark, where that cannot be told.
    """

    def __init__(
        self,
        edges: str | Path,
        nodes: str | Path | None = None,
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
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_choice("decimal", decimal or ".", Decimal)
        self.edges = Path(edges).expanduser()
        self.nodes, self.features = (Path(p).expanduser() if p else None for p in (nodes, features))
        self.roles = Roles(source, target, weight, id, label, split, graph_id, ignore or ())
        self.directed, self.structure = directed, structure
        self.header, self.decimal = header, decimal
        self.enrich = enrich

    def load(self) -> Graph:
        raw = read_graph(
            self.edges, self.nodes, self.features, self.roles, self.header, self.decimal
        )
        options = {"directed": self.directed, "structure": self.structure, "enrich": self.enrich}
        graph, self.schema = encode(raw, self.schema, seed=self.seed, **options)  # type: ignore[arg-type]
        return graph

    def read_no_labels(self) -> None:
        self.roles = replace(self.roles, label=None, split=None, ignore=())

    def state_dict(self) -> dict[str, Any]:
        roles = {name: getattr(self.roles, name) for name in _REMEMBERED_ROLES}
        schema = self.schema and self.schema.state()
        return super().state_dict() | {"schema": schema, "roles": roles}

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
        remembered = dict(state_dict.get("roles", {}))
        if self.nodes is None:
            remembered.pop("id", None)
        unset = {name: v for name, v in remembered.items() if getattr(self.roles, name) is None}
        self.roles = replace(self.roles, **unset)
