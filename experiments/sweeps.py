"""The distance of Gibbs draws from the exact Boltzmann distribution, on learned weights."""

import math

import numpy as np
from scipy.special import softmax

from experiments.analysis import plots
from experiments.analysis.bootstrap import compute_estimate
from experiments.cli import run_study_command
from experiments.study import (
    Claim,
    Findings,
    Result,
    Results,
    create_training_trial,
    register_study,
)
from experiments.study.definition import TILING_PAPER, Conditions
from experiments.study.results import SPEED_MARGIN, describe_verdicts
from experiments.study.trials import create_reference_trial
from experiments.training.trainer import Trainer
from learning import Gibbs
from learning.agents.td import TDAgent

SWEEP_COUNTS = (1, 2, 5, 10, 40, 160)
TEMPERATURES = (0.005, 0.02, 0.1)
LEARNING_LABELS = {1: "1 sweep", 5: "5 sweeps", 40: "40 sweeps"}
LEARNING_SEED_COUNT = 10
STATE_COUNT, DRAW_COUNT, STATE_INTERVAL = 6, 600, 7
TOLERANCE = 0.02  # total variation beyond that of as many exact draws
SETUP = (
    "The tiling paper uses 40 sweeps for each action, at T = 0.02. On learned weights, each "
    "joint's distribution in Gibbs draws is compared with the exact one. The error is their total "
    "variation distance, from 0 to 1, minus that of equally many exact draws."
)


def measure_sampling_errors(trainer: Trainer) -> Result:
    """Return the excess total variation of the marginals, of shape (temperatures, sweep counts)."""
    agent, rng = trainer.agent, np.random.default_rng(0)
    assert isinstance(agent, TDAgent)
    tiles = agent.value.actions
    actions = np.indices(tuple(tiles.levels)).reshape(len(tiles.levels), -1).T
    membership = tiles.holds(actions).astype(np.float32)
    excess = np.zeros((len(TEMPERATURES), len(SWEEP_COUNTS)))
    for _ in range(STATE_COUNT):
        trainer.run(agent.decisions + STATE_INTERVAL)
        weights = agent.tile_weights.copy()
        q_values = (membership @ weights.astype(np.float32)).astype(float)
        for row, temperature in enumerate(TEMPERATURES):
            probabilities = softmax(q_values / temperature)
            marginals = compute_marginals(actions, probabilities)
            exact_draws = actions[rng.choice(len(actions), DRAW_COUNT, p=probabilities)]
            noise = compute_total_variation(exact_draws, marginals)
            for column, sweep_count in enumerate(SWEEP_COUNTS):
                seed = int(rng.integers(2**31))
                draws = Gibbs(tiles, sweep_count).sample(weights, temperature, DRAW_COUNT, seed)
                error = compute_total_variation(draws, marginals)
                excess[row, column] += (error - noise) / STATE_COUNT
    return {"excess": excess.tolist()}


def compute_marginals(
    actions: np.ndarray, probabilities: np.ndarray, levels: int = 0
) -> np.ndarray:
    """Return each joint's distribution, of shape (joints, levels), from weighted actions."""
    return np.array([np.bincount(column, probabilities, levels) for column in actions.T])


def compute_total_variation(draws: np.ndarray, marginals: np.ndarray) -> float:
    """Return the total variation between drawn and exact marginals, averaged over joints."""
    drawn = compute_marginals(draws, np.full(len(draws), 1 / len(draws)), marginals.shape[1])
    return float(np.abs(drawn - marginals).sum(axis=1).mean() / 2)


def create_conditions(quick: bool) -> Conditions:
    """Return the comparison with enumeration, and Sarsa with each number of sweeps."""
    levels = 3 if quick else 5  # 390,625 actions can still be enumerated
    exact = create_training_trial(
        20_000, quick, measure_sampling_errors, agent="sarsa", levels=levels
    )
    sarsa = create_reference_trial(quick)
    return {
        "distances": exact,
        LEARNING_LABELS[1]: sarsa.with_arguments(sweeps=1).with_seeds(LEARNING_SEED_COUNT),
        LEARNING_LABELS[5]: sarsa.with_arguments(sweeps=5).with_seeds(LEARNING_SEED_COUNT),
        LEARNING_LABELS[40]: sarsa,
    }


def analyze(results: Results) -> Findings:
    """Test how many sweeps reach the exact marginals, and whether more learn better."""
    excess = results.get_values("distances", "excess").reshape(
        -1, len(TEMPERATURES), len(SWEEP_COUNTS)
    )
    figure, (error_axes, curve_axes) = plots.create_figure(2)
    for row, temperature in enumerate(TEMPERATURES):
        label = f"T = {temperature}"
        plots.plot_band(error_axes, SWEEP_COUNTS, excess[:, row], label, row, marker="o")
    error_axes.set_xscale("log")
    error_axes.set_xticks(SWEEP_COUNTS, map(str, SWEEP_COUNTS))
    error_axes.minorticks_off()
    plots.label_axes(
        error_axes, "sweeps", "excess total variation", "Error of a joint's distribution"
    )
    results.plot_curves(curve_axes, list(LEARNING_LABELS.values()))
    plots.label_axes(curve_axes, "decisions", plots.SPEED_LABEL, "Sarsa with 10 levels")

    table = [["sweeps", *(f"error at T = {t}" for t in TEMPERATURES), plots.SPEED_LABEL]]
    for column, count in enumerate(SWEEP_COUNTS):
        cells = [f"{compute_estimate(samples):.3f}" for samples in excess[:, :, column].T]
        speed = results.format_estimate(LEARNING_LABELS[count]) if count in LEARNING_LABELS else ""
        table.append([str(count), *cells, speed])

    def claim_convergence(count: int, temperature: float) -> Claim:
        error = compute_estimate(
            excess[:, TEMPERATURES.index(temperature), SWEEP_COUNTS.index(count)]
        )
        return results.claim_within(
            f"At T = {temperature}, {count} sweeps are within {TOLERANCE} of the exact marginals.",
            f"excess total variation {error:.3f}",
            error,
            -math.inf,
            TOLERANCE,
        )

    claims = [
        claim_convergence(40, 0.02).with_source(TILING_PAPER),
        claim_convergence(5, 0.02),
        claim_convergence(40, 0.005),
        results.claim_greater(
            "40 sweeps learn a faster gait than 5.", "40 sweeps", "5 sweeps", margin=SPEED_MARGIN
        ),
    ]
    propositions = (
        "40 sweeps are enough at the paper's temperature",
        "5 are enough there",
        "40 are enough at a quarter of that temperature",
        "40 sweeps learn a faster gait than 5",
    )
    answer = describe_verdicts(dict(zip(propositions, claims, strict=True)))
    return Findings(claims, [table], {"sweeps": figure}, answer=answer, setup=SETUP)


STUDY = register_study(
    "sweeps", "Are 40 Gibbs sweeps enough, or too many?", create_conditions, analyze
)

if __name__ == "__main__":
    run_study_command(STUDY.name)
