"""Whether the default agent keeps what it has learned over a million steps."""

from typing import Any

from experiments.benchmarks.agent_trials import create_agent_trial
from experiments.benchmarks.comparison import FIXED_PERIOD_SETTINGS
from experiments.benchmarks.tasks import TASKS, space_evaluations
from experiments.study.definition import Conditions, Findings, Study
from experiments.study.results import Results

ENV_STEPS, EVALUATION_COUNT = 1_000_000, 10
TASK_SETTINGS: dict[str, dict[str, Any]] = {
    **{name: TASKS[name].get_settings() for name in ("cartpole-swingup", "walker-walk")},
    "crawler": {},
    "crawler-fixed-period": FIXED_PERIOD_SETTINGS,
}


def create_conditions(quick: bool) -> Conditions:
    """Return a condition "replay, TASK" for each task."""
    conditions = {}
    for name, settings in TASK_SETTINGS.items():
        action_repeat = settings.get("action_repeat", 1)
        steps = space_evaluations(ENV_STEPS, action_repeat, EVALUATION_COUNT, quick)
        conditions[f"replay, {name}"] = create_agent_trial(steps, **settings).with_seeds(1)
    return conditions


def analyze(results: Results) -> Findings:
    """Compare each run's last evaluation with its best."""
    table = [["task", "seed", "first", "best", "last", "last / best"]]
    for label in results:
        for run in results.get_stable_runs(label):
            first, best, last = run["scores"][0], max(run["scores"]), run["score"]
            cells = [f"{score:.3g}" for score in (first, best, last)]
            share = f"{last / best:.0%}" if best > 0 else ""
            table.append([label.removeprefix("replay, "), str(run["seed"]), *cells, share])
    return Findings(tables=[table])


STUDY = Study(
    "long-runs",
    f"Does replay keep what it has learned over {ENV_STEPS:,} environment steps?",
    create_conditions,
    analyze,
    allows_missing_conditions=True,
)
