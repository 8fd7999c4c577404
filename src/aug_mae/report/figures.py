"""Each figure as a function from arrays to the axes that it drew on."""

from collections.abc import Mapping, Sequence
from itertools import takewhile

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullFormatter, StrMethodFormatter

from aug_mae.report.projection import circle_density

BLUE = "#2b6cb0"
ORANGE = "#dd6b20"
GREY = "#a0aec0"
COLOURS = [colour for i, colour in enumerate(mpl.color_sequences["tab10"]) if i != 7]  # No grey.

Curve = tuple[np.ndarray, np.ndarray]


def plain(text: str, limit: int = 40) -> str:
    """A user's text, cut to fit, with nothing that Matplotlib or SVG would interpret."""
    text = "".join(char if char.isprintable() else " " for char in text)
    return (text if len(text) <= limit else f"{text[: limit - 1]}…").replace("$", r"\$")


def short_names(names: Sequence[str], limit: int) -> list[str]:
    """`plain` names that still differ: a shared start goes first, and else each gets its number."""
    start = len(list(takewhile(lambda own: len(set(own)) == 1, zip(*names, strict=False))))
    cuts = (min(start, len(name) - limit + 1) if len(name) > limit else 0 for name in names)
    short = [
        plain("…" * bool(cut) + name[cut:], limit) for cut, name in zip(cuts, names, strict=True)
    ]
    if len(set(short)) < len(set(names)):
        return [f"{number}. {name}" for number, name in enumerate(short, start=1)]
    return short


def alignment_histogram(ax: Axes, on_circle: np.ndarray, in_full: np.ndarray) -> Axes:
    """Distances within positive pairs, after reducing to the circle and before."""
    bins = np.linspace(0, 2, 41).tolist()
    for distances, where, style in (
        (on_circle, "on the circle", {"color": BLUE, "alpha": 0.75}),
        (in_full, "at full width", {"color": ORANGE, "histtype": "step", "linewidth": 1.5}),
    ):
        shares = np.full(len(distances), 100 / len(distances))
        label = f"{where}, mean {distances.mean():.3f}"
        ax.hist(distances.clip(0, 2), bins, weights=shares, label=label, **style)  # type: ignore[arg-type]
        ax.axvline(distances.mean(), color=style["color"], linestyle="--", ymax=0.75)
    ax.set(xlabel="distance within a pair", ylabel="% of pairs", xlim=(0, 2))
    ax.margins(y=0.3)
    ax.legend(loc="upper right")
    return ax


def uniformity_ring(
    ax: Axes, points: np.ndarray, darkest: float = 2.5, with_scale: bool = True
) -> Axes:
    """The density of the points' directions, as a ring."""
    density = circle_density(points)
    angles, radii = np.meshgrid(np.linspace(0, 2 * np.pi, len(density) + 1), [0.74, 1])
    ring = ax.pcolormesh(
        radii * np.cos(angles),
        radii * np.sin(angles),
        density[None],
        cmap="Blues",
        vmin=0,
        vmax=darkest,
        rasterized=True,
    )
    if with_scale:
        ax.figure.colorbar(ring, ax=ax, shrink=0.7, label="density (1 is even)", extend="max")
    ax.set_aspect("equal")
    ax.set_axis_off()
    return ax


def embedding_map(
    ax: Axes, points: np.ndarray, labels: np.ndarray, class_names: Sequence[str]
) -> Axes:
    """The largest classes get a colour each. A negative label is no class."""
    sizes = np.bincount(labels[labels >= 0])
    shown = sorted(np.argsort(-sizes, kind="stable")[: min(len(COLOURS), (sizes > 0).sum())])
    size = float(np.clip(12_000 / len(points), 4, 40))
    groups = [
        (labels == k, c, plain(class_names[k], 24)) for k, c in zip(shown, COLOURS, strict=False)
    ]
    if (rest := ~np.isin(labels, shown)).any():
        groups.insert(0, (rest, GREY if shown else BLUE, "other or none"))
    dots = [
        ax.scatter(
            points[rows, 0], points[rows, 1], s=size, color=colour, linewidths=0, rasterized=True
        )
        for rows, colour, _ in groups
    ]
    if shown:
        legend = ax.legend(
            dots,
            ["class"]
            * len(dots),  # The names come after: Matplotlib hides those that start with _.
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            ncols=5 if max(len(name) for *_, name in groups) < 5 else 2,
            markerscale=(40 / size) ** 0.5,
            columnspacing=1,
            handletextpad=0.2,
        )
        for text, (*_, name) in zip(legend.get_texts(), groups, strict=True):
            text.set_text(name)
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set(visible=True, color=GREY)
    return ax


def curves(ax: Axes, named: Mapping[int, Curve], xlabel: str = "epoch") -> Axes:
    """A curve for each run under its number, which picks the colour."""
    for number, (x, values) in named.items():
        colour, marker = COLOURS[number % len(COLOURS)], "o" if len(x) <= 30 else None
        ax.plot(x, values, color=colour, marker=marker, markersize=3, linewidth=1.2)
    ax.set_xlabel(xlabel)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.ticklabel_format(axis="y", useOffset=False)
    return ax


def bound_by_epoch(ax: Axes, epochs: np.ndarray, loss: np.ndarray, bound: np.ndarray) -> Axes:
    ax.plot(epochs + 1, loss, "o-", color=BLUE, markersize=3, label="reconstruction loss")
    ax.plot(epochs + 1, bound, "o-", color=ORANGE, markersize=3, label="its lower bound")
    ax.set(xlabel="epoch", ylabel="value")
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.legend(loc="center right")
    return ax


def loss_against_alignment(
    ax: Axes, epochs: np.ndarray, loss: np.ndarray, alignment: np.ndarray
) -> Axes:
    ax.plot(alignment, loss, color=GREY, linewidth=1, zorder=1)
    ax.scatter(alignment, loss, c=epochs, s=18, zorder=2)
    for end, rise in ((0, 6), (-1, -12)):
        text, place = f"epoch {epochs[end] + 1:.0f}", (alignment[end], loss[end])
        ax.annotate(text, place, (0, rise), textcoords="offset points", ha="center")
    ax.set(xlabel="context alignment loss", ylabel="reconstruction loss")
    ax.margins(0.2)
    ax.xaxis.set_major_locator(MaxNLocator(3))
    return ax


def hiding_against(ax: Axes, values: np.ndarray, probability: np.ndarray, name: str) -> Axes:
    """Each node's probability of being hidden, on the whole scale so that no effect is inflated."""
    ax.scatter(values, probability, s=7, color=BLUE, alpha=0.35, linewidths=0, rasterized=True)
    if values.max() > 30:
        ax.set_xscale("symlog", linthresh=1, linscale=0.3)
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set(xlabel=name, ylabel="generator's probability of hiding", ylim=(-0.02, 1.02))
    return ax
