"""Answers as DataFrames, under the user's own ids and in their order."""

from typing import Any

import numpy as np
import pandas as pd

from aug_mae.arrays import Examples


def pair_table(
    examples: Examples, sources: np.ndarray, targets: np.ndarray, scores: np.ndarray
) -> pd.DataFrame:
    """`targets` and `scores` have a row for each source, in which -1 is a gap."""
    rows, ranks = np.nonzero(targets >= 0)
    ends = {"source": sources[rows], "target": targets[rows, ranks]}
    columns = {name: examples.ids[nodes] for name, nodes in ends.items()}
    columns |= {"rank": ranks + 1, "score": scores[rows, ranks]}
    if examples.kinds is not None:
        columns |= {f"{name}_type": examples.kinds[nodes] for name, nodes in ends.items()}
    return pd.DataFrame(columns).infer_objects()


def prediction_table(
    examples: Examples,
    values: np.ndarray,
    class_names: list[str] | None,
    is_multilabel: bool = False,
) -> pd.DataFrame:
    """`values` are measurements, or a row of probabilities for each example."""
    values = values[examples.order]
    columns: dict[str, Any] = {"id": examples.ids[examples.order], "prediction": values}
    if is_multilabel:
        columns["prediction"] = ["|".join(map(str, np.flatnonzero(row > 0.5))) for row in values]
    elif values.ndim == 2:
        names = np.array(class_names or range(values.shape[1]), object)
        columns |= {"prediction": names[values.argmax(1)], "probability": values.max(1)}
    if examples.kinds is not None:
        columns["type"] = examples.kinds[examples.order]
    return pd.DataFrame(columns).infer_objects()
