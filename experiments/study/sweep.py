"""A study of every combination of some settings, from Python or from a TOML file."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from experiments.analysis import plots
from experiments.analysis.bootstrap import iqm
from experiments.study.definition import Conditions, Findings, Study
from experiments.study.results import Results, describe_verdicts
from experiments.study.trials import create_training_trial
from experiments.training.config import make_config
from experiments.training.config_files import normalize_settings, read_toml

MAX_CONDITIONS = 200


def sweep(vary: Mapping[str, Sequence[Any]], question: str = "", **settings: Any) -> Study:
    """Return a study that compares each combination in `vary` with the first.

    Args:
        vary: The values of each varied setting.
        question: Shown in the report.
        settings: Flat settings of `crawler train` that all conditions share. Without
            `decisions`, every condition gets the largest of their default budgets.
    """
    study = _create_sweep(vary, question, settings)
    study.create_conditions(False)  # validates the settings
    return study


def read_sweep(path: Path) -> Study:
    """Return the sweep in a TOML file: settings, an optional `question` and a table `[vary]`."""
    settings = normalize_settings(read_toml(path), path.parent)
    table = settings.pop("vary", None)
    if not isinstance(table, dict) or not all(isinstance(item, list) for item in table.values()):
        raise ValueError(f"{path} needs a table [vary] with a list of values for each setting.")
    vary = {
        name: [normalize_settings({name: value}, path.parent)[name] for value in values]
        for name, values in normalize_settings(table, path.parent).items()
    }
    return _create_sweep(vary, str(settings.pop("question", "")), settings)


def _create_sweep(
    vary: Mapping[str, Sequence[Any]], question: str, settings: Mapping[str, Any]
) -> Study:
    if not vary or not all(isinstance(v, list | tuple | range) and v for v in vary.values()):
        raise ValueError("vary needs a non-empty list of values for each varied setting.")
    if "seed" in {**vary, **settings}:
        raise ValueError("A study chooses its own seeds: set their number with --seeds.")
    if (count := math.prod(map(len, vary.values()))) > MAX_CONDITIONS:
        raise ValueError(f"A sweep has at most {MAX_CONDITIONS} conditions, but got {count:,}.")
    question = question or f"What is the effect of {' and '.join(vary)}?"
    create_conditions = functools.partial(_create_conditions, vary, settings)
    return Study("sweep", question, create_conditions, _analyze, allows_missing_conditions=True)


def _create_conditions(
    vary: Mapping[str, Sequence[Any]], settings: Mapping[str, Any], quick: bool
) -> Conditions:
    configs = {}
    for values in itertools.product(*vary.values()):
        varied = dict(zip(vary, values, strict=True))
        label = ", ".join(f"{name} {value}" for name, value in varied.items())
        configs[label] = make_config(**{**settings, **varied}).to_dict()
        del configs[label]["seed"]
    if "decisions" not in vary:
        # Default budgets differ between agents.
        budget = max(config["decisions"] for config in configs.values())
        configs = {label: config | {"decisions": budget} for label, config in configs.items()}
    return {label: create_training_trial(quick=quick, **c) for label, c in configs.items()}


def _analyze(results: Results) -> Findings:
    reference, *others = labels = list(results)
    runs = [run for label in labels for run in results.get_stable_runs(label)]
    is_robot = all(run.get("is_robot", "env" not in run["arguments"]) for run in runs)
    score_label, unit = (plots.SPEED_LABEL, "m/s") if is_robot else ("mean return", "in return")

    figure, (curve_axes, score_axes) = plots.create_figure(2)
    results.plot_curves(curve_axes, labels, "speed" if is_robot else "mean_reward")
    curve_label = plots.SPEED_LABEL if is_robot else "mean reward"
    plots.label_axes(curve_axes, "decisions", curve_label, "Training")
    scores = {label: results.get_values(label) for label in labels}
    plots.plot_scores(score_axes, scores, score_label, "Evaluation")

    ranking = sorted(labels, key=lambda x: -float(iqm(scores[x])) if results[x] else math.inf)
    table = [["condition, best first", score_label, "finished", "diverged", "failed"]]
    for label in ranking:
        counts = len(results[label]), results.count_diverged(label), results.failed_counts[label]
        table.append([label, results.format_estimate(label), *map(str, counts)])
    claims = [
        results.claim_greater(f"{label} beats {reference}.", label, reference, unit)
        for label in others
    ]
    best_label, answer = ranking[0], "No run gave a score."
    if results.get_stable_runs(best_label):
        answer = (
            f"The best {score_label} is {results.format_estimate(best_label)}, with {best_label}. "
        )
        if best_label != reference:
            best_claim = claims[others.index(best_label)]
            answer += describe_verdicts({f"this beats {reference}": best_claim})
    return Findings(claims, [table], {"sweep": figure}, answer=answer)
