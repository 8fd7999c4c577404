"""A reader of a test's own columns."""

import pyarrow as pa

from aug_mae.io.numbers import NumberReader
from aug_mae.io.reading import Reading
from aug_mae.io.table import Table


def reader(delimiter=",", decimal=None, **named):
    cells = [pa.chunked_array([list(map(str, values))]) for values in named.values()]
    return NumberReader(
        Table("nodes.csv", list(named), cells, delimiter=delimiter), Reading(decimal=decimal)
    )
