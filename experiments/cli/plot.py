"""`crawler plot`."""

import itertools
from pathlib import Path

from experiments.analysis.learning_curves import plot_learning_curves, read_metrics
from experiments.analysis.plots import save_figure
from experiments.cli.arguments import Switch, refuse_existing
from experiments.training.config_files import read_toml
from experiments.training.run_directory import CONFIG_FILE, METRICS_FILE, find_run_header


def run_command(
    directories: list[Path], /, out: Path | None = None, overwrite: Switch = False
) -> None:
    """Plot the learning curves of runs in one figure.

    Args:
        directories: Run directories.
        out: The figure, ending in .png, .pdf or .svg. By default a new curves-N.png.
        overwrite: Replace the figure if it exists.
    """
    if not directories:
        raise ValueError("Name at least one run directory.")
    default_paths = (Path(f"curves-{number}.png") for number in itertools.count(1))
    out = out or next(path for path in default_paths if not path.exists())
    refuse_existing(out, overwrite)
    runs = [(str(d), read_metrics(d / METRICS_FILE), _is_robot_run(d)) for d in directories]
    save_figure(plot_learning_curves(runs), out)
    print(f"Wrote {out}")


def _is_robot_run(directory: Path) -> bool:
    # Only the checkpoint tells whether a user's environment id is a robot.
    header = find_run_header(directory) or {}
    return header.get("is_robot", "env" not in read_toml(directory / CONFIG_FILE))
