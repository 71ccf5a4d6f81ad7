"""The default agent against PPO, SAC, CrossQ and CMA-ES on the crawler's `guided` task."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from matplotlib.figure import Figure

from experiments.analysis import plots
from experiments.analysis.bootstrap import compute_estimate, iqm
from experiments.analysis.tables import Table
from experiments.benchmarks.agent_trials import DEPENDENCIES, create_agent_trial, run_open_loop_gait
from experiments.benchmarks.baselines.configs import (
    BASELINE_CONFIGS,
    create_tuned_baseline,
    create_tuned_cma,
)
from experiments.benchmarks.best_gait import read_best_gait
from experiments.benchmarks.curves import CLOCK_LABELS, compute_times_to_score, plot_score_curves
from experiments.benchmarks.recording import get_evaluation_steps
from experiments.study.definition import Conditions, Findings, Study, Trial
from experiments.study.results import Results
from experiments.study.trials import QUICK_DECISIONS
from experiments.training.config import make_config

EVENT, FIXED_PERIOD, FREE = "replay", "replay-fixed-period", "replay-free"
CMA_ES, BEST_GAIT = "cma-es", "best-gait"
FIXED_PERIOD_SETTINGS = {
    "control_period": 0.025,
    "observe": (
        *("joint_position", "touch", "joint_velocity"),
        *("angular_velocity", "projected_gravity", "linear_velocity"),
    ),
}
# Methods are compared within one kind of step. CMA-ES holds each pose for a fixed time.
COMPARISONS = {
    "event steps": (EVENT, *BASELINE_CONFIGS),
    "fixed-period steps": (FIXED_PERIOD, CMA_ES),
}
REFERENCE_SHARES = (0.7, 0.85)
FIRST_EVALUATION_STEP = 1000


def create_conditions(quick: bool) -> Conditions:
    """Return our runs, the tuned baselines, and the best open-loop gait."""

    def create_trial(first_step: int | None, **settings: Any) -> Trial:
        decisions = QUICK_DECISIONS if quick else make_config(**settings).decisions
        steps = get_evaluation_steps(first_step or decisions, decisions)
        return create_agent_trial(steps, measures_gait=first_step is not None, **settings)

    return {
        EVENT: create_trial(FIRST_EVALUATION_STEP),
        **{name: create_tuned_baseline(name, {}, quick) for name in BASELINE_CONFIGS},
        FIXED_PERIOD: create_trial(FIRST_EVALUATION_STEP, **FIXED_PERIOD_SETTINGS),
        CMA_ES: create_tuned_cma({}, quick),
        FREE: create_trial(None, task="free"),
        BEST_GAIT: Trial(run_open_loop_gait, {"gait": read_best_gait()}, 1, DEPENDENCIES),
    }


def analyze(results: Results) -> Findings:
    """Compare final speeds, times to reach them, and gaits."""
    labels = [label for label in results if results[label] and label != BEST_GAIT]
    reference_speed = get_reference_speed(results, (BEST_GAIT, CMA_ES))
    tables = [
        create_speed_table(results, labels, reference_speed),
        _create_time_table(results, reference_speed),
        _create_gait_table(results),
    ]
    figures = {"race": _plot_curves(results, reference_speed)}
    return Findings(tables=[table for table in tables if len(table) > 1], figures=figures)


def get_reference_speed(results: Results, labels: Sequence[str]) -> float:
    """Return the speed of the best open-loop gait of these conditions, or NaN if there is none."""
    speeds = [x for label in labels if label in results for x in results.get_values(label)]
    return float(max(speeds, default=math.nan))


def create_speed_table(results: Results, labels: Sequence[str], reference_speed: float) -> Table:
    """Return each condition's final speed and cost, and its share of `reference_speed`."""
    header = ["method", "seeds", "speed (m/s)", "worst seed", "simulated s", "CPU s"]
    table = [[*header, f"share of the best open-loop gait, {reference_speed:.3f} m/s"]]
    for label in labels:
        speeds = results.get_values(label)
        budgets = [
            compute_estimate([run[clock][-1] for run in results.get_stable_runs(label)]).value
            for clock in CLOCK_LABELS
        ]
        cells = [label, str(len(speeds)), results.format_estimate(label), f"{speeds.min():.3f}"]
        share = iqm(speeds) / reference_speed
        table.append([*cells, *(f"{budget:,.0f}" for budget in budgets), f"{share:.0%}"])
    return [row[:-1] for row in table] if math.isnan(reference_speed) else table


def _create_time_table(results: Results, reference_speed: float) -> Table:
    table = [["time to reach", "clock", "ours", "baseline", "its time", "ratio"]]
    for ours, *baselines in COMPARISONS.values():
        for baseline in (label for label in baselines if results.get(label) and results.get(ours)):
            final_speed = float(iqm(results.get_values(baseline)))
            table += _compare_times(
                results, ours, baseline, f"{baseline}'s final", final_speed, True
            )
            for share in REFERENCE_SHARES if baseline == CMA_ES else ():
                target = f"{share:.0%} of the best open-loop gait"
                table += _compare_times(results, ours, baseline, target, share * reference_speed)
    return table


def _compare_times(
    results: Results,
    ours: str,
    baseline: str,
    target: str,
    speed: float,
    is_final_speed: bool = False,
) -> Iterator[list[str]]:
    for clock, clock_label in CLOCK_LABELS.items():
        our_time = compute_estimate(compute_times_to_score(results, ours, speed, clock))
        # About half of a baseline's seeds end below its own final speed.
        baseline_time = compute_estimate(
            compute_times_to_score(results, baseline, speed, clock, caps_at_budget=is_final_speed)
        )
        ratio = baseline_time.value / our_time.value
        cells = [f"{our_time:,.1f}", baseline, f"{baseline_time:,.1f}"]
        ratio_text = f"{ratio:.1f}x" if 0 < ratio < math.inf else "not reached by both"
        yield [f"{target}, {speed:.3f} m/s", clock_label, *cells, ratio_text]


def _create_gait_table(results: Results) -> Table:
    columns = {
        "speed (m/s)": ("speed", ".3f"),
        "at a quarter of the timestep": ("fine_timestep_speed", ".3f"),
        "foot slip (m/s)": ("foot_slip", ".2f"),
        "airborne": ("airborne", ".0%"),
        "cost of transport": ("cost_of_transport", ".1f"),
    }
    table = [["gait of the first seed", *columns]]
    for label in (EVENT, FIXED_PERIOD, BEST_GAIT):
        for gait in (run["gait"] for run in results.get(label, []) if "gait" in run):
            cells = ["" if gait[k] is None else format(gait[k], f) for k, f in columns.values()]
            table.append([label, *cells])
    return table


def _plot_curves(results: Results, reference_speed: float) -> Figure:
    figure, all_axes = plots.create_figure(len(CLOCK_LABELS), len(COMPARISONS))
    panels = [(title, clock) for title in COMPARISONS for clock in CLOCK_LABELS]
    for axes, (title, clock) in zip(all_axes, panels, strict=True):
        plot_score_curves(axes, results, {label: label for label in COMPARISONS[title]}, clock)
        if not axes.lines:
            axes.set_visible(False)
            continue
        if not math.isnan(reference_speed):
            axes.axhline(reference_speed, color="0.3", linestyle=":", label="best open-loop gait")
        axes.set_xscale("log")
        axes.set_ylim(bottom=0)
        plots.label_axes(axes, CLOCK_LABELS[clock], plots.SPEED_LABEL, title.capitalize())
    return figure


STUDY = Study(
    "race",
    "How fast does each method learn to walk, in simulated time and in CPU time?",
    create_conditions,
    analyze,
    allows_missing_conditions=True,
)
