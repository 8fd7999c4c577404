"""What the answers and the report need of the user's own columns: names, and a readable sample."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from aug_mae.arrays import Matrix, sample_rows
from aug_mae.features.columns.table import ColumnSchema, holds_names
from aug_mae.features.columns.values import ValueSchema
from aug_mae.features.schema import Schema
from aug_mae.ingest.raw_graph import RawGraph
from aug_mae.io.numbers import NumberReader
from aug_mae.io.table import Column

_SAMPLED_VALUES = 2**23
_MAX_ROWS = 50_000


class ColumnSample(NamedTuple):
    """Some nodes' encoded features, and for each feature what a high and a low value mean."""

    nodes: np.ndarray
    values: Matrix
    meanings: list[tuple[str, str]]


def sample_columns(features: Matrix, schema: Schema) -> ColumnSample:
    size = features.shape[0]
    nodes = sample_rows(size, min(_MAX_ROWS, _SAMPLED_VALUES * size // max(features.size, 1) + 1))
    meanings = _meanings(ValueSchema(schema.columns, schema.matrix))
    meanings += [(f"has feature {index}", "") for index in schema.indices or ()]
    meanings += [own for kind in schema.kinds.values() for own in _meanings(kind)]
    return ColumnSample(nodes, features if len(nodes) == size else features[nodes], meanings)


def _meanings(schema: ValueSchema) -> list[tuple[str, str]]:
    """In the order of the features. That a category or a word is absent says too little."""
    columns = schema.columns
    found = [(f"high {name}", f"low {name}") for name in columns.numbers]
    found += [(f"{name} is {v}", "") for name, known in columns.categories.items() for v in known]
    found += [
        (f"{name} has {word}", "") for name, own in columns.texts.items() for word in own.words
    ]
    found += [(f"{name} has {tag}", "") for name, own in columns.tags.items() for tag in own.known]
    for name in columns.dates:
        found += [
            (f"late {name}", f"early {name}"),
            (f"{name} around April", f"{name} around October"),
        ]
        found += [(f"{name} around January", f"{name} around July")]
    return found + [(f"high {name}", f"low {name}") for name in schema.sources[len(found) :]]


def names_of_nodes(raw: RawGraph, schema: Schema) -> Column | None:
    """From each table, the first column that was left out as names."""
    if raw.names is not None or raw.offsets is not None:
        return raw.names
    if raw.kinds is None:
        return _names_in(raw.attributes, schema.columns)
    parts, has_names = [], False
    for kind, (name, values) in enumerate(raw.by_kind.items()):
        found = _names_in(values.attributes, schema.kinds.get(name, ValueSchema()).columns)
        has_names |= found is not None
        blank = pa.repeat("", int(np.count_nonzero(raw.kinds == kind)))
        parts.append(blank if found is None else found.combine_chunks())
    return (
        pa.chunked_array(parts).take(raw.kinds.argsort(stable=True).argsort())
        if has_names
        else None
    )


def _names_in(reader: NumberReader | None, columns: ColumnSchema) -> Column | None:
    if reader is None:
        return None
    used = set(columns.names)
    free = (i for i, name in enumerate(reader.table.names) if name not in used)
    return next((reader.table.text(i) for i in free if holds_names(reader, i)), None)
