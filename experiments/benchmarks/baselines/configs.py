"""The baselines as conditions of a study: their budgets, hyperparameters and searches."""

import itertools
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Any, NamedTuple

from experiments.benchmarks.baselines.cma_es import run_cma_es
from experiments.benchmarks.baselines.neural import run_baseline
from experiments.benchmarks.recording import get_evaluation_steps
from experiments.benchmarks.tasks import SEED_COUNT
from experiments.study.definition import Dependencies, Trial, Tuned
from experiments.training.config import ROBOT_ENV_ID, make_config

TUNING_SEEDS = (0,)
QUICK_DECISIONS, QUICK_EPISODES = 300, 20
CMA_EPISODES, CMA_TUNING_EPISODES = 10_000, 5000

# Each baseline's cache key covers only the code that it runs.
ROBOT_SOURCES = ("crawler/**/*.py", "crawler_models/**/*.xml")
NEURAL_SOURCES = (
    *("experiments/benchmarks/recording.py", "experiments/benchmarks/baselines/wrappers.py"),
    *(f"experiments/training/{name}.py" for name in ("environments", "evaluation", "env_state")),
    *("crawler/evaluation.py", "crawler/envs/dm_control_support.py"),
)
NEURAL_LIBRARIES = (
    *("sbx-rl", "stable-baselines3", "jax", "jaxlib", "flax", "optax", "torch"),
    *("mujoco", "numpy", "gymnasium", "dm-control", "shimmy"),
)
CMA_DEPENDENCIES = Dependencies(
    (*ROBOT_SOURCES, "experiments/benchmarks/recording.py"), ("cma", "mujoco", "numpy", "numba")
)


class BaselineConfig(NamedTuple):
    """A neural baseline on the crawler.

    Attributes:
        decisions: The budget of a reported run.
        tuning_decisions: The budget of a run in the search.
        arguments: For `run_baseline`. The search starts from them.
        grid: The values of each tuned argument.
    """

    decisions: int
    tuning_decisions: int
    arguments: Mapping[str, Any]
    grid: Mapping[str, Sequence[float]]


DISCOUNTS = (0.6, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.998, 0.9995)
LEARNING_RATES = (1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2)
PPO_GRID = {
    "gamma": DISCOUNTS,
    "learning_rate": LEARNING_RATES,
    "gae_lambda": (0.3, 0.6, 0.8, 0.95, 1),
}
OFF_POLICY_GRID = {"gamma": DISCOUNTS, "learning_rate": LEARNING_RATES}
PPO_ARGUMENTS = {"algorithm": "PPO", "normalize": True, "gamma": 0.95, "gae_lambda": 0.8}
# Smaller than the defaults, which are sized for a GPU.
OFF_POLICY_ARGUMENTS = {
    "gamma": 0.9,
    "learning_rate": 3e-3,
    "batch_size": 128,
    "policy_kwargs": {"net_arch": [128, 128]},
}
BASELINE_CONFIGS = {
    "ppo": BaselineConfig(
        204_800, 102_400, PPO_ARGUMENTS | {"learning_rate": 3e-4, "n_steps": 1024}, PPO_GRID
    ),
    "ppo-parallel": BaselineConfig(
        819_200,
        204_800,
        PPO_ARGUMENTS | {"learning_rate": 3e-3, "env_count": 64, "n_steps": 64, "batch_size": 1024},
        PPO_GRID,
    ),
    "sac": BaselineConfig(
        40_000, 10_000, OFF_POLICY_ARGUMENTS | {"algorithm": "SAC"}, OFF_POLICY_GRID
    ),
    "crossq": BaselineConfig(
        40_000, 10_000, OFF_POLICY_ARGUMENTS | {"algorithm": "CrossQ"}, OFF_POLICY_GRID
    ),
}
CMA_ARGUMENTS = {"pose_count": 4, "sigma": 0.3, "population": 14}
CMA_GRID = {
    "pose_count": (2, 3, 4, 6, 8),
    "sigma": (0.075, 0.15, 0.3, 0.5),
    "population": (4, 7, 14, 30, 60, 120),
}


def create_baseline_trial(
    settings: Mapping[str, Any], evaluation_steps: Sequence[int], arguments: Mapping[str, Any]
) -> Trial:
    """Return a neural baseline's trial, with the task and inputs of our agent under `settings`."""
    config = make_config(**settings)
    task = {
        "env_id": config.env or ROBOT_ENV_ID,
        "env_kwargs": config.world_settings.to_dict()
        if config.world_settings
        else config.env_kwargs,
        "action_repeat": config.action_repeat,
        "last_action": bool(config.sees_last_action),
        # Where steps have equal durations, reward per second is reward per step.
        "per_second": config.is_robot and config.per_second is not False,
    }
    robot_sources = (*ROBOT_SOURCES, "learning/reward_rate.py") if config.is_robot else ()
    dependencies = Dependencies((*NEURAL_SOURCES, *robot_sources), NEURAL_LIBRARIES)
    arguments = {"task": task, "evaluation_steps": list(evaluation_steps), **arguments}
    return Trial(run_baseline, arguments, SEED_COUNT, dependencies)


def create_tuned_baseline(name: str, settings: Mapping[str, Any], quick: bool) -> Tuned:
    """Return the condition of `BASELINE_CONFIGS[name]` on a robot with flat `settings`."""
    config = BASELINE_CONFIGS[name]
    tuning_steps = [QUICK_DECISIONS if quick else config.tuning_decisions]
    steps = (
        tuning_steps if quick else get_evaluation_steps(config.decisions // 32, config.decisions)
    )
    trial = create_baseline_trial(settings, tuning_steps, config.arguments)
    return create_search(trial, config.grid, {"evaluation_steps": steps})


def create_cma_trial(settings: Mapping[str, Any], quick: bool) -> Trial:
    """Return a trial of CMA-ES on a robot with flat world `settings`."""
    episodes = QUICK_EPISODES if quick else CMA_EPISODES
    arguments = {"episodes": episodes, **CMA_ARGUMENTS, **settings}
    return Trial(run_cma_es, arguments, SEED_COUNT, CMA_DEPENDENCIES)


def create_tuned_cma(settings: Mapping[str, Any], quick: bool) -> Tuned:
    """Return the condition of CMA-ES with a search over its hyperparameters."""
    trial = create_cma_trial(settings, quick)
    episodes = trial.arguments["episodes"]
    tuning_trial = trial.with_arguments(episodes=min(episodes, CMA_TUNING_EPISODES))
    return create_search(tuning_trial, CMA_GRID, {"episodes": episodes})


def require_libraries(condition: Trial | Tuned) -> None:
    """Raise ModuleNotFoundError if a condition is a baseline whose library is not installed."""
    trial = condition.trial if isinstance(condition, Tuned) else condition
    modules: dict[Any, str] = {run_baseline: "sbx", run_cma_es: "cma"}
    if (module := modules.get(trial.function)) and not find_spec(module):
        raise ModuleNotFoundError(
            f"The baselines need {module}, from the extra `peers`: use `uv run --extra peers` in "
            "a clone, or leave them out with --methods."
        )


def create_search(
    trial: Trial, grid: Mapping[str, Sequence[float]], final_arguments: Mapping[str, Any]
) -> Tuned:
    """Return a search that climbs `grid` from the arguments of `trial`."""
    candidates = [
        dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())
    ]
    start = {name: trial.arguments[name] for name in grid}
    return Tuned(trial, candidates, final_arguments, start, TUNING_SEEDS)
