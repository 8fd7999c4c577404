"""The figures that a set of runs gives, side by side, each with a note on how to read it."""

import io
import math
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from aug_mae.report import figures
from aug_mae.report.finished_run import FinishedRun

Runs = Sequence[FinishedRun]

CURVES = {
    "train/loss": "training loss",
    "mask/alpha": "alpha: the generator's share",
    "val/accuracy": "validation accuracy",
    "val/micro_f1": "validation micro-F1",
    "val/r2": "validation R²",
    "val/link_auc": "validation link AUC",
    "embed/uniformity": "uniformity (lower is more even)",
    "embed/neighbor_alignment": "neighbour alignment (lower is closer)",
    "embed/label_alignment": "same-label alignment (lower is closer)",
    "embed/effective_rank": "effective rank",
    "mask/rate": "share of nodes hidden",
    "mask/spread": "spread of the generator's probabilities",
    "mask/hardness": "mask hardness (1 is as random)",
}
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "svg.fonttype": "none",  # The browser's fonts know more scripts than Matplotlib's.
    "text.usetex": False,
}
_MAX_COLUMNS = 4
_DPI = 130
# Our unusual resolution, in dots a metre, is how a figure of ours is known again.
PNG_SIGNATURE = re.escape(b"pHYs" + round(_DPI / 0.0254).to_bytes(4) * 2)


@dataclass(frozen=True)
class Exhibit:
    name: str
    title: str
    note: str
    figure: Figure

    def render(self, file_format: str) -> bytes:
        buffer = io.BytesIO()
        with mpl.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            self.figure.savefig(buffer, format=file_format, dpi=_DPI)
        return buffer.getvalue()


def exhibits(runs: Runs) -> list[Exhibit]:
    """Those figures for which at least one of the runs has the data."""
    for run, name in zip(runs, figures.short_names([run.name for run in runs], 36), strict=True):
        run.short_name = name
    with mpl.rc_context(_STYLE):
        return [
            Exhibit(name, title, note, figure)
            for name, (title, draw, note) in GALLERY.items()
            if (figure := draw(runs)) is not None
        ]


def _grid(
    count: int, rows_each: int = 1, height: float = 2.8, **sharing: Any
) -> tuple[Figure, list]:
    """For each of `count` items, `rows_each` axes one above the other."""
    columns = math.ceil(count / math.ceil(count / _MAX_COLUMNS))
    bands = math.ceil(count / columns)
    width = 4.6 if columns == 1 else 3.3
    figure = Figure((width * columns, height * rows_each * bands), layout="constrained")
    axes = figure.subplots(bands * rows_each, columns, squeeze=False, **sharing)
    groups = list(axes.reshape(bands, rows_each, columns).swapaxes(1, 2).reshape(-1, rows_each))
    for unused in groups[count:]:
        for ax in unused:
            ax.remove()
    return figure, groups[:count]


def _for_each(runs: Runs, draw: Callable[..., Any], **layout: Any) -> Figure | None:
    if not runs:
        return None
    figure, groups = _grid(len(runs), **layout)
    for run, axes in zip(runs, groups, strict=True):
        detail = draw(run, *axes)
        axes[0].set_title(run.short_name + (f"\n{detail}" if detail else ""))
    return figure


def _map(runs: Runs) -> Figure | None:
    def draw(run: FinishedRun, ax: Any) -> None:
        figures.embedding_map(ax, run.points, run.snapshot.labels, list(run.snapshot.class_names))

    return _for_each(runs, draw, height=4)


def _alignment(runs: Runs) -> Figure | None:
    def draw(run: FinishedRun, ax: Any) -> str:
        figures.alignment_histogram(ax, run.pair_distances(True), run.pair_distances(False))
        return run.positive_pairs[0]

    return _for_each([run for run in runs if run.positive_pairs[1].size], draw, sharey=True)


def _uniformity(runs: Runs) -> Figure | None:
    def draw(run: FinishedRun, ax: Any) -> None:
        figures.uniformity_ring(ax, run.points, with_scale=run is runs[-1])
        circle, full = run.uniformity(True), run.uniformity(False)
        text = f"on the circle\n{circle:.2f}\n\nat full width\n{full:.2f}"
        ax.text(0, 0, text, ha="center", va="center")

    return _for_each(runs, draw)


def _curves(runs: Runs) -> Figure | None:
    found = {
        title: {n: curve for n, run in enumerate(runs) if len((curve := run.curve(key))[0]) > 1}
        for key, title in CURVES.items()
    }
    if not (found := {title: named for title, named in found.items() if named}):
        return None
    lengths = [run.curve("train/loss")[0].max(initial=0) + 1 for run in runs]
    xlabel, unit = "epoch", [1.0] * len(runs)
    if len(set(lengths)) > 1:
        xlabel, unit = "% of the run", [100 / length for length in lengths]
    figure, groups = _grid(len(found), height=2.3)
    for (title, named), (ax,) in zip(found.items(), groups, strict=True):
        scaled = {n: ((epochs + 1) * unit[n], values) for n, (epochs, values) in named.items()}
        figures.curves(ax, scaled, xlabel).set_title(title)
    if len(runs) > 1:
        lines = [
            Line2D([], [], color=c) for c, _ in zip(figures.COLOURS * len(runs), runs, strict=False)
        ]
        names = [f" {run.short_name}" for run in runs]
        figure.legend(lines, names, loc="outside upper center", ncols=min(len(runs), _MAX_COLUMNS))
    return figure


def _theorem(runs: Runs) -> Figure | None:
    def draw(run: FinishedRun, upper: Any, lower: Any) -> None:
        epochs, loss = run.curve("embed/reconstruction")
        figures.bound_by_epoch(upper, epochs, loss, run.curve("embed/bound")[1])
        figures.loss_against_alignment(lower, epochs, loss, run.curve("embed/context_alignment")[1])

    measured = [run for run in runs if len(run.curve("embed/bound")[0]) > 1]
    return _for_each(measured, draw, rows_each=2, height=2.5)


def _generator(runs: Runs) -> Figure | None:
    def draw(run: FinishedRun, upper: Any, lower: Any) -> str:
        snapshot, probability = run.snapshot, run.snapshot.hide_probability
        figures.hiding_against(upper, snapshot.degree, probability, "degree")
        figures.hiding_against(lower, snapshot.error, probability, "reconstruction error")
        return f"spread {np.std(probability):.3f}"

    return _for_each([run for run in runs if run.snapshot.hide_probability.size], draw, rows_each=2)


GALLERY: dict[str, tuple[str, Callable[[Runs], Figure | None], str]] = {
    "map": (
        "Map of the embeddings",
        _map,
        "Each dot is a node or a graph. t-SNE places up to 3,000, and the page adds up to 50,000 "
        "among them. Dots that lie together have similar embeddings; the sizes of groups and the "
        "gaps between them mean little.",
    ),
    "alignment": (
        "Alignment",
        _alignment,
        "Distances between unit-length embeddings that belong together: the further left, the "
        "better aligned. The bars are taken after reducing to a circle by t-SNE, and the outline "
        "in the embedding space itself. Dashed lines mark the means.",
    ),
    "uniformity": (
        "Uniformity",
        _uniformity,
        "Where the embeddings fall on a circle. An even ring and a lower number mean that they use "
        "the whole space. t-SNE spreads any input out, so trust the number at full width more: it "
        "is 0 for a collapsed model and near -4 for a perfectly even one.",
    ),
    "curves": (
        "Training",
        _curves,
        "The loss should fall, though it can rise again as alpha makes the masks harder. Losses "
        "of different methods do not compare. An effective rank near 1 means collapse.",
    ),
    "theorem": (
        "Reconstruction bounds alignment",
        _theorem,
        "Above: the reconstruction loss can never fall below a bound that is set by how well two "
        "maskings of one node agree. Below: the two losses against each other. The bound is "
        "loose, so they need not fall together.",
    ),
    "generator": (
        "What the generator hides",
        _generator,
        "Each dot is a node. A flat band means that the masks are as good as random, and dots at "
        "0 and 1 alone that the same nodes are hidden every time. A rise with the error means "
        "that the generator has found the hard nodes.",
    ),
}
