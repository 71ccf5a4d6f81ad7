"""Pictures of a `DecisionTrace` over time, below the robot's foot contacts."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from experiments.analysis import plots
from experiments.analysis.decision_trace import DecisionTrace

TEMPERATURE_FORMULAS = {
    "scale": "T = R(s) × max(1, floor / mean R) / η",
    "clip": "T = max(R(s), floor) / η",
}


def plot_active_tiles(trace: DecisionTrace, activities: Mapping[str, np.ndarray]) -> Figure:
    """Plot a raster for each kind of tile, from booleans of shape (decisions, tiles)."""
    figure, all_axes = _create_timeline(trace, len(activities), "Active tiles")
    edges = _get_time_edges(trace)
    period = (trace.gait and trace.gait.stride_seconds) or 2 * (edges[-1] - edges[0])
    phasors = np.diff(edges) * np.exp(2j * np.pi * (edges[:-1] - edges[0]) / period)
    for index, (axes, (name, activity)) in enumerate(
        zip(all_axes, activities.items(), strict=True)
    ):
        is_always, is_never = activity.all(axis=0), ~activity.any(axis=0)
        order = np.lexsort((np.angle(phasors @ activity) % (2 * np.pi), is_never, ~is_always))
        colormap = ListedColormap(["white", plots.COLORS[index]])
        rows = np.arange(activity.shape[1] + 1)
        axes.pcolormesh(edges, rows, activity[:, order].T, cmap=colormap, vmin=0, vmax=1)
        axes.set(ylabel=f"{name} tiles, by when active", ylim=(rows[-1], 0))
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.set_title(
            f"{activity.sum(axis=1).mean():.1f} of {rows[-1]} {name} tiles are active on average; "
            f"{is_always.sum()} throughout, and {is_never.sum()} never",
            loc="left",
            fontsize=10,
        )
    return figure


def plot_temperature(trace: DecisionTrace) -> Figure:
    """Plot the training temperature of each decision and, if the agent has one, R(s)."""
    reliabilities = [item.reliability for item in trace.decisions if item.reliability]
    subject = "Reliability and temperature" if reliabilities else "Temperature"
    figure, all_axes = _create_timeline(trace, 1 + bool(reliabilities), subject)
    edges, title = _get_time_edges(trace), ""
    if reliabilities:
        values, (_, mean, floor, rule) = [item.value for item in reliabilities], reliabilities[0]
        all_axes[0].stairs(values, edges, baseline=None, color=plots.COLORS[0], lw=2, label="R(s)")
        all_axes[0].axhline(mean, color=plots.COLORS[0], linestyle=":", label="mean R")
        all_axes[0].axhline(floor, color="0.3", linestyle="--", label="floor")
        all_axes[0].set_ylim(0, 1.25 * max(*values, mean, floor) or 1)
        meaning = "R(s) predicts the size of future TD errors"
        plots.label_axes(all_axes[0], "", "R(s) (reward units)", meaning)
        title = TEMPERATURE_FORMULAS[rule]
    temperatures = [item.draw.temperature for item in trace.decisions if item.draw]
    all_axes[-1].stairs(temperatures, edges, baseline=None, color=plots.COLORS[1], lw=2)
    all_axes[-1].set_ylim(0, 1.25 * max(temperatures) or 1)
    plots.label_axes(all_axes[-1], all_axes[-1].get_xlabel(), "T (reward units)", title)
    return figure


def _get_time_edges(trace: DecisionTrace) -> np.ndarray:
    return np.array([*(decision.time for decision in trace.decisions), trace.end_time], float)


def _create_timeline(
    trace: DecisionTrace, panel_count: int, subject: str
) -> tuple[Figure, list[Axes]]:
    """Return a figure with the foot contacts drawn, and `panel_count` empty axes below them."""
    gait = trace.gait
    has_feet = bool(gait and gait.foot_names)
    heights = [1.2] * has_feet + [2.4] * panel_count
    figure = Figure(figsize=(10, sum(heights) + 1), layout="constrained")
    all_axes = list(
        figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights).flat
    )
    if gait is None:
        figure.suptitle(f"{subject} in the first {len(trace.decisions)} decisions of an episode")
        all_axes[-1].set(xlabel="decision", xlim=(0, trace.end_time))
        all_axes[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
        return figure, all_axes
    start, end = gait.times[[0, -1]]
    all_axes[-1].set(xlabel="simulated time (s)", xlim=(start, end))
    span = f"over {end - start:.1f} s of a motion that has no regular stride"
    if gait.stride_seconds:
        span = f"along strides of {gait.stride_seconds:.2f} s"
        for time in np.arange(start, end - gait.stride_seconds / 2, gait.stride_seconds)[1:]:
            for axes in all_axes:
                axes.axvline(time, color="black", linestyle=":", linewidth=1, zorder=3)
    figure.suptitle(f"{subject} {span}" + ", until the robot fell" * gait.has_fallen)
    if has_feet:
        axes = all_axes.pop(0)
        for foot, is_down in enumerate(gait.contacts.T):
            axes.fill_between(gait.times, foot - 0.35, foot + 0.35, is_down, color="0.35")
        axes.set_yticks(range(len(gait.foot_names)), map(plots.escape_label, gait.foot_names))
        axes.set_ylim(len(gait.foot_names) - 0.5, -0.5)
        axes.set_title("Feet on the ground", loc="left", fontsize=10)
    return figure, all_axes
