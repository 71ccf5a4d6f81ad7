"""Flat against Gibbs selection: the cost of each, and whether they learn equally well."""

import math
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from experiments.analysis import plots
from experiments.analysis.bootstrap import Estimate, compute_estimate, mean
from experiments.analysis.tables import Table
from experiments.cli import run_study_command
from experiments.study import (
    Findings,
    Result,
    Results,
    Trial,
    create_training_trial,
    register_study,
)
from experiments.study.definition import TILING_PAPER, Conditions
from experiments.study.results import SPEED_MARGIN, describe_verdicts
from experiments.study.trials import create_trainer, evaluate_trainer
from experiments.training.callbacks import Callback
from experiments.training.trainer import Trainer
from learning import Flat, Gibbs, Tiling
from learning.agents.td import TDAgent

GIBBS, FLAT = SAMPLERS = ("Gibbs", "flat")
LEVELS, TILE_COUNT, SWEEPS, PAPER_JOINT_COUNT = 10, 100, 40, 8
FLAT_JOINT_COUNTS = (2, 3, 4, 5, 6, 7, 8)
GIBBS_JOINT_COUNTS = (*FLAT_JOINT_COUNTS, 16, 32, 64)
FLAT_DRAW_EXPONENT = 7  # each timing of flat selection enumerates about 10 to this power actions
CLAIMED_SAVING_RANGE = (10**3.5, 10**4.5)  # what rounds to 10,000 on a logarithmic scale
TEMPERATURE = 0.04  # at the paper's 0.02, a grid of 3 levels often freezes
DECISIONS, EQUIVALENCE_SEED_COUNT, EQUIVALENCE_LEVEL = 30_000, 36, 0.9
CPU_LEVELS, CPU_SEED_COUNT = (2, 3, 4, 6, 10), 6
CPU_SECONDS, QUICK_CPU_SECONDS = 5.0, 0.05
SETUP = (
    "Both samplers are timed on the same random tiles and weights. Sarsa then learns to walk with "
    f"each for {DECISIONS:,} decisions, on 3 levels per joint, which flat selection can enumerate. "
    f"Both runs of a seed have the same tiles and the same temperature, {TEMPERATURE}. Last, Sarsa "
    f"with adaptive tiles gets {CPU_SECONDS:.0f} s of CPU time, physics included, on grids of "
    f"{CPU_LEVELS[0]} to {CPU_LEVELS[-1]} levels. Those results depend on the machine."
)


class CpuLimit(Callback):
    """Stop training once it has used `seconds` of CPU time."""

    def __init__(self, seconds: float) -> None:
        self._deadline = time.process_time() + seconds

    def on_step(self, trainer: Trainer, reward: float, info: Mapping[str, Any]) -> None:
        trainer.stop_requested = time.process_time() >= self._deadline


def run_with_cpu_limit(seed: int, cpu_seconds: float, **settings: Any) -> Result:
    """Train Sarsa for `cpu_seconds`, and evaluate it with Gibbs selection."""
    settings |= {"agent": "sarsa", "value": "adaptive-tiles", "start_temperature": TEMPERATURE}
    create_trainer(seed, settings | {"levels": 2}).run(2)  # loads the kernels
    trainer = create_trainer(seed, settings)
    trainer.callbacks.append(CpuLimit(cpu_seconds))
    trainer.run(2**62)
    agent = trainer.agent
    assert isinstance(agent, TDAgent)
    # Evaluating by enumeration would take far longer than the training.
    agent.sampler = Gibbs(agent.value.actions, SWEEPS)
    return evaluate_trainer(trainer) | {"decision_count": agent.decisions}


def measure_selection_costs(seed: int) -> Result:
    """Time both samplers on the same tiles and weights, in CPU seconds per action."""
    rng, timings = np.random.default_rng(seed), {}
    for joint_count in GIBBS_JOINT_COUNTS:
        density = min(0.3, 0.3 * PAPER_JOINT_COUNT / joint_count)
        tiles = Tiling.random([LEVELS] * joint_count, TILE_COUNT, rng, density)
        weights = rng.normal(size=TILE_COUNT)
        timings[f"gibbs_{joint_count}"] = _time_sampler(Gibbs(tiles, SWEEPS), weights, 500)
        if joint_count in FLAT_JOINT_COUNTS:
            draw_count = int(np.clip(10 ** (FLAT_DRAW_EXPONENT - joint_count), 1, 2000))
            timings[f"flat_{joint_count}"] = _time_sampler(Flat(tiles), weights, draw_count)
    return {"timings": timings}


def _time_sampler(sampler: Flat | Gibbs, weights: np.ndarray, draw_count: int) -> float:
    if draw_count > 1:
        sampler.sample(weights, 1.0)  # loads the kernel
    start_time = time.process_time()
    sampler.sample(weights, 1.0, draw_count)
    return (time.process_time() - start_time) / draw_count


def create_conditions(quick: bool) -> Conditions:
    """Return the timing trial, and Sarsa with each sampler: at equal decisions, and equal CPU."""
    sarsa = create_training_trial(
        DECISIONS, quick, agent="sarsa", levels=3, start_temperature=TEMPERATURE
    ).with_seeds(EQUIVALENCE_SEED_COUNT)
    arguments = {"cpu_seconds": QUICK_CPU_SECONDS if quick else CPU_SECONDS}
    timed = Trial(run_with_cpu_limit, arguments, 1 if quick else CPU_SEED_COUNT)
    return {
        "cost": Trial(measure_selection_costs, max_seeds=10),
        **{name: sarsa.with_arguments(selection=name.lower()) for name in SAMPLERS},
        **{
            _get_label(name, levels): timed.with_arguments(selection=name.lower(), levels=levels)
            for levels in CPU_LEVELS
            for name in SAMPLERS
        },
    }


def analyze(results: Results) -> Findings:
    """Test the paper's saving by count and by CPU time, and compare the learned speeds."""
    count_ratio = LEVELS**PAPER_JOINT_COUNT / (LEVELS * PAPER_JOINT_COUNT * SWEEPS)
    time_ratio = compute_estimate(_get_seconds(results, FLAT, 8) / _get_seconds(results, GIBBS, 8))
    difference = results.compute_paired_difference(
        FLAT, GIBBS, statistic=mean, level=EQUIVALENCE_LEVEL
    )
    speeds = ", ".join(f"{name} {results.format_estimate(name)}" for name in SAMPLERS)
    claims = [
        results.claim_within(
            "Gibbs selection needs about 10,000 times fewer Q evaluations, to a power of 10.",
            f"10⁸ against 10 × 8 × 40, an exact count: {count_ratio:,.0f} times fewer",
            Estimate(count_ratio, count_ratio, count_ratio),
            *CLAIMED_SAVING_RANGE,
        ).with_source(TILING_PAPER),
        results.claim_within(
            "It saves about as much CPU time, or more.",
            f"{time_ratio:,.0f} times less",
            time_ratio,
            CLAIMED_SAVING_RANGE[0],
            math.inf,
        ),
        equivalence_claim := results.claim_within(
            f"Gibbs and flat selection learn equally well, to within {SPEED_MARGIN} m/s.",
            f"{speeds}; mean of flat minus Gibbs over {difference.seed_count} seeds, with its "
            f"{EQUIVALENCE_LEVEL:.0%} interval: {difference:+.3f} m/s",
            difference,
            -SPEED_MARGIN,
            SPEED_MARGIN,
        ).with_source(TILING_PAPER),
        cpu_claim := results.claim_greater(
            f"In equal CPU time, Gibbs selection learns a faster gait on {LEVELS} levels.",
            _get_label(GIBBS, LEVELS),
            _get_label(FLAT, LEVELS),
        ),
    ]
    answer = f"At 8 joints, Gibbs selection takes {time_ratio.value:,.0f} times less CPU time. "
    answer += describe_verdicts(
        {
            "it learns as well as flat selection in equal decisions": equivalence_claim,
            "it learns more on the paper's grid in equal CPU time": cpu_claim,
        }
    )
    tables = [_create_cpu_table(results), _create_cost_table(results)]
    figures = {"selection": _plot_results(results)}
    return Findings(claims, tables, figures, answer=answer, setup=SETUP)


def _get_label(sampler: str, levels: int) -> str:
    return f"{sampler}, {levels} levels"


def _get_seconds(results: Results, sampler: str, joint_count: int) -> np.ndarray:
    return results.get_timings("cost", f"{sampler.lower()}_{joint_count}")


def _create_cpu_table(results: Results) -> Table:
    measures = {"score": ("m/s", ".3f"), "decision_count": ("decisions", ",.0f")}
    table = [["levels", *(f"{name}, {unit}" for unit, _ in measures.values() for name in SAMPLERS)]]
    for levels in CPU_LEVELS:
        cells = [
            results.format_estimate(_get_label(name, levels), key, spec)
            for key, (_, spec) in measures.items()
            for name in SAMPLERS
        ]
        table.append([str(levels), *cells])
    return table


def _create_cost_table(results: Results) -> Table:
    table = [["joints", "Gibbs, µs per action", "flat, µs per action"]]
    for count in GIBBS_JOINT_COUNTS:
        cells = [
            f"{compute_estimate(1e6 * _get_seconds(results, name, count)):,.1f}"
            if name == GIBBS or count in FLAT_JOINT_COUNTS
            else ""
            for name in SAMPLERS
        ]
        table.append([str(count), *cells])
    return table


def _plot_results(results: Results) -> Figure:
    figure, (cost_axes, curve_axes, cpu_axes) = plots.create_figure(3)
    markers = {"marker": "o", "markersize": 3}
    for index, name in enumerate(SAMPLERS):
        joint_counts = GIBBS_JOINT_COUNTS if name == GIBBS else FLAT_JOINT_COUNTS
        seconds = np.transpose([_get_seconds(results, name, count) for count in joint_counts])
        plots.plot_band(cost_axes, joint_counts, seconds, name, index, **markers)
        speeds = [results.get_values(_get_label(name, levels)) for levels in CPU_LEVELS]
        plots.plot_estimates(cpu_axes, CPU_LEVELS, list(map(compute_estimate, speeds)), name, index)
    cost_axes.set(xscale="log", yscale="log")
    cost_axes.set_xticks([2, 4, 8, 16, 32, 64], ["2", "4", "8", "16", "32", "64"])
    cost_axes.minorticks_off()
    plots.label_axes(cost_axes, "joints, with 10 levels each", "CPU time per action (s)", "Cost")
    results.plot_curves(curve_axes, SAMPLERS)
    title = "Equal decisions, on 3 levels"
    plots.label_axes(curve_axes, "decisions", plots.SPEED_LABEL, title)
    cpu_axes.set_xticks(CPU_LEVELS)
    plots.label_axes(cpu_axes, "levels per joint", plots.SPEED_LABEL, "Equal CPU time")
    return figure


STUDY = register_study(
    "selection",
    "Is Gibbs selection 10,000 times cheaper than flat, and as good?",
    create_conditions,
    analyze,
)

if __name__ == "__main__":
    run_study_command(STUDY.name)
