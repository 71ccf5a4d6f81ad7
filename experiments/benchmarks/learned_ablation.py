"""What each mechanism of the learned tiles contributes on standard tasks and the crawler."""

from typing import Any

from experiments.analysis.bootstrap import mean
from experiments.benchmarks.agent_trials import create_agent_trial
from experiments.benchmarks.comparison import FIXED_PERIOD_SETTINGS
from experiments.benchmarks.tasks import QUICK_ENV_STEPS, SEED_COUNT, TASKS
from experiments.study.definition import Conditions, Findings, Study
from experiments.study.results import Results

REFERENCE = "defaults"
ABLATIONS: dict[str, dict[str, Any]] = {
    REFERENCE: {},
    "fixed-tiles": {"value": "halfspace-tiles"},
    "adam": {"precondition": False},
    "uniform-replay": {"recency": 1.0},
    "one-step-returns": {"trace_decay": 0.0},
    "no-averaging": {"averaging_horizon": 1},
    "no-error-weighting": {"error_weighting": False},
    "no-input-noise": {"input_noise": 0.0},
    "no-action-prior": {"action_prior": 0.0},
    "no-early-decay": {"early_decay_scale": 1.0},
}
OPTIMIZER_ABLATIONS = ("adam", "uniform-replay", "no-averaging")
CRAWLER = "crawler-fixed-period"
# The decisions and the ablations of each task.
TASK_ABLATIONS = {
    "cheetah-run": (20_000, ("fixed-tiles", "one-step-returns")),
    "HalfCheetah-v5": (20_000, ("no-action-prior", "no-error-weighting", *OPTIMIZER_ABLATIONS)),
    "Hopper-v5": (60_000, ("no-early-decay", "no-error-weighting", "no-averaging")),
    "quadruped-walk": (40_000, ("no-input-noise",)),
    CRAWLER: (20_000, ("adam", "no-averaging")),
}


def create_conditions(quick: bool) -> Conditions:
    """Return a condition "ABLATION, TASK" for each entry of `TASK_ABLATIONS`."""
    conditions = {}
    for name, (decisions, ablations) in TASK_ABLATIONS.items():
        settings = FIXED_PERIOD_SETTINGS if name == CRAWLER else TASKS[name].get_settings()
        steps = [QUICK_ENV_STEPS if quick else decisions]
        for ablation in (REFERENCE, *ablations):
            trial = create_agent_trial(steps, **settings, **ABLATIONS[ablation])
            conditions[f"{ablation}, {name}"] = trial.with_seeds(SEED_COUNT)
    return conditions


def analyze(results: Results) -> Findings:
    """Compare each score with that of the defaults, seed by seed."""
    table = [["task", "condition", "seeds", "score", "worst", "mean minus the defaults'"]]
    for label in (label for label in results if results[label]):
        ablation, name = label.split(", ")
        reference, difference = f"{REFERENCE}, {name}", ""
        spec = ".3f" if name == CRAWLER else ",.0f"
        if ablation != REFERENCE and reference in results:
            estimate = results.compute_paired_difference(label, reference, statistic=mean)
            difference = format(estimate, f"+{spec}")
        scores = results.get_values(label)
        cells = results.format_estimate(label, spec=spec), format(scores.min(), spec), difference
        table.append([name, ablation, str(len(scores)), *cells])
    return Findings(tables=[table])


STUDY = Study(
    "learned-ablation",
    "What does each mechanism of the learned tiles contribute?",
    create_conditions,
    analyze,
    allows_missing_conditions=True,
)
