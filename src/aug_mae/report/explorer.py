"""What the page's interactive map shows of a run, as plain values for `explorer.js`."""

from typing import Any

import numpy as np

from aug_mae.answers.search import similar
from aug_mae.report.finished_run import FinishedRun
from aug_mae.report.projection import place_among

NEIGHBOURS = 10


def map_data(run: FinishedRun) -> dict[str, Any]:
    snapshot = run.snapshot
    z, ids, labels = snapshot.map_embeddings, snapshot.map_ids, snapshot.map_labels
    z, points = z.astype(np.float32), run.points
    if len(z) > len(points):
        points = place_among(z, snapshot.embeddings.astype(np.float32), points)
    kinds = snapshot.map_kinds
    codes = None if kinds is None else np.unique(kinds, return_inverse=True)[1]
    colourings = {"label": labels, "kind": kinds}
    neighbours, cosines = similar(z, np.arange(len(z)), codes, NEIGHBOURS)
    total, names = snapshot.num_examples, snapshot.map_names
    return {
        "x": points[:, 0].astype(float).round(3).tolist(),
        "y": points[:, 1].astype(float).round(3).tolist(),
        "ids": ids.tolist(),
        "names": None if names is None else names.tolist(),
        "total": None if total is None else int(total),
        "neighbours": neighbours.tolist(),
        "similarities": (100 * cosines)
        .round()
        .astype(int)
        .tolist(),  # Hundredths keep the page small.
        "colourings": {name: _colouring(v) for name, v in colourings.items() if v is not None},
    }


def _colouring(values: np.ndarray) -> dict[str, Any]:
    """Numbers with null for a gap, or names from the commonest down with each point's place."""
    if values.dtype.kind == "f":
        return {"values": np.where(np.isnan(values), None, values).tolist()}  # type: ignore[call-overload]
    names, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    order = (-counts).argsort(stable=True)
    return {"names": names[order].tolist(), "codes": order.argsort()[codes].tolist()}
