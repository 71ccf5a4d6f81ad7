"""The default agent against PPO, SAC and CrossQ on seven standard control tasks."""

import math
from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from experiments.analysis import plots
from experiments.analysis.bootstrap import compute_estimate
from experiments.analysis.tables import Table
from experiments.benchmarks.agent_trials import create_agent_trial
from experiments.benchmarks.baselines.task_configs import (
    BASELINES,
    DEFAULT_SAC,
    create_task_baselines,
)
from experiments.benchmarks.curves import plot_score_curves
from experiments.benchmarks.tasks import ENV_STEPS, SEED_COUNT, TASKS
from experiments.study.definition import Conditions, Findings, Study, Trial, Tuned
from experiments.study.results import Results

EVALUATION_COUNT = 4
LEARNERS = ("replay", *BASELINES)
METHODS = (*LEARNERS, "random")


def create_conditions(quick: bool) -> Conditions:
    """Return a condition "METHOD, TASK" for each method and task."""
    conditions: dict[str, Trial | Tuned] = {}
    for name, task in TASKS.items():
        settings = task.get_settings()
        steps = task.get_evaluation_steps(ENV_STEPS, EVALUATION_COUNT, quick)
        conditions[f"replay, {name}"] = create_agent_trial(steps, SEED_COUNT, **settings)
        for method, condition in create_task_baselines(task, steps, quick).items():
            conditions[f"{method}, {name}"] = condition
        conditions[f"random, {name}"] = create_agent_trial([1], 1, agent="random", **settings)
    return conditions


def analyze(results: Results) -> Findings:
    """Compare final returns and the learners' CPU time."""
    names = [name for name in TASKS if any(results.get(f"{m}, {name}") for m in METHODS)]
    tables = [_create_return_table(results, names), _create_cpu_table(results, names)]
    if not names:
        return Findings()
    figures = {
        "tasks": _plot_curves(results, names, "decisions"),
        "tasks_cpu": _plot_curves(results, names, "cpu_seconds"),
    }
    return Findings(tables=tables, figures=figures)


def _create_return_table(results: Results, names: Sequence[str]) -> Table:
    table = [["mean return", *METHODS, "published SAC", "best published"]]
    for name in names:
        task, labels = TASKS[name], [f"{method}, {name}" for method in METHODS]
        cells = [results.format_estimate(x, spec=",.0f") if x in results else "" for x in labels]
        cells.append("" if task.published_sac is None else f"{task.published_sac:,}")
        cells.append("{:,} ({})".format(*task.best_published) if task.best_published else "")
        table.append([name, *cells])
    return table


def _create_cpu_table(results: Results, names: Sequence[str]) -> Table:
    references = ("sac", DEFAULT_SAC)
    header = [*LEARNERS, *(f"{method} / replay" for method in references)]
    table = [["learner's CPU µs per environment step", *header]]
    for name in names:
        costs = dict.fromkeys(LEARNERS, math.nan)
        for method in (method for method in LEARNERS if f"{method}, {name}" in results):
            samples = [
                run["timings"]["learner_cpu_seconds"] / run["decisions"][-1]
                for run in results.get_stable_runs(f"{method}, {name}")
            ]
            costs[method] = 1e6 * compute_estimate(samples).value / TASKS[name].action_repeat
        cells = ["" if math.isnan(cost) else f"{cost:,.0f}" for cost in costs.values()]
        ratios = [costs[method] / costs["replay"] for method in references]
        table.append([name, *cells, *("" if math.isnan(x) else f"{x:.1f}x" for x in ratios)])
    return table


def _plot_curves(results: Results, names: Sequence[str], clock: str) -> Figure:
    column_count = min(len(names), 3)
    figure, all_axes = plots.create_figure(column_count, math.ceil(len(names) / column_count))
    for axes, name in zip(all_axes, names, strict=False):
        task, labels = TASKS[name], {method: f"{method}, {name}" for method in LEARNERS}
        is_steps = clock == "decisions"
        plot_score_curves(axes, results, labels, clock, task.action_repeat if is_steps else 1)
        if is_steps and task.published_sac and task.best_published:
            best_return, best_method = task.best_published
            axes.plot(ENV_STEPS, task.published_sac, "kx", label="SAC (published)")
            axes.plot(ENV_STEPS, best_return, "k*", label=f"{best_method} (published)")
        if not is_steps and axes.lines:
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
            axes.xaxis.set_major_formatter("{x:,g}")
            axes.xaxis.set_minor_formatter("")
        plots.label_axes(
            axes, "environment steps" if is_steps else "CPU time (s)", "mean return", name
        )
    for axes in all_axes[len(names) :]:
        axes.set_visible(False)
    return figure


STUDY = Study(
    "tasks",
    f"What does each method learn in {ENV_STEPS:,} environment steps, and at what CPU cost?",
    create_conditions,
    analyze,
    allows_missing_conditions=True,
)
