"""Figures in one style: Okabe and Ito's colorblind-safe palette, with units on every axis."""

import io
import logging
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import AutoLocator, EngFormatter
from numpy.typing import ArrayLike

from experiments.analysis.bootstrap import Estimate, compute_confidence_band, compute_estimate, iqm
from experiments.analysis.fonts import use_fallback_fonts
from learning.files import open_atomic

COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
LINE_STYLES = ("-", "--", ":", "-.")
FIGURE_SUFFIXES = (".png", ".pdf", ".svg")
SPEED_LABEL = "speed (m/s)"
NO_CURVE_MESSAGE = "No learning curve: its first point comes after 1,000 decisions."
MAX_BAND_POINTS = 300
MAX_X_INTERVALS, MAX_LABEL_WIDTH = 5, 32

logger = logging.getLogger(__name__)


def create_figure(column_count: int = 1, row_count: int = 1) -> tuple[Figure, list[Axes]]:
    """Return a figure, which needs no display, and its axes in row-major order."""
    figure = Figure(figsize=(4.6 * column_count + 0.6, 3.5 * row_count), layout="constrained")
    all_axes = list(figure.subplots(row_count, column_count, squeeze=False).ravel())
    for axes in all_axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    return figure, all_axes


def save_figure(figure: Figure, path: Path) -> None:
    """Write a figure atomically, in the format that the suffix of `path` names."""
    if path.suffix.lower() not in FIGURE_SUFFIXES:
        raise ValueError(
            f"Expected a file name that ends in {', '.join(FIGURE_SUFFIXES)} but got {path.name!r}."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    with use_fallback_fonts(figure) as missing_characters, open_atomic(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=150)
    if missing_characters:
        logger.warning(
            f"No installed font has the characters {missing_characters!r}, so {path} shows boxes "
            "for them. Install a font that has them, such as one of the Noto family."
        )


def render_svg(figure: Figure) -> bytes:
    """Return a figure as SVG with its labels as text, which a browser draws in its own fonts."""
    buffer = io.BytesIO()
    options: Any = {"svg.fonttype": "none", "svg.hashsalt": "figure"}
    with use_fallback_fonts(figure), matplotlib.rc_context(options):
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()


def remove_empty_panels(figure: Figure) -> bool:
    """Remove the axes whose lines have no finite point, and return whether anything remains."""
    empty_axes = [axes for axes in figure.axes if _is_empty(axes)]
    if not empty_axes:
        return True
    row_count, column_count = empty_axes[0].get_gridspec().get_geometry()  # type: ignore[union-attr]
    is_one_row = row_count == 1 and column_count == len(figure.axes)
    for axes in empty_axes:
        axes.remove()
    if is_one_row and figure.axes:
        grid = figure.add_gridspec(1, len(figure.axes))
        for index, axes in enumerate(figure.axes):
            axes.set_subplotspec(grid[index])
        figure.set_figwidth((figure.get_figwidth() - 1.5) * len(figure.axes) / column_count + 1.5)
    return bool(figure.axes)


def _is_empty(axes: Axes) -> bool:
    has_points = np.isfinite(axes.dataLim.get_points()).all()
    return bool(axes.lines and axes.get_gridspec() and not (has_points or axes.texts))


def get_line_style(index: int) -> dict[str, Any]:
    """Return the color and line style of series number `index`."""
    cycle, color_index = divmod(index, len(COLORS))
    return {"color": COLORS[color_index], "linestyle": LINE_STYLES[cycle % len(LINE_STYLES)]}


def escape_label(text: str) -> str:
    """Escape a user's text, so that matplotlib neither parses it nor omits it from a legend."""
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def label_axes(
    axes: Axes, x_label: str, y_label: str, title: str = "", legend: bool = True
) -> None:
    """Set the axis labels and the title, and add a legend if any series has a label."""
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.set_title(title, loc="left", fontsize=10)
    # The default locator assumes labels of three characters, so longer ones would collide.
    if type(axes.xaxis.get_major_locator()) is AutoLocator:
        axes.locator_params("x", nbins=MAX_X_INTERVALS)
    if x_label in ("decisions", "environment steps"):
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if legend and 0 < len(axes.get_legend_handles_labels()[0]) <= len(COLORS) * len(LINE_STYLES):
        axes.legend(fontsize=7.5, framealpha=0.8, edgecolor="none")


def plot_band(
    axes: Axes, x: ArrayLike, curves: ArrayLike, label: str, index: int, **line_options: Any
) -> None:
    """Plot the IQM over seeds with its confidence band.

    Args:
        x: Shape (points,).
        curves: Shape (seeds, points). With no seed, only the legend entry is added.
        index: Selects the color.
    """
    x, curves, style = np.asarray(x), np.asarray(curves, float), get_line_style(index)
    if not curves.size:
        axes.plot([], [], label=escape_label(label), **style)
        return
    options: dict[str, Any] = style | {"marker": "o" if len(x) == 1 else ""} | line_options
    axes.plot(x, iqm(curves), label=escape_label(label), **options)
    points = np.unique(np.linspace(0, len(x) - 1, MAX_BAND_POINTS).round().astype(int))
    low, high = compute_confidence_band(curves[:, points])
    axes.fill_between(x[points], low, high, color=style["color"], alpha=0.15, linewidth=0)


def plot_estimates(
    axes: Axes, x: ArrayLike, estimates: Sequence[Estimate], label: str, index: int
) -> None:
    """Plot one estimate for each `x`, with a band through their intervals."""
    values, low, high = np.transpose([estimate[:3] for estimate in estimates])
    style = get_line_style(index)
    axes.plot(x, values, marker="o", markersize=3, label=escape_label(label), **style)
    axes.fill_between(x, low, high, color=style["color"], alpha=0.15, linewidth=0)


def plot_scores(axes: Axes, scores: Mapping[str, ArrayLike], x_label: str, title: str = "") -> None:
    """Plot one row for each label: a dot for each seed, and the IQM with its interval.

    Diverged seeds, whose score is -inf, are counted in the row's label.
    """
    labels = []
    for row, (label, samples) in enumerate(scores.items()):
        values = np.asarray(samples, float)
        value, low, high, _ = compute_estimate(values)
        axes.plot(values, np.full(len(values), row + 0.2), ".", color="0.6", markersize=4)
        axes.plot([low, high], [row, row], "-", [value], [row], "o", color=COLORS[0])
        diverged_count = np.isneginf(values).sum()
        suffix = f" ({diverged_count} diverged)" if diverged_count else ""
        labels.append(escape_label(textwrap.fill(label + suffix, MAX_LABEL_WIDTH)))
    figure = axes.get_figure(root=True)
    assert figure is not None
    row_inches = 0.08 + 0.14 * max((label.count("\n") + 1 for label in labels), default=1)
    figure.set_figheight(max(figure.get_figheight(), 0.9 + row_inches * len(labels)))
    axes.set_yticks(range(len(labels)), labels, fontsize=8)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    label_axes(axes, x_label, "", title)
