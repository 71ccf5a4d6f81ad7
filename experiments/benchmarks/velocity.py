"""The default agent on the task `velocity` for each robot, and against large-batch PPO."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from crawler.robot.menagerie import validate_robot_name
from crawler.tasks.velocity import VelocityConfig
from experiments.analysis import plots
from experiments.analysis.bootstrap import compute_estimate
from experiments.analysis.tables import Table
from experiments.benchmarks.curves import CLOCK_LABELS, compute_times_to_score
from experiments.benchmarks.velocity_trials import run_ppo, run_replay
from experiments.study.definition import Conditions, Dependencies, Findings, Study, Trial
from experiments.study.results import Results
from experiments.study.trials import QUICK_DECISIONS

MAIN_ROBOT, MAIN_SEEDS, OTHER_SEEDS = "unitree_go1", 5, 3
ROBOTS = (
    MAIN_ROBOT,
    "unitree_go2",
    "google_barkour_vb",
    "anybotics_anymal_c",
    "crawler",
    "hexapod",
)
RANDOMIZED_BUDGET_FACTOR = 3
PPO_STEPS, QUICK_PPO_STEPS = 3_000_000, 1
# Over replay's ramp PPO makes only one update, after which it would learn to stand still.
PPO_PENALTY_RAMP_STEPS = 1_000_000
PPO_HYPERPARAMETERS = {"ppo": {}, "ppo-small": {"env_count": 128, "minibatches": 4}}
DEPENDENCIES = Dependencies(
    (
        *Dependencies().sources,
        "experiments/benchmarks/recording.py",
        "experiments/benchmarks/baselines/batch_*.py",
    )
)
REPORT_COLUMNS = {
    "linear_error": ("linear error (m/s)", ".3f"),
    "yaw_error": ("yaw error (rad/s)", ".3f"),
    "non_foot_load": ("load off the feet", ".1%"),
    "tilt_degrees": ("tilt (°)", ".1f"),
    "foot_slip": ("slip (m/s)", ".3f"),
    "cost_of_transport": ("cost of transport", ".2f"),
    "standing_joint_speed": ("joint speed at a zero command (rad/s)", ".3f"),
}


def create_study(run_root: Path, extra_robots: Sequence[str] = ()) -> Study:
    """Return the study of `ROBOTS` and `extra_robots`. It keeps replay's runs in `run_root`."""
    for robot in extra_robots:
        validate_robot_name(robot)
    return Study(
        "velocity",
        "How well and how soon does each robot learn to follow commands?",
        partial(create_conditions, run_root, list(dict.fromkeys([*ROBOTS, *extra_robots]))),
        analyze,
        allows_missing_conditions=True,
    )


def create_conditions(run_root: Path, robots: Sequence[str], quick: bool) -> Conditions:
    """Return a condition "METHOD, ROBOT" for each method and robot."""
    conditions = {}
    for robot in robots:
        seed_count = MAIN_SEEDS if robot == MAIN_ROBOT else OTHER_SEEDS
        arguments = {"robot": robot, "run_root": str(run_root)}
        replay = Trial(run_replay, arguments, seed_count, DEPENDENCIES)
        replay = replay.with_arguments(decisions=QUICK_DECISIONS) if quick else replay
        conditions[f"replay, {robot}"] = replay
        conditions[f"randomized, {robot}"] = replay.with_arguments(
            budget_factor=RANDOMIZED_BUDGET_FACTOR,
            randomize=True,
            observe=[name for name in VelocityConfig().observe if name != "linear_velocity"],
        )
        for method, hyperparameters in PPO_HYPERPARAMETERS.items():
            conditions[f"{method}, {robot}"] = Trial(
                run_ppo, {"robot": robot}, seed_count, DEPENDENCIES
            ).with_arguments(
                steps=QUICK_PPO_STEPS if quick else PPO_STEPS,
                hyperparameters=hyperparameters,
                penalty_ramp_steps=PPO_PENALTY_RAMP_STEPS,
            )
    return conditions


def is_default_condition(label: str) -> bool:
    """Return whether a condition runs when no robot and no method is selected."""
    method, robot = label.split(", ")
    return method == "replay" or robot == MAIN_ROBOT


def analyze(results: Results) -> Findings:
    """Tabulate the final policies, and the time that each method takes to the target error."""
    labels = [label for label in results if results.get_stable_runs(label)]
    if not labels:
        return Findings()
    tables = [_create_quality_table(results, labels), _create_time_table(results, labels)]
    robots = dict.fromkeys(label.split(", ")[1] for label in labels)
    figures = {f"velocity_{robot}": _plot_errors(results, labels, robot) for robot in robots}
    return Findings(tables=tables, figures=figures)


def _create_quality_table(results: Results, labels: Sequence[str]) -> Table:
    headings = [heading for heading, _ in REPORT_COLUMNS.values()]
    table = [["mean (worst seed)", "seeds", "falls", *headings, "top command (m/s)", "CPU s"]]
    for label in labels:
        reports = [run["report"] for run in results.get_stable_runs(label)]
        falls, episodes = (sum(report[key] for report in reports) for key in ("falls", "episodes"))
        cells = [
            _format_mean_and_worst([report[key] for report in reports], spec)
            for key, (_, spec) in REPORT_COLUMNS.items()
        ]
        cells.append(f"{reports[0]['commands'][0][0]:.3g}")
        cells.append(_format_mean_and_worst(results.get_timings(label, "cpu_seconds"), ",.0f"))
        table.append([label, str(len(reports)), f"{falls} of {episodes}", *cells])
    return table


def _format_mean_and_worst(values: Sequence[float | None] | np.ndarray, spec: str) -> str:
    # A robot that does not advance has no cost of transport.
    numbers = np.array([math.inf if value is None else value for value in values])
    return f"{numbers.mean():{spec}} ({numbers.max():{spec}})"


def _create_time_table(results: Results, labels: Sequence[str]) -> Table:
    """A run that never reaches the target counts with its whole budget, which is a lower bound."""
    table = [["to the target", "linear error (m/s)", "seeds that reach it"]]
    for heading in CLOCK_LABELS.values():
        table[0] += [heading, "over replay's"]

    def measure_times(label: str, clock: str, caps_at_budget: bool = True) -> np.ndarray:
        score = -results.get_stable_runs(label)[0]["target_error"]
        return compute_times_to_score(results, label, score, clock, caps_at_budget)

    for label in labels:
        reference = f"replay, {label.split(', ')[1]}"
        is_reached = np.isfinite(measure_times(label, "cpu_seconds", False))
        has_ratio = (
            label != reference
            and reference in labels
            and np.isfinite(measure_times(reference, "cpu_seconds", False)).all()
        )
        target_error = results.get_stable_runs(label)[0]["target_error"]
        row = [label, f"{target_error:.3g}", f"{is_reached.sum()} of {len(is_reached)}"]
        for clock in CLOCK_LABELS:
            bound = "" if is_reached.all() else "≥ "
            estimate = compute_estimate(measure_times(label, clock))
            row += [f"{bound}{estimate:,.1f}", ""]
            if has_ratio:
                ratio = estimate.value / compute_estimate(measure_times(reference, clock)).value
                row[-1] = f"{bound}{ratio:,.1f}x"
        table.append(row)
    return table


def _plot_errors(results: Results, labels: Sequence[str], robot: str) -> Figure:
    figure, all_axes = plots.create_figure(len(CLOCK_LABELS))
    labels = [label for label in labels if label.endswith(f", {robot}")]
    for axes, (clock, clock_label) in zip(all_axes, CLOCK_LABELS.items(), strict=True):
        for index, label in enumerate(labels):
            for number, run in enumerate(results.get_stable_runs(label)):
                name = None if number else label.split(", ")[0]
                errors, style = -np.array(run["scores"]), plots.get_line_style(index)
                axes.plot(run[clock], errors, marker=".", linewidth=1, label=name, **style)
        axes.axhline(run["target_error"], color="0.4", linestyle=":", label="target")
        axes.set(xscale="log", ylim=(0, None))
        plots.label_axes(axes, clock_label, "linear error (m/s)", f"{robot}: one line per seed")
    return figure
