"""The default agent against SAC's published returns, on tasks beyond the seven standard ones."""

from experiments.analysis.bootstrap import iqm
from experiments.benchmarks.agent_trials import create_agent_trial
from experiments.benchmarks.tasks import ENV_STEPS, OTHER_TASKS, SEED_COUNT
from experiments.study.definition import Conditions, Findings, Study
from experiments.study.results import Results


def create_conditions(quick: bool) -> Conditions:
    """Return a condition "replay, TASK" for each task."""
    return {
        f"replay, {name}": create_agent_trial(
            task.get_evaluation_steps(ENV_STEPS, 1, quick), **task.get_settings()
        ).with_seeds(SEED_COUNT)
        for name, task in OTHER_TASKS.items()
    }


def analyze(results: Results) -> Findings:
    """Compare each task's return with the published one."""
    table = [["task", "replay", "published SAC", "higher", "seeds above published SAC"]]
    for name, task in OTHER_TASKS.items():
        if results.get(label := f"replay, {name}") and (sac := task.published_sac) is not None:
            returns = results.get_values(label)
            cells = results.format_estimate(label, spec=",.0f"), f"{sac:,}"
            winner = "replay" if iqm(returns) > sac else "SAC"
            table.append([name, *cells, winner, f"{(returns > sac).sum()} of {len(returns)}"])
    return Findings(tables=[table])


STUDY = Study(
    "other-tasks",
    "Do the defaults of replay carry over to other tasks?",
    create_conditions,
    analyze,
    allows_missing_conditions=True,
)
