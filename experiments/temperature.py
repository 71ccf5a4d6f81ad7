"""The two papers combined: tile Sarsa on the crawler, at a temperature set by reliability."""

import math
from typing import Any
from unittest import mock

import numpy as np
from matplotlib.figure import Figure
from scipy.signal import lfilter

from experiments.analysis import plots
from experiments.analysis.bootstrap import compute_estimate, compute_ratio
from experiments.analysis.tables import Table
from experiments.cli import run_study_command
from experiments.study import Claim, Findings, Result, Results, register_study
from experiments.study.definition import RELIABILITY_PAPER, Conditions
from experiments.study.results import SPEED_MARGIN, describe_verdicts
from experiments.study.trials import (
    REFERENCE_DECISIONS,
    REFERENCE_SEED_COUNT,
    create_crawler_trial,
    create_reference_trial,
    create_temperature_search,
)
from experiments.training.config import make_config
from experiments.training.evaluation import compute_score
from experiments.training.trainer import Trainer
from learning.agents.td import TDAgent
from learning.temperature.reliability import ReliabilityTemperature

TUNING_SCALE, REWARD_SCALES = 30, (1, 30, 1000)
FIXED, ANNEALED, RNN = RULES = ("fixed", "annealed", "RNN reliability")
SCALED_RULES = (FIXED, RNN)
CONTROL_SETTINGS: dict[str, dict[str, Any]] = {
    "no recurrence": {"reliability_recurrent": False},
    "one running R²": {"temperature": "reliability-running"},
    "no floor": {"reliability_floor": 0.0},
}
RANDOM_FIXED, RANDOM_RNN = "random tiles, fixed", "random tiles, RNN reliability"
FACTORS = (1, 0.7, 1.4)  # the candidates of every rule, relative to its default temperature
ANNEALED_SEED_COUNT, CONTROL_SEED_COUNT, RESCALED_FIXED_SEED_COUNT = 12, 6, 5
PREDICTION_DECISIONS = 3000
MIN_SPEED_RATIO, MIN_CONTROL_SHARE = 0.95, 0.9
FROZEN_ERROR_RATIO, FROZEN_ROWS = 0.1, 5
SETUP = (
    f"Sarsa learns to walk for {REFERENCE_DECISIONS:,} decisions under three rules for the "
    "temperature: fixed, annealed (decreasing on a schedule), and proportional to R(s) from a "
    "recurrent network (RNN). Each is tuned at 30 reward units per meter. Sarsa has adaptive "
    "tiles, because the luck of a random layout would hide small differences; two conditions "
    "repeat the comparison on random tiles, with the default T and η. The floor is a lower "
    "bound on the mean of R(s), which keeps a robot that stands still exploring. Each control "
    "changes one part of the RNN rule. The estimate counts as setting a temperature if a change "
    "of 1% in it would change that temperature. A run is frozen if its TD error over the last "
    f"{FROZEN_ROWS},000 decisions is under {FROZEN_ERROR_RATIO:.0%} of its peak."
)


def measure_predictions(trainer: Trainer) -> Result:
    """Score the agent. Then train on, and measure the accuracy and the influence of R²(s)."""
    assert isinstance(trainer.agent, TDAgent)
    controller = trainer.agent.temperature_controller
    assert isinstance(controller, ReliabilityTemperature)
    result = {
        "raised_share": controller.floor_step_count / controller.step_count,
        "score": compute_score(trainer.agent, make_config().make_env()),
    }
    samples, learn = [], controller.learn

    def record_and_learn(td_error: float, terminated: bool) -> None:
        estimate = controller.previous_r_squared
        temperatures = map(controller.compute_temperature, (estimate, 1.01 * estimate))
        samples.append((td_error**2, estimate, controller.mean_target, *temperatures))
        learn(td_error, terminated)

    with mock.patch.object(controller, "learn", record_and_learn):
        trainer.run(trainer.agent.decisions + PREDICTION_DECISIONS)
    squared_errors, predictions, running_means, temperatures, perturbed = np.transpose(samples)
    discount = controller.config.reliability_discount
    targets = lfilter([1], [1, -discount], squared_errors[::-1])[::-1]
    # A frozen run can have no error and no temperature at all.
    with np.errstate(all="ignore"):
        errors = [np.mean((targets - guess) ** 2) for guess in (predictions, running_means)]
        return result | {
            "error_ratio": float(np.nan_to_num(errors[0] / errors[1], nan=1)),
            "control_share": float(np.mean(perturbed != temperatures)),
            "temperature_spread": float(np.nan_to_num(temperatures.std() / temperatures.mean())),
        }


def create_conditions(quick: bool) -> Conditions:
    """Return each rule, tuned at one reward scale; two of them at other scales; and controls."""
    sarsa = create_crawler_trial(quick, value="adaptive-tiles").with_seeds(REFERENCE_SEED_COUNT)
    probed = sarsa.with_arguments(probe=measure_predictions)
    conditions = {
        FIXED: create_temperature_search(sarsa, "fixed", FACTORS),
        ANNEALED: create_temperature_search(sarsa, "annealed", FACTORS).with_seeds(
            ANNEALED_SEED_COUNT
        ),
        RNN: create_temperature_search(probed, "reliability-rnn", FACTORS),
    }
    searches = conditions[FIXED].with_seeds(RESCALED_FIXED_SEED_COUNT), conditions[RNN]
    for rule, search in zip(SCALED_RULES, searches, strict=True):
        for scale in (scale for scale in REWARD_SCALES if scale != TUNING_SCALE):
            conditions[_get_label(rule, scale)] = search.with_final_arguments(reward_scale=scale)
    control = conditions[RNN].with_seeds(CONTROL_SEED_COUNT)
    for label, settings in CONTROL_SETTINGS.items():
        conditions[label] = control.with_final_arguments(**settings)
    random_tiles = create_crawler_trial(quick, temperature="reliability-rnn")
    return {
        **conditions,
        RANDOM_FIXED: create_reference_trial(quick),
        RANDOM_RNN: random_tiles.with_seeds(REFERENCE_SEED_COUNT),
    }


def is_frozen(run: Result) -> bool:
    """Return whether the TD error has collapsed, as it does once the robot stands still."""
    errors = np.array(run["td_error"])
    return bool(errors[-FROZEN_ROWS:].mean() < FROZEN_ERROR_RATIO * errors.max())


def analyze(results: Results) -> Findings:
    """Test reliability against tuned temperatures, across reward scales, and against controls."""

    def compare(statement: str, first: str, second: str) -> Claim:
        return results.claim_greater(statement, first, second, margin=SPEED_MARGIN)

    error_ratio = compute_estimate(results.get_values(RNN, "error_ratio"))
    share = compute_estimate(results.get_values(RNN, "control_share"))
    propositions = {
        "a network predicts the TD errors": results.claim_within(
            "A recurrent network predicts future TD errors better than one running R².",
            f"squared error {error_ratio:.3f} times as large",
            error_ratio,
            -math.inf,
            1,
        ),
        "reliability needs no retuning when rewards are rescaled": compare(
            "Reliability needs no retuning when rewards are rescaled, unlike a fixed temperature.",
            *(_get_label(rule, REWARD_SCALES[-1]) for rule in (RNN, FIXED)),
        ),
        "it beats a tuned fixed temperature": compare(
            "On the crawler, reliability beats a tuned fixed temperature.", RNN, FIXED
        ),
        "it beats a tuned annealed one": compare(
            "On the crawler, reliability beats a tuned annealed temperature.", RNN, ANNEALED
        ),
    }
    claims = [claim.with_source(RELIABILITY_PAPER) for claim in propositions.values()]
    statement = f"The network's estimate sets over {MIN_CONTROL_SHARE:.0%} of the temperatures."
    claims.append(results.claim_within(statement, f"{share:.1%}", share, MIN_CONTROL_SHARE))
    cases = {f"At a reward scale of {x:,}": (_get_label(RNN, x), FIXED) for x in REWARD_SCALES}
    for case, labels in (cases | {"On random tiles": (RANDOM_RNN, RANDOM_FIXED)}).items():
        ratio = compute_ratio(*results.get_pairs(*labels))
        statement = (
            f"{case}, reliability reaches {MIN_SPEED_RATIO:.0%} of the speed of the tuned fixed "
            "temperature."
        )
        claims.append(results.claim_within(statement, f"{ratio:.0%}", ratio, MIN_SPEED_RATIO))
    claims += [
        compare(f"The RNN rule beats the control with {label}.", RNN, label)
        for label in CONTROL_SETTINGS
    ]
    tables = [_create_speed_table(results), _create_estimate_table(results)]
    figures = {"temperature": _plot_results(results)}
    return Findings(claims, tables, figures, answer=describe_verdicts(propositions), setup=SETUP)


def _get_label(rule: str, scale: int) -> str:
    return rule if scale == TUNING_SCALE else f"{rule}, scale {scale}"


def _create_speed_table(results: Results) -> Table:
    table = [["rule", "seeds", plots.SPEED_LABEL, "worst", "frozen"]]
    for label, runs in results.items():
        frozen_count = sum(map(is_frozen, results.get_stable_runs(label)))
        speeds = results.format_estimate(label), f"{results.get_values(label).min():.3f}"
        table.append([label, str(len(runs)), *speeds, str(frozen_count)])
    return table


def _create_estimate_table(results: Results) -> Table:
    columns = {
        "decisions raised by the floor": ("raised_share", ".0%"),
        "deviation of T / its mean": ("temperature_spread", ".2f"),
        "squared error / a running R²'s": ("error_ratio", ".3f"),
    }
    return results.create_table("rule", (RNN, *CONTROL_SETTINGS), columns)


def _plot_results(results: Results) -> Figure:
    figure, (scale_axes, curve_axes, temperature_axes, score_axes) = plots.create_figure(2, 2)
    for rule in SCALED_RULES:
        estimates = [
            compute_estimate(results.get_values(_get_label(rule, scale))) for scale in REWARD_SCALES
        ]
        plots.plot_estimates(scale_axes, REWARD_SCALES, estimates, rule, RULES.index(rule))
    scale_axes.set_xscale("log")
    plots.label_axes(scale_axes, "reward units per meter", plots.SPEED_LABEL, "Tuned once, at 30")
    results.plot_curves(curve_axes, RULES)
    plots.label_axes(curve_axes, "decisions", plots.SPEED_LABEL, "Training, at 30 units per meter")
    results.plot_curves(temperature_axes, RULES, "temperature")
    y_label = "mean temperature (reward units)"
    plots.label_axes(temperature_axes, "decisions", y_label, "Temperature")
    scores = {label: results.get_values(label) for label in (*RULES, *CONTROL_SETTINGS)}
    plots.plot_scores(score_axes, scores, plots.SPEED_LABEL, "Evaluation, with the controls")
    return figure


STUDY = register_study(
    "temperature",
    "Does reliability set a better temperature than a tuned one?",
    create_conditions,
    analyze,
)

if __name__ == "__main__":
    run_study_command(STUDY.name)
