"""Pictures of an `ActionSlice`: its tiles, its Boltzmann distribution and a Gibbs chain."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import CenteredNorm, PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, PercentFormatter
from PIL import Image
from scipy.special import entr

from experiments.analysis import plots
from experiments.analysis.action_slice import ActionSlice, get_bounded_mask, run_gibbs_chain
from experiments.analysis.fonts import use_fallback_fonts
from learning.files import open_atomic

GALLERY_ROWS, GALLERY_COLUMNS = 3, 4
TEMPERATURE_FACTORS = {0.25: "colder", 1: "as in training", 4: "hotter"}
WEIGHT_COLORMAP, PROBABILITY_COLORMAP = "RdBu_r", "Blues"
SWEEP_COUNT, STEPWISE_SWEEP_COUNT, SUMMARY_FRAME_COUNT = 3000, 6, 20
STEPWISE_MILLISECONDS, SUMMARY_MILLISECONDS, FINAL_MILLISECONDS = 700, 250, 3000
PATH_POINT_COUNT = 7


def plot_action_tiles(action_slice: ActionSlice, caption: str) -> Figure:
    """Plot the tiles with the largest weights one by one, beside the sum of all tiles."""
    tiles, weights = action_slice.tiles, action_slice.weights
    is_coupled = get_bounded_mask(tiles).sum(axis=1) > 1
    order = np.argsort(-np.abs(weights), kind="stable")
    coupled_indices = order[is_coupled[order]][:GALLERY_COLUMNS]
    indices = list(dict.fromkeys([*coupled_indices, *order]))[: GALLERY_ROWS * GALLERY_COLUMNS]
    figure = Figure(figsize=(11, 5.2), layout="constrained")
    figure.suptitle("Q is the sum of the weights of the tiles that contain an action")
    figure.supxlabel(caption, fontsize=9, color="0.3")
    halves = figure.add_gridspec(1, 2)
    gallery, total = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
    gallery.suptitle(f"{len(indices)} of the {len(tiles)} tiles, each with its weight", fontsize=10)
    norm = CenteredNorm(halfrange=1.3 * np.abs(weights).max())
    column_count = min(GALLERY_COLUMNS, math.ceil(math.sqrt(len(indices))))
    grid = gallery.add_gridspec(math.ceil(len(indices) / column_count), column_count)
    for cell_index, index in enumerate(indices):
        axes = gallery.add_subplot(grid[cell_index])
        corner, size, limits = np.zeros(2), np.ones(2), np.ones(2)
        dimensions = slice(len(tiles.levels))
        corner[dimensions], limits[dimensions] = tiles.low[index], tiles.levels
        size[dimensions] += tiles.high[index] - tiles.low[index]
        color = colormaps[WEIGHT_COLORMAP](norm(weights[index]))
        axes.add_patch(
            Rectangle((corner[0], corner[1]), *size, fc=color, ec="black", lw=1.5, clip_on=False)
        )
        axes.set(xlim=(0, limits[0]), ylim=(0, limits[1]), xticks=[], yticks=[], box_aspect=1)
        axes.spines[:].set_color("0.75")
        axes.spines[:].set_zorder(0)
        axes.set_title(f"{weights[index]:+.2g}" + ", coupled" * int(is_coupled[index]), fontsize=9)
    axes = total.subplots()
    q_values, label = action_slice.q_values, "Q, up to a constant"
    if q_values.ndim == 1:
        _plot_bars(axes, action_slice, q_values, label)
    else:
        image = _plot_grid(axes, action_slice, q_values, cmap=WEIGHT_COLORMAP, norm=CenteredNorm())
        total.colorbar(image, label=label, shrink=0.8)
    axes.set_title(f"The sum of all {len(tiles)}", fontsize=10)
    return figure


def plot_boltzmann(action_slice: ActionSlice, caption: str) -> Figure:
    """Plot the Boltzmann distribution at three temperatures."""
    figure = Figure(figsize=(12, 4.4), layout="constrained")
    figure.suptitle("An action's probability is proportional to exp(Q / T)")
    figure.supxlabel(caption, fontsize=9, color="0.3")
    all_axes = figure.subplots(1, len(TEMPERATURE_FACTORS), sharey=len(action_slice.names) == 1)
    for axes, (factor, name) in zip(all_axes, TEMPERATURE_FACTORS.items(), strict=True):
        probabilities = action_slice.compute_probabilities(factor)
        if probabilities.ndim == 1:
            _plot_bars(axes, action_slice, probabilities, "probability")
        else:
            image = _plot_grid(axes, action_slice, probabilities, cmap=PROBABILITY_COLORMAP, vmin=0)
            figure.colorbar(image, format=PercentFormatter(1), shrink=0.8)
        axes.set_title(
            f"T = {factor * action_slice.temperature:.2g}, {name}\n"
            f"entropy {entr(probabilities).sum():.2f} of {np.log(probabilities.size):.2f} nats",
            fontsize=10,
        )
    return figure


def render_gibbs_chain(action_slice: ActionSlice, caption: str) -> Iterator[tuple[Any, int]]:
    """Yield each frame of a chain at the training temperature, with its milliseconds."""
    exact = action_slice.compute_probabilities(1)
    logits = action_slice.q_values / action_slice.temperature
    points = run_gibbs_chain(logits, SWEEP_COUNT, np.random.default_rng(0))
    samples = np.ravel_multi_index(tuple(points[2::2].T), exact.shape)

    def compute_frequencies(sweep_count: int) -> np.ndarray:
        counts = np.bincount(samples[:sweep_count], minlength=exact.size)
        return counts.reshape(exact.shape) / max(sweep_count, 1)

    curve_sweeps = np.unique(np.geomspace(1, SWEEP_COUNT, 200).round().astype(int))
    distances = np.array([np.abs(compute_frequencies(n) - exact).sum() / 2 for n in curve_sweeps])
    figure = Figure(figsize=(12, 4.6), dpi=90, layout="constrained")
    canvas, title = FigureCanvasAgg(figure), figure.suptitle("Gibbs sampling")
    figure.supxlabel(caption, fontsize=9, color="0.3")
    chain_axes, frequency_axes, distance_axes = figure.subplots(1, 3)
    style = {"cmap": PROBABILITY_COLORMAP, "norm": PowerNorm(0.5, 0, exact.max())}
    _plot_grid(chain_axes, action_slice, exact, **style)
    frequency_image = _plot_grid(frequency_axes, action_slice, exact, **style)
    figure.colorbar(frequency_image, format=PercentFormatter(1), shrink=0.7)
    chain_axes.set_title(f"The exact distribution at T = {action_slice.temperature:.2g}", size=10)
    frequency_axes.set_title("The chain's samples, one per sweep", size=10)
    distance_axes.set(xscale="log", xlim=(1, SWEEP_COUNT), ylim=(0, 1), box_aspect=1)
    distance_axes.set(xlabel="sweeps", ylabel="total variation")
    distance_axes.set_title("The distance between the two", size=10)
    color = plots.COLORS[1]
    candidates = chain_axes.add_patch(Rectangle((0, 0), 0, 0, fill=False, ec=color, ls="--", lw=2))
    (path,) = chain_axes.plot([], [], ".-", color=color, linewidth=1.5)
    (marker,) = chain_axes.plot([], [], "o", color=color, markersize=12, markeredgecolor="white")
    (curve,) = distance_axes.plot([], [], color=plots.COLORS[0])
    animated_artists = title, frequency_image, candidates, path, marker, curve
    for artist in animated_artists:
        artist.set_animated(True)
    with use_fallback_fonts(figure):
        frequency_image.set_visible(False)
        canvas.draw()
        frequency_image.set_visible(True)
        background = canvas.copy_from_bbox(figure.bbox)
        for step, milliseconds in _iterate_frame_steps():
            sweep_count, dimension = step // 2, (step - 1) % 2
            is_stepwise = 0 < step <= 2 * STEPWISE_SWEEP_COUNT
            text = (
                f"After {sweep_count:,} sweeps" if step else "The chain starts at a random action"
            )
            if is_stepwise:
                drawn, held = (action_slice.names[index] for index in (dimension, 1 - dimension))
                text = f"Sweep {(step + 1) // 2}: draw {drawn} from the dashed cells, given {held}"
            title.set_text(plots.escape_label(text))
            corner, size = points[step] - 0.5, np.ones(2)
            corner[dimension], size[dimension] = -0.5, exact.shape[dimension]
            candidates.set(bounds=(*corner, *size), visible=is_stepwise)
            path.set_data(*points[: step + 1][-PATH_POINT_COUNT:].T)
            marker.set_data(*points[step, :, None])
            frequency_image.set_data(compute_frequencies(sweep_count).T)
            is_shown = curve_sweeps <= sweep_count
            curve.set_data(curve_sweeps[is_shown], distances[is_shown])
            canvas.restore_region(background)
            for artist in (*animated_artists, *frequency_axes.spines.values()):
                figure.draw_artist(artist)
            yield Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"), milliseconds


def save_animation(frames: Iterator[tuple[Any, int]], path: Path) -> None:
    """Write images, each with its milliseconds, atomically as a looping GIF."""
    images, durations = zip(*frames, strict=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    first, *others = (image.quantize(method=Image.Quantize.MAXCOVERAGE) for image in images)
    with open_atomic(path) as file:
        first.save(file, "GIF", save_all=True, append_images=others, duration=durations, loop=0)


def _iterate_frame_steps() -> Iterator[tuple[int, int]]:
    """Yield the index of the chain's point and the milliseconds of each frame."""
    yield from ((step, STEPWISE_MILLISECONDS) for step in range(2 * STEPWISE_SWEEP_COUNT + 1))
    sweep_counts = np.geomspace(STEPWISE_SWEEP_COUNT, SWEEP_COUNT, SUMMARY_FRAME_COUNT)[1:-1]
    yield from ((2 * round(count), SUMMARY_MILLISECONDS) for count in sweep_counts)
    yield 2 * SWEEP_COUNT, FINAL_MILLISECONDS


def _plot_bars(axes: Axes, action_slice: ActionSlice, values: np.ndarray, label: str) -> None:
    axes.bar(np.arange(len(values)), values, color=plots.COLORS[0])
    axes.set(xlabel=_format_axis_label(action_slice.names[0]), ylabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _plot_grid(axes: Axes, action_slice: ActionSlice, values: np.ndarray, **style: Any) -> Any:
    image = axes.imshow(values.T, origin="lower", aspect="auto", **style)
    axes.set(box_aspect=1, autoscale_on=False)
    for axis, name in zip((axes.xaxis, axes.yaxis), action_slice.names, strict=True):
        axis.set_major_locator(MaxNLocator(integer=True))
        axis.set_label_text(_format_axis_label(name))
    return image


def _format_axis_label(name: str) -> str:
    return f"{plots.escape_label(name)} (level)"
