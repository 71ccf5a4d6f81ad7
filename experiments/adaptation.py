"""The robot or the floor changes in mid-training, and the agents are not told."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from crawler import OpenLoopGait, World, get_world, measure_speed
from experiments.analysis import plots
from experiments.analysis.bootstrap import compute_estimate, compute_ratio
from experiments.benchmarks.best_gait import read_best_gait
from experiments.cli import run_study_command
from experiments.study import Claim, Findings, Result, Results, Trial, register_study
from experiments.study.definition import Conditions
from experiments.study.results import describe_verdicts
from experiments.study.trials import QUICK_DECISIONS, create_trainer, get_metric_lists
from experiments.training.config import make_config
from experiments.training.evaluation import compute_score

DECISIONS = 60_000
WEAK_SERVO, SLIPPERY_FLOOR = CHANGES = ("weak servo", "slippery floor")
WEAK_ACTUATOR, TORQUE_FACTOR, FRICTION_FACTOR = "rear_left_swing", 0.1, 0.15
OPEN_LOOP = "open loop"
REPLAY, FIXED, RNN = "replay", "Sarsa", "Sarsa with RNN reliability"
ANNEALED, SETS_RATE = "Sarsa, annealed", "Sarsa, reliability also sets α"
# With fixed tiles, many seeds would have no gait to recover by the time of the change.
SARSA_SETTINGS = {"agent": "sarsa", "value": "adaptive-tiles"}
RNN_SETTINGS = SARSA_SETTINGS | {"temperature": "reliability-rnn"}
LONG_DISCOUNT = 0.95
AGENTS: dict[str, dict[str, Any]] = {
    REPLAY: {"agent": "replay"},
    FIXED: SARSA_SETTINGS,
    RNN: RNN_SETTINGS,
    ANNEALED: SARSA_SETTINGS | {"temperature": "annealed"},
    SETS_RATE: {
        **RNN_SETTINGS,
        "reliability_sets_rate": True,
        "reliability_discount": LONG_DISCOUNT,
    },
}
AGENTS_BY_CHANGE = {WEAK_SERVO: tuple(AGENTS), SLIPPERY_FLOOR: (REPLAY, FIXED, RNN)}
SEED_COUNTS = {WEAK_SERVO: 10, SLIPPERY_FLOOR: 5}
RECOVERY_SHARE, WINDOW_ROWS = 0.9, 3
STAGE_COLUMNS = {
    "before (m/s)": ("before", ".3f"),
    "just after": ("after", ".3f"),
    "at the end": ("score", ".3f"),
}
SETUP = (
    f"Halfway through {DECISIONS:,} decisions, one servo keeps a tenth of its torque, or friction "
    "falls to 15%. The agents are not told, and go on learning. Sarsa has adaptive tiles, and each "
    "temperature rule has its defaults. Where reliability also sets the learning rate α, γ_R is "
    f"{LONG_DISCOUNT}. Recovery is the simulated time until the speed in training, over "
    f"{WINDOW_ROWS},000 decisions, reaches {RECOVERY_SHARE:.0%} of the speed at which Sarsa with a "
    "fixed temperature ends; a run that never does is charged its whole second half. The open-loop "
    "gait is a fixed cycle of poses that was optimized for the unchanged robot."
)


def apply_change(change: str, world: World) -> None:
    """Weaken one servo, or lower all sliding friction."""
    if change == WEAK_SERVO:
        world.model.actuator(WEAK_ACTUATOR).forcerange *= TORQUE_FACTOR
    else:
        world.model.geom_friction[:, 0] *= FRICTION_FACTOR


def run_adaptation(seed: int, change: str, decisions: int, **settings: Any) -> Result:
    """Evaluate just before and just after a change at half of `decisions`, and at the end."""
    trainer, evaluation_env = create_trainer(seed, settings), make_config(**settings).make_env()
    trainer.run(decisions // 2)
    result = {"before": compute_score(trainer.agent, evaluation_env)}
    for world in filter(None, map(get_world, (trainer.env, evaluation_env))):
        apply_change(change, world)
    result["after"] = compute_score(trainer.agent, evaluation_env)
    trainer.run(decisions)
    result["score"] = compute_score(trainer.agent, evaluation_env)
    return result | get_metric_lists(trainer)


def run_open_loop(seed: int, change: str, gait: Mapping[str, Any]) -> Result:
    """Evaluate a fixed gait before and after a change. The result does not depend on `seed`."""
    world = World()
    speed_before = measure_speed(world, lambda _: OpenLoopGait(**gait))
    apply_change(change, world)
    speed_after = measure_speed(world, lambda _: OpenLoopGait(**gait))
    return {"before": speed_before, "after": speed_after, "score": speed_after}


def create_conditions(quick: bool) -> Conditions:
    """Return each agent, and the best open-loop gait, under each change."""
    # R² grows as 1 / (1 − γ_R), so this η keeps the mean temperature of the default γ_R.
    defaults = make_config(**RNN_SETTINGS)
    eta = defaults.eta * math.sqrt((1 - defaults.reliability_discount) / (1 - LONG_DISCOUNT))
    agents = AGENTS | {SETS_RATE: AGENTS[SETS_RATE] | {"eta": round(eta, 1)}}
    conditions = {}
    for change, names in AGENTS_BY_CHANGE.items():
        arguments = {"change": change, "decisions": QUICK_DECISIONS if quick else DECISIONS}
        for name in names:
            trial = Trial(run_adaptation, arguments | agents[name], seed_count=SEED_COUNTS[change])
            conditions[f"{name}, {change}"] = trial
        arguments = {"change": change, "gait": read_best_gait()}
        conditions[f"{OPEN_LOOP}, {change}"] = Trial(run_open_loop, arguments, max_seeds=1)
    return conditions


def measure_recovery(run: Result, target_speed: float) -> Result:
    """Return the simulated time from the change to `target_speed`, and the change in TD error."""
    speeds, times, errors = (np.array(run[key]) for key in ("speed", "sim_seconds", "td_error"))
    change_row = len(speeds) // 2
    sums = np.convolve(speeds[change_row:], np.ones(WINDOW_ROWS))[: len(speeds) - change_row]
    is_recovered = sums >= WINDOW_ROWS * target_speed
    is_recovered[-1] = True
    return {
        "recovery": times[change_row + is_recovered.argmax()] - times[change_row - 1],
        "error_ratio": errors[change_row] / errors[change_row - 1],
    }


def analyze(results: Results) -> Findings:
    """Test whether each agent regains speed, and whether reliability makes that faster."""
    figure, all_axes = plots.create_figure(2)
    propositions: dict[str, Claim] = {}
    tables, claims = [], []
    for axes, (change, names) in zip(all_axes, AGENTS_BY_CHANGE.items(), strict=True):
        # Conditions are relabeled by agent, since each change has a panel and a table of its own.
        agents = Results({name: results[f"{name}, {change}"] for name in names}, {}, results.quick)
        open_loop = results[f"{OPEN_LOOP}, {change}"][0]
        final_speeds = [
            np.mean(run["speed"][-WINDOW_ROWS:]) for run in agents.get_stable_runs(FIXED)
        ]
        target_speed = RECOVERY_SHARE * compute_estimate(final_speeds).value
        agents = agents.with_measures(partial(measure_recovery, target_speed=target_speed))
        columns = dict(STAGE_COLUMNS)
        if change == WEAK_SERVO:
            columns["recovery (s)"] = "recovery", ",.0f"
            propositions |= _compare_recoveries(agents)
        columns["TD error, after / before"] = "error_ratio", ".2f"
        speeds = [open_loop[key] for key, _ in STAGE_COLUMNS.values()]
        row = [OPEN_LOOP, *(f"{speed:.3f}" for speed in speeds), "", ""][: 1 + len(columns)]
        tables.append([*agents.create_table(change, names, columns), row])
        for name in (REPLAY, FIXED):
            speeds_after = [run.get("after", 0.0) for run in agents[name]]
            gain = compute_estimate(agents.get_values(name) - speeds_after)
            clause = f"{name} gains speed after the change to a {change}"
            measurement = f"end minus just after: {gain:+.3f} m/s"
            propositions[clause] = agents.claim_within(f"{clause}.", measurement, gain)
        # The fixed gait's speed is exact, so only replay needs several seeds.
        lead = compute_estimate(agents.get_values(REPLAY) - speeds[-1])
        statement = f"replay ends ahead of the open-loop gait with a {change}."
        claims.append(agents.claim_within(statement, f"replay minus it: {lead:+.3f} m/s", lead))

        agents.plot_curves(axes, names)
        end = max(agents.get_values(name, "decisions").max(initial=0) for name in names)
        axes.step([0, end / 2, end], speeds, "k--", where="post", label=OPEN_LOOP)
        plots.label_axes(axes, "decisions", plots.SPEED_LABEL, f"A {change} from halfway")
    answer, claims = describe_verdicts(propositions), [*propositions.values(), *claims]
    return Findings(claims, tables, {"adaptation": figure}, answer=answer, setup=SETUP)


def _compare_recoveries(agents: Results) -> dict[str, Claim]:
    """Compare each reliability rule with the faster of the fixed and the annealed temperature."""
    control = min(
        (FIXED, ANNEALED), key=lambda x: compute_estimate(agents.get_values(x, "recovery")).value
    )
    claims = {}
    for name, subject in (RNN, "reliability"), (SETS_RATE, "reliability that also sets α"):
        speedup = compute_ratio(*agents.get_pairs(control, name, "recovery"))
        clause = f"{subject} halves the time to recover from a {WEAK_SERVO}"
        measurement = f"recovery time, “{control}” / “{name}”: {speedup:.2f}"
        claims[clause] = agents.claim_within(f"R{clause[1:]}.", measurement, speedup, 2)
    return claims


STUDY = register_study(
    "adaptation",
    "Which agent recovers when a servo weakens or the floor turns slippery?",
    create_conditions,
    analyze,
)

if __name__ == "__main__":
    run_study_command(STUDY.name)
