"""Plot how a robot follows the commands of the task `velocity`, and its footfalls."""

import io
import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crawler.tasks.velocity import VelocityTask
from crawler.velocity_evaluation import VelocityTrace
from experiments.analysis import plots

AXIS_LABELS = ("forward (m/s)", "leftward (m/s)", "yaw rate (rad/s)")
FOOTFALL_CYCLES = 4


def plot_tracking(task: VelocityTask, traces: Sequence[VelocityTrace], title: str = "") -> Figure:
    """Plot each trace in one column: the three velocities, and the footfalls of its last cycles."""
    figure = Figure(figsize=(1.65 * len(traces) + 1.5, 7.5), layout="constrained")
    figure.suptitle(plots.escape_label(title), fontsize=10)
    grid = figure.subplots(4, len(traces), sharey="row", squeeze=False)
    seconds = max(trace.time[-1] for trace in traces)
    for column, trace in zip(grid.T, traces, strict=True):
        heading = ", ".join(f"{value:.2g}" for value in trace.command[0])
        column[0].set_title(f"({heading})" + ", fell" * int(trace.time[-1] < seconds), fontsize=9)
        for entry, axes in enumerate(column[:3]):
            _plot_velocity(axes, trace, entry, task.gait.cycle_steps)
            axes.set_xlim(0, seconds)
        _plot_footfalls(column[3], trace, task)
    for axes, label in zip(grid[:, 0], (*AXIS_LABELS, "foot on the ground"), strict=True):
        axes.set_ylabel(label)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
    figure.legend(
        *grid[0, 0].get_legend_handles_labels(), loc="outside lower right", ncols=3, frameon=False
    )
    figure.supxlabel("simulated time (s)", fontsize=10)
    return figure


def save_without_replacing(figure: Figure, directory: Path, stem: str) -> Path:
    """Return the first of STEM.png, STEM-2.png, ... that holds `figure` or can be created."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=150)
    for number in itertools.count(1):
        path = directory / f"{stem}{f'-{number}' * (number > 1)}.png"
        try:
            with path.open("xb") as file:
                file.write(buffer.getvalue())
        except FileExistsError:
            if not path.is_file() or path.read_bytes() != buffer.getvalue():
                continue
        break
    return path


def _plot_velocity(axes: Axes, trace: VelocityTrace, entry: int, cycle_steps: int) -> None:
    velocity, color = trace.velocity[:, entry], plots.COLORS[0]
    axes.plot(trace.time, velocity, color=color, alpha=0.25, linewidth=0.7, label="actual")
    if len(velocity) >= cycle_steps:
        window = np.full(cycle_steps, 1 / cycle_steps)
        time, mean = (np.convolve(values, window, "valid") for values in (trace.time, velocity))
        axes.plot(time, mean, color=color, label="mean over a gait cycle")
    axes.plot(trace.time, trace.command[:, entry], "--", color=plots.COLORS[1], label="commanded")
    axes.grid(alpha=0.25)


def _plot_footfalls(axes: Axes, trace: VelocityTrace, task: VelocityTask) -> None:
    steps, period = slice(-FOOTFALL_CYCLES * task.gait.cycle_steps, None), task.gait.control_period
    for foot, touch in enumerate(trace.touch[steps].T):
        spans = [(time - period, period) for time in trace.time[steps][touch]]
        axes.broken_barh(spans, (foot - 0.35, 0.7), color=plots.COLORS[2], antialiased=False)
    names = [plots.escape_label(leg.name) for leg in task.morphology.legs]
    axes.set_yticks(range(len(names)), names)
    axes.set(xlim=(trace.time[steps][0] - period, trace.time[-1]), ylim=(len(names) - 0.5, -0.5))
