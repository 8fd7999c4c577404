"""The DataModule for tables of SMILES."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from aug_mae.data.modules import CodedDataModule
from aug_mae.errors import InputError, require_optional_counts
from aug_mae.graph import Graph, masks_of
from aug_mae.ingest import molecule_tables
from aug_mae.ingest.labels import read_split
from aug_mae.ingest.molecules import ATOM_CODES, Molecules, require_rdkit
from aug_mae.io.reading import Reading
from aug_mae.io.stacking import require_same_columns, stacked
from aug_mae.io.table import Table
from aug_mae.options import ColumnName, Decimal, Task
from aug_mae.splits import NO_SPLIT, TRAIN, completed, scaffold_split

log = logging.getLogger(__name__)

_NAMED_INVALID = 10


class MoleculeDataModule(CodedDataModule):
    """Molecules, as graphs of atoms and bonds. It needs the extra `molecules`.

    A string that is no molecule is named and left out, and its row in any output is blank.

    Args:
        molecules: A table with a column of SMILES, or a list of them.
        smiles: That column, where it cannot be told.
        id: The column of ids. By default one named so, or else the SMILES.
        name: A column of names, for the report's map. By default the SMILES, beside other ids.
        label: One column of labels or several, which may have gaps. Never a feature.
        split: A column that says train, val or test. By default 80/10/10 by scaffold.
        task: Either classification or regression, if that is told wrongly.
        max_labels: Train on only this many labelled molecules, drawn from the split's train part.
        missing: The labels that mean unknown, such as -1.
        header: Whether the table has one, where that cannot be told.
        sep: The cells' separator, likewise.
        decimal: The decimal mark, likewise.
        encoding: The text's, unless it is Unicode or Windows-1252.
        batch_size: Molecules a batch, on each rank.
        seed: Seed of the split and the shuffling. By default that of `seed_everything`, else 0.
        num_workers: Processes that make the training batches.
    """

    def __init__(
        self,
        molecules: str | Path | list[str | Path],
        *,
        smiles: ColumnName | None = None,
        id: ColumnName | None = None,
        name: ColumnName | None = None,
        label: ColumnName | Sequence[ColumnName] | None = None,
        split: ColumnName | None = None,
        task: Task | None = None,
        max_labels: int | None = None,
        missing: list[str | int | float] | None = None,
        header: bool | None = None,
        sep: str | None = None,
        decimal: Decimal | None = None,
        encoding: str | None = None,
        batch_size: int = 64,
        seed: int | None = None,
        num_workers: int = 0,
    ) -> None:
        super().__init__(batch_size=batch_size, seed=seed, num_workers=num_workers)
        require_rdkit()
        require_optional_counts({"max_labels": max_labels})
        files = molecules if isinstance(molecules, list | tuple) else [molecules]
        self.files = [Path(path).expanduser() for path in files]
        self.labels = [label] if isinstance(label, str | int) else list(label or ())
        self.smiles, self.id, self.names, self.split = smiles, id, name, split
        self.task, self.max_labels = task, max_labels
        written: Any = {"header": header, "sep": sep, "decimal": decimal, "encoding": encoding}
        self.reading = Reading(missing=missing, **written)  # type: ignore[arg-type]

    def read_no_labels(self) -> None:
        self.labels = []

    def load(self) -> Graph:
        tables = [molecule_tables.read_table(path, self.reading) for path in self.files]
        strings, ids, places = list[str](), list[str](), []
        for table in tables:
            own = table.text(molecule_tables.smiles_column(table, self.smiles)).to_pylist()
            column = table.lookup("id") if self.id is None else table.find(self.id, "`id`")
            strings = strings + own
            ids = ids + (own if column is None else table.text(column).to_pylist())
            places += [(table.origin, row) for row in range(1, len(own) + 1)]
        found = Molecules.of(strings, for_scores=bool(self.labels))
        invalid = np.flatnonzero(~found.is_valid).tolist()
        _report(
            [f"{strings[i][:60]!r} (row {places[i][1]} of {places[i][0]})" for i in invalid],
            len(strings),
        )

        names = strings if ids != strings else None
        if self.names is not None:
            names = [
                n for own in tables for n in own.text(own.find(self.names, "`name`")).to_pylist()
            ]
        graph = _as_graph(found).replaced(
            names=names and pa.chunked_array([names]).filter(found.is_valid),
            ids=np.array(ids, object)[found.is_valid],
            skipped=[(row, ids[row]) for row in invalid] or None,
        )
        log.info("%s molecules with %s atoms.", f"{graph.num_graphs:,}", f"{graph.num_nodes:,}")
        if self.labels:
            require_same_columns(tables, "`molecules`")
            graph = self._labelled(
                graph, stacked(tables).take(np.flatnonzero(found.is_valid)), found
            )
        return self.coded(graph, code_counts=ATOM_CODES)

    def _labelled(self, graph: Graph, table: Table, found: Molecules) -> Graph:
        labels, names = molecule_tables.labels_of(table, self.labels, self.task, self.reading)
        if self.split is None:
            log.info("The split is 80/10/10 by scaffold.")
            split = scaffold_split(found.scaffolds, self.seed)
        else:
            column = table.find(self.split, "`split`")
            split = read_split(table.text(column), table.place(column))
        split = completed(split, labels, self.seed)
        if self.max_labels is not None:
            train = np.random.default_rng(self.seed).permutation(np.flatnonzero(split == TRAIN))
            split[train[self.max_labels :]] = NO_SPLIT
        return graph.replaced(
            y=torch.from_numpy(labels),
            **masks_of(split),
            class_names=names,
            has_own_split=self.split is not None,
            fingerprints=found.fingerprints,
        )


def _report(invalid: list[str], total: int) -> None:
    named = ", ".join(invalid[:_NAMED_INVALID]) + ", and more" * (len(invalid) > _NAMED_INVALID)
    if 2 * len(invalid) > total or not total:
        raise InputError(
            f"RDKit cannot read {len(invalid):,} of the {total:,} strings: {named}. Mend them, or "
            "name the column of SMILES with `smiles`."
        )
    if invalid:
        log.warning(
            "RDKit cannot read %s strings, whose rows stay blank: %s.", f"{len(invalid):,}", named
        )


def _as_graph(found: Molecules) -> Graph:
    ends = torch.from_numpy(np.hstack([found.ends, found.ends[::-1]])).long()
    order, offsets = ends[1].argsort(stable=True), torch.from_numpy(found.offsets)
    return Graph(
        x=torch.from_numpy(found.atoms),
        edge_index=ends[:, order],
        edge_attr=torch.from_numpy(found.bonds).repeat(2, 1)[order],
        ptr=offsets,
        batch=torch.repeat_interleave(offsets.diff()),
    )
