"""Read the metrics of runs, and plot their learning curves."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from experiments.analysis import plots

COLUMNS = ("decisions", "sim_seconds", "mean_reward", "speed", "mean_return")
MAX_MARKED_POINTS = 30
EXPECTED_FORMAT = (
    "Expected UTF-8 CSV with the header in the first line, commas between fields, and plain "
    "numbers with a decimal point. If a spreadsheet saved the file, save it again in that form."
)


def read_metrics(path: Path) -> dict[str, np.ndarray]:
    """Return the plotted columns of a metrics.csv. An empty cell is NaN.

    Raises:
        ValueError: The file is in another format. The message names the line and the cause.
    """
    try:
        return _parse_metrics(path.read_text(encoding="utf-8-sig").splitlines())
    except UnicodeDecodeError:
        cause = "it is not UTF-8 text"
    except (ValueError, csv.Error) as error:
        cause = str(error)
    raise ValueError(f"Cannot read {path}: {cause}. {EXPECTED_FORMAT}")


def _parse_metrics(lines: list[str]) -> dict[str, np.ndarray]:
    rows = [
        (number, [cell.strip() for cell in cells])
        for number, cells in enumerate(csv.reader(lines, skipinitialspace=True), 1)
        if any(map(str.strip, cells))
    ]
    if not rows:
        raise ValueError("it is empty")
    header_number, header = rows[0][0], [name.lower() for name in rows[0][1]]
    for separator, name in {";": "semicolons", "\t": "tabs"}.items():
        if f"decisions{separator}" in header[0]:
            raise ValueError(f"its fields are separated by {name}")
    if missing := [name for name in COLUMNS if header.count(name) != 1]:
        raise ValueError(
            f"line {header_number} must name the column {missing[0]!r} once, "
            f"but is {lines[header_number - 1][:80]!r}"
        )
    columns: dict[str, list[float]] = {name: [] for name in COLUMNS}
    for number, cells in rows[1:]:
        if len(cells) != len(header):
            raise ValueError(f"line {number} has {len(cells)} fields, not {len(header)}")
        for name, column in columns.items():
            text = cells[header.index(name)]
            try:
                column.append(float(text or "nan"))
            except ValueError:
                raise ValueError(f"line {number} has {text!r} as {name}, not a number") from None
        # A thousands separator, as in 1.000, would otherwise be read as a decimal point.
        if not (columns["decisions"][-1] >= 1000 and columns["decisions"][-1] % 1 == 0):
            text = cells[header.index("decisions")]
            raise ValueError(f"line {number} has {text!r} as decisions, not a count from 1000 up")
    order = np.argsort(columns["decisions"], kind="stable")
    return {name: np.array(column)[order] for name, column in columns.items()}


def plot_learning_curves(runs: Sequence[tuple[str, Mapping[str, np.ndarray], bool]]) -> Figure:
    """Plot speed if every run is on a robot, and else return and reward.

    Args:
        runs: For each run its label, its metrics by column name, and whether it is on a robot.
    """
    if all(is_robot for *_, is_robot in runs):
        views = [(x, "speed", plots.SPEED_LABEL) for x in ("decisions", "sim_seconds")]
    else:
        views = [
            ("decisions", "mean_return", "return"),
            ("decisions", "mean_reward", "mean reward"),
        ]
    figure, all_axes = plots.create_figure(2)
    for axes, (x, y, y_label) in zip(all_axes, views, strict=True):
        for index, (label, metrics, _) in enumerate(runs):
            is_valid = ~np.isnan(metrics[y])
            axes.plot(
                metrics[x][is_valid],
                metrics[y][is_valid],
                marker="." if is_valid.sum() < MAX_MARKED_POINTS else "",
                label=plots.escape_label(label),
                **plots.get_line_style(index),
            )
        x_label = "decisions" if x == "decisions" else "simulated time (s)"
        plots.label_axes(axes, x_label, f"{y_label} in training")
    if not plots.remove_empty_panels(figure):
        figure.text(0.5, 0.5, plots.NO_CURVE_MESSAGE, ha="center")
    return figure
