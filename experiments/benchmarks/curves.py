"""Analyze the learning curves that `CurveRecorder` stores."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from experiments.analysis import plots
from experiments.analysis.bootstrap import iqm
from experiments.study.results import Results

CLOCK_LABELS = {"sim_seconds": "simulated time (s)", "cpu_seconds": "CPU time (s)"}


def compute_times_to_score(
    results: Results, label: str, score: float, clock: str, caps_at_budget: bool = False
) -> np.ndarray:
    """Return the reading of `clock` at which each run first reaches `score`.

    A run that never does takes infinitely long, or with `caps_at_budget` its whole budget.
    """
    times = []
    for run in results[label]:
        points = list(zip(run.get(clock, []), run.get("scores", []), strict=True))
        limit = points[-1][0] if caps_at_budget and points else math.inf
        times.append(next((time for time, value in points if value >= score), limit))
    return np.array(times, float)


def plot_score_curves(
    axes: Axes, results: Results, labels: Mapping[str, str], clock: str, scale: float = 1
) -> None:
    """Plot evaluation scores against `scale` times a clock.

    Args:
        labels: The label of a condition for each legend entry. Conditions with no stable run
            are skipped, and the others keep their colors.
    """
    for index, (name, label) in enumerate(labels.items()):
        if label in results and results.get_stable_runs(label):
            times = scale * iqm(results.get_values(label, clock))
            plots.plot_band(axes, times, results.get_values(label, "scores"), name, index)
