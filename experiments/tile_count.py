"""The tiling paper's Fig. 5, and its statements on tile layouts and unused tiles."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.analysis import plots
from experiments.analysis.bootstrap import (
    Estimate,
    compute_estimate,
    lower_quartile_mean,
    standard_deviation,
)
from experiments.analysis.variance import FactorShares, compute_factor_shares
from experiments.cli import run_study_command
from experiments.study import Findings, Result, Results, create_training_trial, register_study
from experiments.study.definition import FIRST_SEED, TILING_PAPER, Conditions
from experiments.study.results import SPEED_MARGIN, describe_verdicts
from experiments.study.trials import REFERENCE_SEED_COUNT
from experiments.training.trainer import Trainer
from learning.agents.td import TDAgent
from learning.values.bilinear import BilinearValue

DECISIONS, USAGE_DECISIONS = 160_000, 2000
PAPER, DOUBLED, ADAPTIVE = TILE_LABELS = ("100 × 100", "200 × 200", "adaptive 100 × 100")
LAYOUT_LABELS = {seed: f"layout {seed}" for seed in range(1, 7)}
CROSSED_SEED_COUNT, ADAPTIVE_SEED_COUNT = 3, 6
WALKING_SPEED, SMOOTHING_ROWS = 0.1, 5  # m/s in training; rows of 1,000 decisions
PLATEAU_MARGIN, DEVIATION_MARGIN = 0.02, 0.03  # m/s
SETUP = (
    f"Sarsa learns to walk for {DECISIONS:,} decisions, with the given numbers of state tiles × "
    "action tiles; the tiling paper has 100 × 100. Adaptive tiles move to the states and actions "
    "that the robot visits. The time to learn is the number of decisions until the speed in "
    f"training, over {SMOOTHING_ROWS},000 decisions, reaches {WALKING_SPEED} m/s. A layout is one "
    f"random draw of all tiles. The crossed design runs each of {len(LAYOUT_LABELS)} layouts of "
    f"100 × 100 with the same {CROSSED_SEED_COUNT} seeds for exploration and resets."
)


def measure_tile_usage(trainer: Trainer) -> Result:
    """Measure which tiles are active while the trained policy runs new episodes."""
    agent, env = trainer.agent, trainer.env
    assert isinstance(agent, TDAgent) and isinstance(agent.value, BilinearValue)
    policy, observation = agent.policy(), env.reset(seed=0)[0]
    states, actions = [], []
    for _ in range(USAGE_DECISIONS):
        action = policy(observation)
        states.append(policy.observation_encoder.encode(observation).grid)
        actions.append(np.round(action * (policy.action_decoder.levels - 1)).astype(int))
        observation, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            observation = env.reset()[0]
    state_activity = agent.value.states.holds(states)
    action_activity = agent.value.actions.holds(actions)
    return {
        "active_action_tiles": float(action_activity.sum(axis=1).mean()),
        "unused_state_tiles": float(np.mean(~state_activity.any(axis=0))),
    }


def create_conditions(quick: bool) -> Conditions:
    """Return Sarsa with two tile counts, with adaptive tiles, and with layouts crossed by seeds."""
    sarsa = create_training_trial(DECISIONS, quick, measure_tile_usage, agent="sarsa")
    paper = sarsa.with_seeds(REFERENCE_SEED_COUNT)
    crossed = sarsa._replace(max_seeds=CROSSED_SEED_COUNT)
    return {
        PAPER: paper,
        DOUBLED: paper.with_arguments(state_tiles=200, action_tiles=200),
        ADAPTIVE: sarsa.with_arguments(value="adaptive-tiles").with_seeds(ADAPTIVE_SEED_COUNT),
        **{label: crossed.with_arguments(tile_seed=seed) for seed, label in LAYOUT_LABELS.items()},
    }


def describe_curve(run: Result) -> Result:
    """Return the time to learn, in thousands of decisions, and the gain over the last fifth."""
    speeds = np.array(run["speed"])
    smoothed = np.convolve(speeds, np.full(SMOOTHING_ROWS, 1 / SMOOTHING_ROWS))[: len(speeds)]
    rows = np.flatnonzero(smoothed >= WALKING_SPEED)
    *_, previous, last = np.array_split(speeds, min(5, len(speeds)))
    return {
        "learning_time": run["decisions"][rows[0]] / 1000 if len(rows) else math.inf,
        "late_gain": last.mean() - previous.mean(),
    }


def analyze(results: Results) -> Findings:
    """Test the effects of the number, the layout and the adaptation of tiles."""
    results = results.with_measures(describe_curve)
    header = ["tiles", "seeds", plots.SPEED_LABEL, "worst", "deviation"]
    table = [[*header, "time to learn (1,000 decisions)", "gain in the last fifth (m/s)"]]
    for label in TILE_LABELS:
        speeds = results.get_values(label)
        cells = [label, str(len(speeds)), results.format_estimate(label), f"{speeds.min():.3f}"]
        cells.append(f"{compute_estimate(speeds, standard_deviation):.3f}")
        cells.append(results.format_estimate(label, "learning_time", ".0f"))
        table.append([*cells, results.format_estimate(label, "late_gain", "+.3f")])

    def get_estimate(key: str, label: str = PAPER) -> Estimate:
        return compute_estimate(results.get_values(label, key))

    active, unused = get_estimate("active_action_tiles"), get_estimate("unused_state_tiles")
    shares = _compute_layout_shares(results)
    unit = "thousand decisions"
    propositions = {
        "twice as many tiles end with a faster gait": results.claim_greater(
            "More tiles end with a faster gait.", DOUBLED, PAPER, margin=SPEED_MARGIN
        ),
        "they learn sooner": results.claim_greater(
            "More tiles learn sooner.", PAPER, DOUBLED, unit, "learning_time", spec=".0f"
        ),
        "they reduce the spread of final speeds": results.claim_greater(
            "More tiles reduce the spread of final speeds.",
            PAPER,
            DOUBLED,
            statistic=standard_deviation,
            margin=DEVIATION_MARGIN,
        ).with_source(TILING_PAPER),
        "the result depends on the tile layout": results.claim_within(
            "Learning depends on the tile layout.",
            f"share of the variance in final speed: layout {shares.rows:.0%}, "
            f"seed {shares.columns:.0%}",
            shares.rows,
        ).with_source(TILING_PAPER),
    }
    claims = [
        *propositions.values(),
        results.claim_greater(
            "More tiles lift the worst quarter of the seeds.",
            DOUBLED,
            PAPER,
            statistic=lower_quartile_mean,
        ),
        results.claim_greater(
            "More tiles reduce the spread in the time to learn.",
            PAPER,
            DOUBLED,
            unit,
            "learning_time",
            standard_deviation,
            spec=".0f",
        ),
        results.claim_within(
            "3 to 8 action tiles are active at once.", f"{active:.1f}", active, 3, 8
        ).with_source(TILING_PAPER),
        results.claim_within(
            "20 to 30% of the state tiles go unused.", f"{unused:.1%}", unused, 0.2, 0.3
        ).with_source(TILING_PAPER),
        results.claim_greater(
            "Adaptive tiles end with a faster gait.", ADAPTIVE, PAPER, margin=SPEED_MARGIN
        ),
        results.claim_greater(
            "Adaptive tiles learn sooner.", PAPER, ADAPTIVE, unit, "learning_time", spec=".0f"
        ),
    ]
    for label in (PAPER, DOUBLED):
        gain = get_estimate("late_gain", label)
        statement = f"{label} has reached its plateau, to within {PLATEAU_MARGIN} m/s."
        measurement = f"speed in training, last fifth minus the one before: {gain:+.3f} m/s"
        claims.append(results.claim_within(statement, measurement, gain, -math.inf, PLATEAU_MARGIN))
    figures = {"tile_count": _plot_results(results)}
    return Findings(claims, [table], figures, answer=describe_verdicts(propositions), setup=SETUP)


def _get_crossed_speeds(results: Results) -> np.ndarray:
    """Return the final speeds of the seeds that every layout has. Shape (layouts, seeds)."""
    rows = [
        {run["seed"]: run["score"] for run in results.get_stable_runs(label)}
        for label in LAYOUT_LABELS.values()
    ]
    seeds = sorted(set.intersection(*map(set, rows)))
    return np.array([[row[seed] for seed in seeds] for row in rows])


def _compute_layout_shares(results: Results) -> FactorShares:
    speeds = _get_crossed_speeds(results)
    if speeds.shape[1] < 2:
        return FactorShares(*[compute_estimate([])] * 2)
    return compute_factor_shares(speeds)


def _plot_results(results: Results) -> Figure:
    figure, (curve_axes, score_axes, layout_axes) = plots.create_figure(3)
    results.plot_curves(curve_axes, TILE_LABELS)
    plots.label_axes(curve_axes, "decisions", plots.SPEED_LABEL, "Training: the paper's Fig. 5")
    scores = {label: results.get_values(label) for label in TILE_LABELS}
    plots.plot_scores(score_axes, scores, plots.SPEED_LABEL, "Evaluation")
    _plot_crossed_speeds(layout_axes, _get_crossed_speeds(results))
    return figure


def _plot_crossed_speeds(axes: Axes, speeds: np.ndarray) -> None:
    for index, column in enumerate(speeds.T):
        color = plots.COLORS[index]
        axes.plot(list(LAYOUT_LABELS), column, "o", color=color, label=f"seed {FIRST_SEED + index}")
    plots.label_axes(axes, "layout", plots.SPEED_LABEL, "Layouts crossed with seeds")
    axes.set(xticks=list(LAYOUT_LABELS), ylim=(0, None))


STUDY = register_study(
    "tile_count",
    "Do more tiles, or better placed ones, make learning more consistent?",
    create_conditions,
    analyze,
)

if __name__ == "__main__":
    run_study_command(STUDY.name)
