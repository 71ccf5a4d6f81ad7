"""The baselines on the standard tasks. Like `replay`, each has one tuned setting for all tasks."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from experiments.benchmarks.baselines.configs import (
    BASELINE_CONFIGS,
    create_baseline_trial,
    create_search,
)
from experiments.benchmarks.tasks import ENV_STEPS, TASKS, Task
from experiments.study.definition import Trial, Tuned

TUNING_TASK = TASKS["cheetah-run"]
# The same number of updates as one per step, but JAX is called less often. A multiple of CrossQ's
# policy_delay, so that it compiles one loop.
OFF_POLICY_ARGUMENTS = {"train_freq": 12, "gradient_steps": 12, "learning_starts": 1000}
OFF_POLICY_TUNING_ENV_STEPS = 40_000
# RL Zoo tuned these for the same number of steps.
PENDULUM_PPO_ARGUMENTS = {
    "algorithm": "PPO",
    "normalize": False,
    "env_count": 4,
    "n_steps": 1024,
    "gamma": 0.9,
    "learning_rate": 1e-3,
    "use_sde": True,
    "sde_sample_freq": 4,
}
# For each method: the environment steps of a run in the search, and changes to the crawler's
# arguments.
SEARCHES: dict[str, tuple[int, dict[str, Any]]] = {
    "ppo": (ENV_STEPS, {}),
    "ppo-parallel": (ENV_STEPS, {"n_steps": 32}),
    "sac": (OFF_POLICY_TUNING_ENV_STEPS, OFF_POLICY_ARGUMENTS | {"gamma": 0.98}),
    "crossq": (OFF_POLICY_TUNING_ENV_STEPS, OFF_POLICY_ARGUMENTS | {"gamma": 0.98}),
}
DEFAULT_SAC = "sac-default"  # the library's own settings, which are the usual ones in papers
BASELINES = (*SEARCHES, DEFAULT_SAC)


def create_task_baselines(
    task: Task, evaluation_steps: Sequence[int], quick: bool
) -> dict[str, Trial | Tuned]:
    """Return the condition of each of `BASELINES` on a task."""
    trial = create_baseline_trial(task.get_settings(), evaluation_steps, {})
    conditions: dict[str, Trial | Tuned] = {
        method: search.with_final_arguments(**trial.arguments)
        for method, search in _create_searches(quick).items()
    }
    if task.env_id == "Pendulum-v1":
        conditions["ppo"] = trial.with_arguments(**PENDULUM_PPO_ARGUMENTS)
    return conditions | {DEFAULT_SAC: trial.with_arguments(algorithm="SAC")}


@cache
def _create_searches(quick: bool) -> dict[str, Tuned]:
    trial, searches = create_baseline_trial(TUNING_TASK.get_settings(), [], {}), {}
    for method, (env_steps, changes) in SEARCHES.items():
        config = BASELINE_CONFIGS[method]
        steps = list(TUNING_TASK.get_evaluation_steps(env_steps, 1, quick))
        arguments = {**config.arguments, **changes, "evaluation_steps": steps}
        searches[method] = create_search(trial.with_arguments(**arguments), config.grid, {})
    return searches
