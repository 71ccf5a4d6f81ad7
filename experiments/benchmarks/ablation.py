"""What each component of the default agent contributes on the crawler."""

from typing import Any

from experiments.analysis.bootstrap import compute_difference, compute_estimate
from experiments.benchmarks.agent_trials import create_agent_trial
from experiments.study.definition import Conditions, Findings, Study
from experiments.study.results import Results
from experiments.study.trials import QUICK_DECISIONS

DECISIONS = 40_000
REFERENCE = "defaults"
ABLATIONS: dict[str, dict[str, Any]] = {
    REFERENCE: {},
    "no-coupled-tiles": {"coupled_tiles": 0},
    "no-whitening": {"whiten": False},
    "hard-tile-edges": {"edge_width": 0.001},
    "one-input-per-tile": {"tile_dimensions": 1},
    "no-value-tiles": {"value_tiles": 0},
    "no-last-action": {"sees_last_action": False},
    "reward-per-decision": {"per_second": False},
    "one-step-returns": {"trace_decay": 0.0},
    "no-forgetting": {"forgetting": 0.0},
    "small-batch": {"stretches": 4},
}


def create_conditions(quick: bool) -> Conditions:
    """Return the defaults, and one condition for each removed component."""
    steps = [QUICK_DECISIONS if quick else DECISIONS]
    return {label: create_agent_trial(steps, **settings) for label, settings in ABLATIONS.items()}


def analyze(results: Results) -> Findings:
    """Compare each final speed with that of the defaults."""
    table = [["condition", "setting", "speed (m/s)", "minus the defaults'", "CPU s"]]
    for label in results:
        setting = ", ".join(f"{name} = {value}" for name, value in ABLATIONS[label].items())
        difference = ""
        if label != REFERENCE and REFERENCE in results:
            samples = results.get_values(label), results.get_values(REFERENCE)
            difference = f"{compute_difference(*samples):+.3f}"
        cpu_seconds = compute_estimate(results.get_timings(label, "cpu_seconds")).value
        table.append(
            [label, setting, results.format_estimate(label), difference, f"{cpu_seconds:.1f}"]
        )
    return Findings(tables=[table])


STUDY = Study(
    "ablation",
    f"What does each component of replay contribute after {DECISIONS:,} decisions?",
    create_conditions,
    analyze,
    allows_missing_conditions=True,
)
